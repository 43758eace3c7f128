"""Stage 3: from buckets to candidate pairs.

Two near-duplicates share many bands, so buckets with the same least member hold much the same rows. Those are merged,
so that a row's text travels once and not once for each band. They are then split where sizes and sketches rule out
every link between two halves. A self-join lists the pairs of each bucket that remains, unless that is *hot*.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.engine.batches import Batches, batch_of
from neardup.engine.blocks import map_shards
from neardup.engine.shuffle import hash_partitioned
from neardup.engine.sizing import Counted, Size
from neardup.io.parquet import REPEATING
from neardup.kernels.core.digests import digests
from neardup.kernels.core.grouping import as_words, first_equal, ragged_by
from neardup.kernels.core.ragged import Ragged, from_matrix
from neardup.kernels.search.buckets import NAME_BITS, SHORT_DIGEST_BITS, UNTESTED, merge_buckets
from neardup.kernels.search.linking import OverBudgetError
from neardup.methods.base import Method
from neardup.methods.signing import sets_of_sizes
from neardup.stages.blocks.layout import CANDIDATES, FIRST_REFERENCE, IS_HOT, member_record
from neardup.stages.buckets import buckets_by_keys
from neardup.stages.search import Corpus, Search, explaining_budget
from neardup.stages.skew.hot_buckets import LARGEST_JOINED_BUCKET
from neardup.stages.skew.regroup import regrouped
from neardup.stages.skew.slices import SLICE_WORDS, in_slice_pairs, words_held
from neardup.stages.vectors.search import buckets_by_codes

_METRICS = {
    "features": "sum(size)",
    "joined_pairs": "sum(joined_pairs)",
    "hot_members": f"count_if({IS_HOT})",
    "hot_buckets": f"sum(if({IS_HOT}, 1 / bucket_size, 0))",
}


class Candidates(NamedTuple):
    members: Counted  # `CANDIDATES`
    across_sides: bool
    features: int  # of all the members
    pairs: int  # that the self-join gives
    hot_buckets: int

    def summary(self) -> dict[str, int]:
        return {"candidates": self.pairs, "hot_buckets": self.hot_buckets}


def find_candidates(search: Search, sides: Sequence[Corpus]) -> Candidates:
    """Bucket the rows, and save the buckets that may hold a link. With two sides, a link has a row of each."""
    workspace, method, _ = search
    across_sides, band_keys = len(sides) > 1, method.bands * sum(side.counts.rows for side in sides)
    with workspace.stage("bucket", Size(words=band_keys), few_rows=True) as partitions:
        buckets = (buckets_by_codes if method.coder else buckets_by_keys)(search, sides, partitions)
        members = _merged_and_split(search, buckets, across_sides, partitions)
        found = workspace.save("candidates", members, REPEATING, **_METRICS)
    pairs, hot_buckets = found.metrics["joined_pairs"] // 2, round(found.metrics["hot_buckets"])
    found = regrouped(search, found, across_sides)
    return Candidates(found, across_sides, found.metrics["features"], pairs, hot_buckets)


def candidate_pairs(candidates: Candidates, partitions: int) -> DataFrame:
    """Self-join the members of each bucket that is not hot, into `bucket`, `node` and `partner`."""
    members = candidates.members.frame.where(f"not {IS_HOT}").select("bucket", "node")
    members = hash_partitioned(members, partitions, "bucket")
    pairs = members.join(members.toDF("bucket", "partner").hint("shuffle_hash"), "bucket", "inner")
    is_across = f"node < {FIRST_REFERENCE} and partner >= {FIRST_REFERENCE}"
    return pairs.where(is_across if candidates.across_sides else "node < partner")


def _merged_and_split(search: Search, members: DataFrame, across_sides: bool, partitions: int) -> DataFrame:
    """Turn blocks of `member_record` into `CANDIDATES`."""
    _, method, budget = search
    largest_joined, slice_words = LARGEST_JOINED_BUCKET, SLICE_WORDS

    def regroup(chunks: Iterable[Ragged]) -> Batches:
        for words, _ in chunks:
            rows = words.view(member_record(method.sketch_words))
            buckets, held = _new_buckets(rows, method, across_sides), words_held(rows["size"], method)
            is_input = rows["node"] < FIRST_REFERENCE if across_sides else None
            with explaining_budget(budget):
                for some in _within_memory(buckets, held, is_input, slice_words, budget):
                    yield _as_candidates(rows, some, across_sides, largest_joined)

    return map_shards(members, partitions, regroup, CANDIDATES)


def _new_buckets(rows: np.ndarray, method: Method, across_sides: bool) -> Ragged:
    """Merge and split the buckets, and return the positions of each new bucket's distinct nodes."""
    names, nodes = as_words(rows["bucket"]), rows["node"].copy()
    members = method.comparable(sets_of_sizes(rows["size"]), np.empty((0, 0), np.uint64), rows["sketch"])
    parent = first_equal(names >> NAME_BITS, nodes)
    distinct = np.flatnonzero(parent == np.arange(len(rows)))
    is_tested = names << SHORT_DIGEST_BITS != UNTESTED  # the shift leaves the bucket's own name
    side_or_node = nodes // FIRST_REFERENCE if across_sides else nodes
    merge_buckets(members, ragged_by(first_equal(names), len(rows)), is_tested, side_or_node, parent)
    positions, offsets = merged = ragged_by(parent[distinct], len(rows))
    return Ragged(distinct[positions], offsets).take(np.flatnonzero(merged.sizes > 1))


def _within_memory(
    buckets: Ragged, words: np.ndarray, is_input: np.ndarray | None, slice_words: int, budget: int
) -> Iterator[Ragged]:
    """Yield the buckets, with each one that is too large for a task replaced by its pairs of slices."""
    totals = np.diff(np.append(0, np.cumsum(words[buckets.values]))[buckets.offsets])
    is_large = (totals > 2 * slice_words) & (buckets.sizes > 2)
    yield buckets.take(np.flatnonzero(~is_large))
    for bucket in np.flatnonzero(is_large):
        members = buckets.values[buckets.offsets[bucket] : buckets.offsets[bucket + 1]]
        if len(members) * (math.ceil(totals[bucket] / slice_words) - 2) > budget:
            raise OverBudgetError
        for pair in in_slice_pairs(members, words, is_input, slice_words):
            yield from_matrix(np.concatenate(pair)[None])


def _as_candidates(rows: np.ndarray, buckets: Ragged, across_sides: bool, largest_joined: int) -> pa.RecordBatch:
    columns = {name: rows[name][buckets.values] for name in ("node", "id_hash", "digest", "size")}
    bucket = np.repeat(np.arange(buckets.rows), buckets.sizes)
    size, is_input = buckets.sizes[bucket], columns["node"] < FIRST_REFERENCE
    inputs = np.bincount(bucket, is_input).astype(np.int64)[bucket]
    partners = np.where(is_input, size - inputs, inputs) if across_sides else size - 1
    name = digests(Ragged(as_words(columns["node"]), buckets.offsets), True)[0].view(np.int64)
    return batch_of(
        bucket=name[bucket], **columns, bucket_size=size, joined_pairs=np.where(size > largest_joined, 0, partners)
    )
