"""Hot buckets that overlap heavily, as at a low threshold, are replaced by the pairs of slices of all their rows.

A row then travels once for each slice, and not once for each of its many buckets.
"""

import math
from typing import NamedTuple

from neardup.engine.sizing import Size
from neardup.io.parquet import REPEATING
from neardup.io.workspace import Saved
from neardup.methods.base import Method
from neardup.stages.blocks.layout import FIRST_REFERENCE, IS_HOT
from neardup.stages.search import Search
from neardup.stages.skew.slices import SLICE_WORDS, keys_of_pairs, slice_pairs, words_held

# Fewer members of hot buckets cost less to verify than to measure and save again.
FEWEST_MEMBERS = 200_000


class Overlap(NamedTuple):
    """Measures of the hot buckets."""

    members: int
    nodes: int
    pairs: float  # each counted twice
    mean_features: float
    largest: int


def regrouped(search: Search, candidates: Saved, across_sides: bool) -> Saved:
    """Save `CANDIDATES` anew with the hot buckets regrouped, or return them as they are where that would not pay."""
    hot_members = candidates.metrics["hot_members"]
    if hot_members < FEWEST_MEMBERS:
        return candidates
    hot, others = candidates.frame.where(IS_HOT), candidates.frame.where(f"not {IS_HOT}")
    with search.workspace.stage("regroup", Size(rows=hot_members)):
        measures = (
            "count(1)",
            "approx_count_distinct(node)",
            "sum(double(bucket_size))",
            "avg(size)",
            "max(bucket_size)",
        )
        overlap = Overlap(*hot.selectExpr(*measures).collect()[0])
        if not (slices := slices_for(overlap, search.method, across_sides)):
            return candidates
        own_slice = f"int(pmod(xxhash64(digest), {slices}) + node div {FIRST_REFERENCE} * {slices})"
        bucket = keys_of_pairs(own_slice, dict(enumerate(slice_pairs([slices] * (1 + across_sides)))))
        nodes = hot.dropDuplicates(["node"]).drop("bucket", "bucket_size")
        paired = nodes.selectExpr("*", f"{bucket} as bucket", f"{overlap.largest}L as bucket_size")
        return search.workspace.save("regrouped", others.unionByName(paired), REPEATING, features="sum(size)")


def slices_for(overlap: Overlap, method: Method, across_sides: bool) -> int:
    """Choose the slices for each side; or 0, unless rows would travel half as often and be in no more pairs.

    A pair of slices is no larger than the largest bucket, so it fits in the budget as that did.
    """
    members, nodes, pairs, mean_features, largest = overlap
    rows_held = min(largest, 2 * SLICE_WORDS / words_held(mean_features, method))
    slices = max(3, math.ceil((1 if across_sides else 2) * nodes / rows_held))
    trips_a_row = slices if across_sides else slices - 1
    new_pairs = nodes**2 * (1 if across_sides else 2 * (slices - 1) / slices)
    return slices if 2 * trips_a_row * nodes <= members and new_pairs <= pairs else 0
