"""The required shape: a Pandas UDF signs, a self-join gives the candidate pairs, and only those are verified."""

from itertools import combinations

import pytest

import neardup
from neardup.io.workspace import Workspace
from neardup.methods import build_method
from neardup.rows.prepare import prepare
from neardup.rows.reread import id_hash
from neardup.settings.dedup import DedupOptions
from neardup.stages import verify as verify_stage
from neardup.stages.candidates import candidate_pairs, find_candidates
from neardup.stages.search import Search
from neardup.stages.sign import sign, signatures
from tests.reference import words

FAMILIES = {1: [1, 2, 3], 2: [4, 5], 3: [6]}
TEXTS = {
    row: words(1000 * family + row, 1000 * family + row + 200) for family, rows in FAMILIES.items() for row in rows
}


def plan_of(frame, capsys):
    frame.explain()
    return capsys.readouterr().out


@pytest.mark.end_to_end
def test_the_self_join_yields_the_pairs_of_rows_that_share_a_bucket(spark, frame, tmp_path, capsys):
    options, workspace = DedupOptions.of(), Workspace(spark, str(tmp_path))
    prepared, method = prepare(frame(TEXTS), options, options), build_method(options)
    assert "MapInPandas" in plan_of(signatures(prepared.with_checksums(), method, False), capsys)

    candidates = find_candidates(Search(workspace, method, 10**6), [sign(workspace, prepared, method)])
    pairs = candidate_pairs(candidates, partitions=2)
    assert "HashJoin [bucket" in plan_of(pairs, capsys)

    by_hash = dict(prepared.rows.select(id_hash(), "id").collect())
    ids = {row["node"]: by_hash[row["id_hash"]] for row in candidates.members.frame.collect()}
    found = {frozenset([ids[row["node"]], ids[row["partner"]]]) for row in pairs.collect()}
    assert found == {frozenset(pair) for rows in FAMILIES.values() for pair in combinations(rows, 2)}
    assert pairs.count() == candidates.pairs


def test_a_pair_that_the_self_join_does_not_yield_is_no_link(frame, monkeypatch):
    assert neardup.dedup(frame(TEXTS)).summary["dropped"] == 3
    monkeypatch.setattr(verify_stage, "candidate_pairs", lambda *given: candidate_pairs(*given).where("false"))
    assert neardup.dedup(frame(TEXTS)).summary["dropped"] == 0
