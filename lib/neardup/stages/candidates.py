"""Candidates: buckets that sketches have thinned, and the pairs that their self-join gives.

Buckets with the same hub hold much the same rows. They are merged, and then split where sizes and sketches leave no
link between two halves, so that a row's text travels once and not once a band. A bucket that is still too large
for the self-join is *hot*, and gets a search of its own.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.errors import InputError
from neardup.kernels.buckets import NAME_BITS, TAG_BITS, UNTESTED, merge_buckets
from neardup.kernels.digests import digests
from neardup.kernels.grouping import as_words, first_equal, ragged_by
from neardup.kernels.ragged import Ragged, from_matrix
from neardup.methods.base import Method
from neardup.stages.batches import Batches, batch_of
from neardup.stages.blocks import map_parts
from neardup.stages.cogroup import spread
from neardup.stages.features import sets_of_sizes
from neardup.stages.records import FIRST_REFERENCE, sketched_member

# A node in a bucket. `partners` counts the pairs that the self-join gives it, and is 0 in a hot bucket.
CANDIDATES = "bucket long, node long, id_hash long, identity long, size long, bucket_size long, partners long"
IS_HOT = "partners = 0"
LARGEST_JOINED_BUCKET = 32
# A bucket is cut into slices of about this many 8-byte words, and a task holds two slices at a time.
SLICE_WORDS = 10_000_000
# What a row costs in memory beside its features and keys.
ROW_WORDS = 16
OVER_BUDGET = (
    "so many rows are nearly alike without matching that one group of them needs over {budget:,} comparisons. "
    "Strip the text that they share, split them with --within, raise --threshold, or raise --max-comparisons."
)


def thinned_buckets(members: DataFrame, method: Method, across_sides: bool, budget: int, partitions: int) -> DataFrame:
    """`CANDIDATES`, from blocks of `sketched_member`."""
    largest_joined, slice_words = LARGEST_JOINED_BUCKET, SLICE_WORDS

    def thin(chunks: Iterable[Ragged]) -> Batches:
        for words, _ in chunks:
            rows = words.view(sketched_member(method.sketch_words))
            buckets = _merged(rows, method, across_sides)
            costs = words_held(rows["size"], method)
            for some in _within_memory(buckets, costs, rows["node"], across_sides, slice_words, budget):
                yield _candidates(rows, some, across_sides, largest_joined)

    return map_parts(members, partitions, thin, CANDIDATES)


def words_held(sizes: Any, method: Method) -> Any:
    return sizes + 2 * method.bands + ROW_WORDS


def candidate_pairs(candidates: DataFrame, across_sides: bool, partitions: int) -> DataFrame:
    """`bucket`, `node`, `partner`."""
    members = spread(candidates.where(f"not {IS_HOT}").select("bucket", "node"), partitions, "bucket")
    pairs = members.join(members.toDF("bucket", "partner").hint("shuffle_hash"), "bucket", "inner")
    return pairs.where(
        f"node < {FIRST_REFERENCE} and partner >= {FIRST_REFERENCE}" if across_sides else "node < partner"
    )


def _merged(rows: np.ndarray, method: Method, across_sides: bool) -> Ragged:
    """The positions of each new bucket's distinct nodes."""
    names, nodes = as_words(rows["bucket"]), rows["node"].copy()
    members = method.linkable(sets_of_sizes(rows["size"]), np.empty((0, 0), np.uint64), rows["sketch"])
    parent = first_equal(names >> NAME_BITS, nodes)
    distinct = np.flatnonzero(parent == np.arange(len(rows)))
    sides = nodes // FIRST_REFERENCE if across_sides else nodes
    merge_buckets(members, ragged_by(first_equal(names), len(rows)), names << TAG_BITS != UNTESTED, sides, parent)
    positions, offsets = merged = ragged_by(parent[distinct], len(rows))
    return Ragged(distinct[positions], offsets).take(np.flatnonzero(merged.sizes > 1))


def _within_memory(
    buckets: Ragged, costs: np.ndarray, nodes: np.ndarray, across_sides: bool, slice_words: int, budget: int
) -> Iterator[Ragged]:
    """A bucket that is too large for one task is cut into slices, and each two that can hold a link become a bucket."""

    def slices(members: np.ndarray) -> list[np.ndarray]:
        words_before = np.cumsum(costs[members]) - costs[members]
        return np.split(members, np.flatnonzero(np.diff(words_before // slice_words)) + 1)

    totals = np.diff(np.append(0, np.cumsum(costs[buckets.values]))[buckets.offsets])
    is_large = (totals > 2 * slice_words) & (buckets.sizes > 2)
    yield buckets.take(np.flatnonzero(~is_large))
    for bucket in np.flatnonzero(is_large):
        members = buckets.values[buckets.offsets[bucket] : buckets.offsets[bucket + 1]]
        if len(members) * (math.ceil(totals[bucket] / slice_words) - 2) > budget:
            raise InputError(OVER_BUDGET.format(budget=budget))
        is_input = nodes[members] < FIRST_REFERENCE
        sides = slices(members[is_input]), slices(members[~is_input])
        for pair in product(*sides) if across_sides else combinations(sides[0], 2):
            yield from_matrix(np.concatenate(pair)[None])


def _candidates(rows: np.ndarray, buckets: Ragged, across_sides: bool, largest_joined: int) -> pa.RecordBatch:
    columns = {name: rows[name][buckets.values] for name in ("node", "id_hash", "identity", "size")}
    bucket = np.repeat(np.arange(buckets.rows), buckets.sizes)
    size, is_input = buckets.sizes[bucket], columns["node"] < FIRST_REFERENCE
    inputs = np.bincount(bucket, is_input).astype(np.int64)[bucket]
    partners = np.where(is_input, size - inputs, inputs) if across_sides else size - 1
    name = digests(Ragged(as_words(columns["node"]), buckets.offsets), True)[1].view(np.int64)
    return batch_of(
        bucket=name[bucket], **columns, bucket_size=size, partners=np.where(size > largest_joined, 0, partners)
    )
