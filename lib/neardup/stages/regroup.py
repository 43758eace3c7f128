"""Hot buckets that overlap heavily, as at a low threshold, are replaced by one crowd, of which each two slices meet.

Every two hot rows still meet, and a link depends on its rows alone, so the answer is the same.
"""

import math
from itertools import combinations, product
from typing import NamedTuple

from pyspark.sql import DataFrame

from neardup.methods.base import Method
from neardup.stages.candidates import IS_HOT, SLICE_WORDS, words_held
from neardup.stages.grid import meetings_of
from neardup.stages.records import FIRST_REFERENCE

# Fewer candidates cost less to check than to look at and save again.
FEWEST_MEMBERS = 200_000


class Crowding(NamedTuple):
    """Of the hot buckets."""

    members: int
    nodes: int
    pairs: float  # each counted twice
    mean_features: float
    largest: int


def crowding_of(candidates: DataFrame) -> Crowding:
    figures = "count(1)", "approx_count_distinct(node)", "sum(double(bucket_size))", "avg(size)", "max(bucket_size)"
    return Crowding(*candidates.where(IS_HOT).selectExpr(*figures).collect()[0])


def slices_for(crowding: Crowding, method: Method, across_sides: bool) -> int:
    """For each side; or 0 unless rows would travel half as often and meet in no more pairs.

    A meeting is no larger than the largest bucket, so it fits in the budget as that did.
    """
    members, nodes, pairs, mean_features, largest = crowding
    rows_held = min(largest, 2 * SLICE_WORDS / words_held(mean_features, method))
    slices = max(3, math.ceil((1 if across_sides else 2) * nodes / rows_held))
    meetings_a_row = slices if across_sides else slices - 1
    new_pairs = nodes**2 * (1 if across_sides else 2 * (slices - 1) / slices)
    return slices if 2 * meetings_a_row * nodes <= members and new_pairs <= pairs else 0


def regrouped(candidates: DataFrame, slices: int, across_sides: bool, size: int) -> DataFrame:
    """`CANDIDATES` again. A meeting has about `size` rows."""
    own, other = range(slices), range(slices, 2 * slices)
    meetings = dict(enumerate(product(own, other) if across_sides else combinations(own, 2)))
    held = f"int(pmod(xxhash64(identity), {slices}) + node div {FIRST_REFERENCE} * {slices})"
    crowd = candidates.where(IS_HOT).dropDuplicates(["node"]).drop("bucket", "bucket_size")
    met = crowd.selectExpr("*", f"{meetings_of(held, meetings)} as bucket", f"{size}L as bucket_size")
    return candidates.where(f"not {IS_HOT}").unionByName(met)
