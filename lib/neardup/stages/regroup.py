"""Hot buckets that overlap heavily, as at a low threshold, are replaced by one crowd, of which each two slices meet.

Every two hot rows still meet, and a link depends on its rows alone, so the answer is the same.
"""

import math
from itertools import combinations, product
from typing import Any

from pyspark.sql import DataFrame

from neardup.methods.base import Method
from neardup.stages.candidates import IS_HOT, SLICE_WORDS, words_held
from neardup.stages.records import FIRST_REFERENCE

# Of the candidates: what `slices_for` takes.
CROWDING = {
    "hot_members": f"count_if({IS_HOT})",
    "hot_nodes": f"approx_count_distinct(if({IS_HOT}, node, null), 0.1)",
    "hot_pairs": f"sum(if({IS_HOT}, double(bucket_size), 0))",
    "hot_features": f"sum(if({IS_HOT}, size, 0))",
    "largest": "max(bucket_size)",
}
# Fewer cost less to check than to save again.
FEWEST_MEMBERS = 200_000


def slices_for(crowding: dict[str, Any], method: Method, across_sides: bool) -> int:
    """For each side; or 0 unless rows would travel half as often and meet in no more pairs.

    A meeting is no larger than the largest bucket, so it fits in the budget as that did.
    """
    members, nodes = crowding["hot_members"], crowding["hot_nodes"]
    if members < FEWEST_MEMBERS:
        return 0
    rows_held = min(crowding["largest"], 2 * SLICE_WORDS / words_held(crowding["hot_features"] / members, method))
    slices = max(3, math.ceil((1 if across_sides else 2) * nodes / rows_held))
    meetings_a_row = slices if across_sides else slices - 1
    pairs = nodes**2 * (1 if across_sides else 2 * (slices - 1) / slices)
    return slices if 2 * meetings_a_row * nodes <= members and pairs <= crowding["hot_pairs"] else 0


def regrouped(candidates: DataFrame, slices: int, across_sides: bool, size: int) -> DataFrame:
    """`CANDIDATES` again. A meeting has about `size` rows."""
    own, other = range(slices), range(slices, 2 * slices)
    meetings = list(product(own, other) if across_sides else combinations(own, 2))
    attended = (
        ", ".join(f"{number}L" for number, meeting in enumerate(meetings) if held in meeting)
        for held in range(slices * (1 + across_sides))
    )
    routes = ", ".join(f"array({numbers})" for numbers in attended)
    held = f"int(pmod(xxhash64(identity), {slices}) + node div {FIRST_REFERENCE} * {slices})"
    crowd = candidates.where(IS_HOT).dropDuplicates(["node"]).drop("bucket", "bucket_size")
    met = crowd.selectExpr("*", f"explode(array({routes})[{held}]) as bucket", f"{size}L as bucket_size")
    return candidates.where(f"not {IS_HOT}").unionByName(met)
