"""From signed rows to verified links: the part that `dedup`, `match` and stores share."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import REPEATING, Workspace
from neardup.methods.base import Method
from neardup.pipeline.codes import groups_of_codes
from neardup.pipeline.corpus import LINK_BYTES, ROW_BYTES, Corpus
from neardup.sql import union_of
from neardup.stages.buckets import shared_buckets, with_sketches
from neardup.stages.candidates import IS_HOT, candidate_pairs, thinned_buckets
from neardup.stages.fetch import INPUT_CHANGED, fetch
from neardup.stages.records import FIRST_REFERENCE
from neardup.stages.regroup import FEWEST_MEMBERS, crowding_of, regrouped, slices_for
from neardup.stages.verify import HotSearch, dense_rows_in, links_in, verify


class Candidates(NamedTuple):
    members: DataFrame
    member_count: int
    features: int
    pairs: int
    hot_buckets: int


class Linked(NamedTuple):
    links: DataFrame
    link_count: int
    dense_rows: DataFrame | None
    dense_bytes: int
    candidates: Candidates

    def summary(self) -> dict[str, int]:
        return {"candidates": self.candidates.pairs, "hot_buckets": self.candidates.hot_buckets}


def find_candidates(workspace: Workspace, sides: Sequence[Corpus], method: Method, budget: int) -> Candidates:
    """With two sides, only pairs that have a row of each."""
    partitions = workspace.partitions(sum(side.counts.rows for side in sides) * 8 * method.bands)
    across_sides = len(sides) > 1
    with workspace.stage("bucket", few_rows=True):
        if method.coder:
            sketched = groups_of_codes(workspace, sides, method.coder, budget, partitions)
        else:
            signed = union_of(side.signed for side in sides)
            buckets = shared_buckets(signed, across_sides, partitions)
            sketched = with_sketches(buckets, signed, method.sketch_words, partitions)
        thinned = thinned_buckets(sketched, method, across_sides, budget, partitions)
        members, found = workspace.save(
            "candidates",
            thinned,
            REPEATING,
            features="sum(size)",
            partners="sum(partners)",
            hot_members=f"count_if({IS_HOT})",
            hot_buckets=f"sum(if({IS_HOT}, 1 / bucket_size, 0))",
        )
    pairs, hot_buckets = (found["partners"] or 0) // 2, round(found["hot_buckets"] or 0)
    candidates = Candidates(members, found["lines"], found["features"] or 0, pairs, hot_buckets)
    if (found["hot_members"] or 0) < FEWEST_MEMBERS:
        return candidates
    with workspace.stage("regroup", workspace.partitions(ROW_BYTES * found["hot_members"])):
        crowding = crowding_of(members)
        if slices := slices_for(crowding, method, across_sides):
            crowd = regrouped(members, slices, across_sides, crowding.largest)
            members, found = workspace.save("regrouped", crowd, REPEATING, features="sum(size)")
    return candidates._replace(members=members, member_count=found["lines"], features=found["features"])


def verify_candidates(
    workspace: Workspace,
    candidates: Candidates,
    sides: Sequence[Corpus],
    method: Method,
    search: HotSearch,
    budget: int,
) -> Linked:
    partitions = workspace.partitions(
        8 * candidates.features + ROW_BYTES * candidates.member_count + LINK_BYTES * candidates.pairs
    )
    scanned = sum(8 * side.counts.features + ROW_BYTES * side.counts.rows for side in sides)
    with workspace.stage("verify", partitions, few_rows=workspace.partitions(scanned) == 1):
        pairs = candidate_pairs(candidates.members, len(sides) > 1, partitions)
        values = [(_fetch_side(workspace, candidates, sides, number), side.reader) for number, side in enumerate(sides)]
        if partitions == 1:  # few rows are wanted, but all tasks should share the scan
            values = [(rows.repartition(1), reader) for rows, reader in values]
        verified, found = workspace.save(
            "links",
            verify(pairs, values, method, search, budget, partitions),
            REPEATING,
            checked="sum(checked)",
            links="sum(size(partners))",
            dense_bytes="sum(length(features))",
        )
    if (found["checked"] or 0) < candidates.member_count:
        raise InputError(INPUT_CHANGED)
    dense_rows = dense_rows_in(verified) if found["dense_bytes"] else None
    return Linked(links_in(verified), found["links"] or 0, dense_rows, found["dense_bytes"] or 0, candidates)


def _fetch_side(workspace: Workspace, candidates: Candidates, sides: Sequence[Corpus], number: int) -> DataFrame:
    side, own = sides[number], candidates.members.where(f"node div {FIRST_REFERENCE} = {number}")
    values = fetch(
        side.prepared.rows,
        own,
        candidates.member_count,
        lambda name, rows: workspace.checkpoint(f"{name}-{number}", rows),
    )
    if not (number and candidates.hot_buckets):
        return values
    # Of equally close reference rows, the search of a hot bucket takes those that come first.
    hot = own.where(IS_HOT).select(F.col("node").alias("component"), "node")
    copies = side.rows_of(hot, workspace.partitions(side.counts.rows * ROW_BYTES))
    return values.join(copies.groupBy("node").agg(F.min("id").alias("rank")), "node", "left")
