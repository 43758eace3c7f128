"""Stores, saved indexes and signatures that commit bce0b1c wrote keep their rules and answers."""

import json
import shutil

import pytest

import neardup
from tests.store.fixtures.make_format_2 import FOLDER, INDEXES, SALT, STORES, batch, questions, signatures_in
from tests.store.fixtures.make_released import answer_in

ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", STORES)
def test_a_store_gives_the_answers_that_it_gave(command, tmp_path, name):
    store = shutil.copytree(FOLDER / name, tmp_path / "store")
    for title, arguments in questions(name, store, tmp_path).items():
        status, printed = command(*arguments, tmp_path / title)
        assert status == 0, printed
        assert answer_in(tmp_path / title) == ANSWERS["stores"][name][title], title
    assert neardup.status(None, str(store))["format_version"] == 3


def test_dedup_takes_over_a_stores_keep_order_with_its_weights(command, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text(STORES["text-order"][2] + STORES["text-order"][3].partition("\n")[2])
    options = "--keep", "updated desc", "--weights", FOLDER / "text-order"
    assert command("dedup", rows, tmp_path / "out", *options)[0] == 0
    assert answer_in(tmp_path / "out") == ANSWERS["stores"]["text-order"]["export"]


@pytest.mark.parametrize("name", INDEXES)
def test_a_saved_index_answers_as_it_did_and_its_signatures_can_be_made_again(name, tmp_path):
    options, values = INDEXES[name]
    neardup.Index.load(FOLDER / f"{name}.npz").save(tmp_path / "again")
    for path in (FOLDER / f"{name}.npz", tmp_path / "again"):
        index = neardup.Index.load(path)
        assert [list(map(list, index.query(value))) for value in values] == ANSWERS["indexes"][name]
    signed = [neardup.signature(value, SALT, number_rule="spelling", **options).hex() for value in values]
    assert signed == ANSWERS["signatures"][name]


def test_signatures_of_chats_can_be_made_again_and_do_not_mix_with_new_ones(command, tmp_path, monkeypatch):
    signed = {}
    for rule in ("joined", "parts"):
        monkeypatch.setenv("NEARDUP_SALT", SALT)
        options = "--column", "messages", "--chat-rule", rule
        assert command("sign", batch("chats", 0, tmp_path), tmp_path / rule, *options)[0] == 0
        signed[rule] = signatures_in(tmp_path / rule)
    assert signed["joined"] == ANSWERS["signatures"]["chats"]
    with pytest.raises(neardup.InputError, match=r"shape \(text and parts\)"):
        neardup.estimate_jaccard(*(bytes.fromhex(each[0]) for each in signed.values()))
