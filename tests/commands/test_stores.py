import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from neardup.store.manifest import Store
from tests.crashes import crashing
from tests.files import lines_of, names_in, summary_in, verdicts_in, write_rows
from tests.reference import words

FIXTURES = Path(__file__).parents[1] / "store/fixtures"


def changes_in(output):
    return sorted(lines_of(output / "changes"), key=lambda line: line["id"])


@pytest.mark.end_to_end
def test_a_store_of_format_1_opens_whole_and_takes_more_batches(command, tmp_path):
    """It was given W(0,104), W(16,120), a row since deleted, and two equal texts, and compacted along the way."""
    store = shutil.copytree(FIXTURES / "format-1", tmp_path / "store")
    assert command("export", store, tmp_path / "before")[0] == 0
    assert verdicts_in(tmp_path / "before") == {4: (4, 2, True, None, None), 5: (4, 2, False, 4, 1.0)}

    batch = write_rows(tmp_path / "batch.parquet", id=[6, 7, 8], text=[words(8, 112), "Grüße, 世界", "deleted row"])
    assert "2 match one of 4" in command("match", batch, store, tmp_path / "matched", "--write-kept")[1]
    assert command("update", batch, store, tmp_path / "out", "--batch-id", "new", "--write-kept")[0] == 0
    assert [(line["id"], line["cluster_id"], line["keep"]) for line in changes_in(tmp_path / "out")] == [
        (1, 1, True),
        (2, 1, True),
        (6, 1, False),
        (7, 4, False),
    ]
    assert lines_of(tmp_path / "out/kept") == lines_of(tmp_path / "matched/kept") == lines_of(batch)[2:]


def test_a_list_of_ids_without_an_id_column_deletes_nothing(command, tmp_path):
    store = shutil.copytree(FIXTURES / "format-1", tmp_path / "store")
    (tmp_path / "ids.csv").write_text("user\n4\n")
    status, printed = command("delete", tmp_path / "ids.csv", store, tmp_path / "out", "--batch-id", "x")
    assert status == 2 and 'no column "id"' in printed


@pytest.mark.deployment
@pytest.mark.parametrize("name", ["update", "delete"])
def test_a_crash_at_any_write_leaves_the_old_commit_or_the_new_and_a_retry_gives_the_same_changes(
    spark, command, tmp_path, name
):
    batch = write_rows(tmp_path / "batch.parquet", id=[4, 6], text=["replaced", words(8, 112)])
    old = Store(spark, str(FIXTURES / "format-1")).state.commit

    def is_counted(write, path):
        return write != "delete" and not path.endswith("owner")

    outcomes, commits = [], set()
    for step in count():
        store, output = shutil.copytree(FIXTURES / "format-1", tmp_path / f"store-{step}"), tmp_path / f"out-{step}"
        with crashing(step, is_counted) as reached:
            command(name, batch, store, output, "--batch-id", "night")
        commits.add(Store(spark, str(store)).state.commit)
        assert command(name, batch, store, output, "--batch-id", "night")[0] == 0
        command("export", store, tmp_path / f"export-{step}")
        outcomes.append((changes_in(output), verdicts_in(tmp_path / f"export-{step}"), summary_in(output)["commit"]))
        assert names_in(output) == ["changes", "summary.json"]
        if len(reached) <= step:
            break
    assert commits == {old, old + 1} and step >= 6
    assert outcomes[0][0] and all(outcome == outcomes[0] for outcome in outcomes)


@pytest.mark.deployment
def test_a_crash_at_any_write_of_a_compaction_loses_nothing(command, tmp_path):
    for step in count():
        store = shutil.copytree(FIXTURES / "format-1", tmp_path / f"store-{step}")
        with crashing(step) as reached:
            command("compact", store)
        command("export", store, tmp_path / f"export-{step}")
        assert set(verdicts_in(tmp_path / f"export-{step}")) == {4, 5}
        assert command("compact", store)[0] == 0 and len(names_in(store / "segments")) == 1
        if len(reached) <= step:
            break
    assert step >= 5


@pytest.mark.deployment
def test_the_nightly_example_handles_a_day_its_erasures_and_a_retry(tmp_path):
    write_rows(tmp_path / "lake/date=2026-03-01/part.parquet", id=[1, 2], text=["first story", "second story"])
    write_rows(tmp_path / "lake/date=2026-03-02/part.parquet", id=[3], text=["First story!"])
    (tmp_path / "erasures").mkdir()
    (tmp_path / "erasures/2026-03-02.csv").write_text("id\n1\n")
    script = Path(__file__).parents[2] / "examples/nightly.sh"
    for day in ("2026-03-01", "2026-03-02", "2026-03-02"):
        subprocess.run(["env", f"NEARDUP={sys.executable} -m neardup", "bash", script, tmp_path, day], check=True)
    assert summary_in(tmp_path / "changes/2026-03-02")["replayed"]
    assert [(line["id"], line["keep"]) for line in changes_in(tmp_path / "changes/2026-03-02")] == [(3, False)]
    assert [(line["id"], line["keep"]) for line in changes_in(tmp_path / "changes/2026-03-02-erasures")] == [(3, True)]
