"""Stores that commit c6ebe18 wrote. Their rows differ in signs, operators and accents, which it judged otherwise."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import neardup
from neardup.store.manifest import Store
from tests.store.fixtures.make_released import RELEASED, answer_in, questions

ANSWERS = json.loads((RELEASED / "answers.json").read_text())


def without_batch_id(answer):
    """Ids that are generated now start with their batch's id."""
    lines = json.loads(json.dumps(answer).replace('"later/', '"'))
    return sorted(lines, key=lambda line: line["id"])


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_store_gives_the_answers_that_it_gave_and_then_becomes_format_3(command, tmp_path, name):
    store = shutil.copytree(RELEASED / name, tmp_path / "store")
    asked = questions(name, store)
    titles = [*asked, "first"] if name == "texts" else ["second", "later"]
    for title in titles:
        status, printed = command(*asked[title], tmp_path / title)
        assert status == 0, printed
        assert without_batch_id(answer_in(tmp_path / title)) == ANSWERS[name][title], title
    state = Store(None, str(store)).state
    assert (state.format_version, state.commit) == (3, 4)
    assert set(state.written) == {folder for folders in state.tables.values() for folder in folders}


@pytest.mark.parametrize("table", ["rows", "keys", "removed", "changes"])
def test_a_released_store_that_lacks_some_of_a_table_is_refused(spark, tmp_path, table):
    store = shutil.copytree(RELEASED / "texts", tmp_path / "store")
    lost = max(store.glob(f"segments/*/{table}/*.parquet"))
    pq.write_table(pq.read_table(lost).slice(0, 0), lost)  # as if one of its folder's files were left
    with pytest.raises(neardup.InputError, match="is not whole"):
        neardup.export(spark, str(store))
