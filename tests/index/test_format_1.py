"""Saved indexes and signatures that the first release wrote."""

import json
from pathlib import Path

import pytest

import neardup
from neardup import Index, InputError, estimate_jaccard, signature

FOLDER = Path(__file__).parent / "fixtures/format-1"
CASES = json.loads((FOLDER / "cases.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_saved_index_answers_as_it_did_and_still_does_once_saved_again(name, tmp_path):
    values, answers = CASES[name]["values"], [list(map(tuple, answer)) for answer in CASES[name]["answers"]]
    index = Index.load(FOLDER / f"{name}.npz")
    assert list(map(index.query, values)) == answers
    index.add_many(range(len(values)), values)
    index.save(tmp_path / "again")
    assert list(map(Index.load(tmp_path / "again").query, values)) == answers


@pytest.mark.parametrize("name", CASES)
def test_signatures_compare_as_they_did_and_can_be_made_again(name):
    case = CASES[name]
    signed = list(map(bytes.fromhex, case["signatures"]))
    assert [estimate_jaccard(signed[0], each) for each in signed] == case["estimates"]
    first_rules = {"punctuation": "none", "record_rule": "joined"}
    assert [signature(value, "a salt", **case["options"], **first_rules) for value in case["values"]] == signed
    with pytest.raises(InputError, match=r"punctuation \(none and numbers\)|record-rule \(joined and tied\)"):
        estimate_jaccard(signed[0], signature(case["values"][0], "a salt", **case["options"]))


def test_dedup_takes_them_with_no_option(frame):
    signed = list(enumerate(map(bytes.fromhex, CASES["text"]["signatures"])))
    with neardup.dedup(frame(signed, "id long, signature binary")) as result:
        assert [tuple(pair) for pair in result.pairs.collect()] == [(0, 1, 1.0)]
