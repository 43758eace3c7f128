"""Groups of rows whose codes are near, found within a task. They go on as buckets, in blocks of `member_record`."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.engine.batches import Batches
from neardup.engine.blocks import BLOCKS, blocks_of, map_shards, shard_of
from neardup.kernels.core.grouping import is_first
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.minhash import GOLDEN
from neardup.kernels.search.buckets import NAME_BITS, UNTESTED, short_digests
from neardup.methods.codes.coder import Coder
from neardup.stages.blocks.layout import FIRST_REFERENCE, blocks_in, collapse_copies, member_record, records, row_record
from neardup.stages.search import explaining_budget
from neardup.stages.skew import slices
from neardup.stages.vectors.slicing import Slicing, map_slice_pairs


def groups_in_slice_pairs(sides: Sequence[DataFrame], slicing: Slicing, coder: Coder, budget: int) -> DataFrame:
    """Group the signed rows of one side or two. Copies are in one shard, and so in one slice, where they collapse."""
    slice_words = slices.SLICE_WORDS

    def search(words: np.ndarray, left_words: int | None, bands: slice) -> Batches:
        rows = words.view(row_record(coder.code_words))
        first, nodes = collapse_copies(rows)
        distinct = np.flatnonzero(first == np.arange(len(rows)))
        left = None if left_words is None else int((distinct < 8 * left_words // rows.itemsize).sum())
        if len(distinct) < len(rows):
            rows, nodes = rows.take(distinct), nodes[distinct]
        pools, masks = coder.bucketing(rows["sketch"])
        yield from _grouped(rows, nodes, pools, masks[bands], left, coder, budget, slice_words)

    return map_slice_pairs([blocks_in(signed, "sketches") for signed in sides], slicing, search, BLOCKS)


def groups_in_buckets(members: DataFrame, coder: Coder, across_sides: bool, budget: int, partitions: int) -> DataFrame:
    """Group the members of each bucket, whose records hold whole codes in place of sketches."""
    slice_words = slices.SLICE_WORDS

    def search(chunks: Iterable[Ragged]) -> Batches:
        for words, _ in chunks:
            rows = words.view(member_record(coder.code_words))
            distinct = np.flatnonzero(is_first(rows["bucket"], rows["node"]))
            rows = rows.take(distinct[np.argsort(rows["node"][distinct])])
            left = int((rows["node"] < FIRST_REFERENCE).sum()) if across_sides else None
            buckets, whole = rows["bucket"].view(np.uint64)[:, None], ~np.zeros((1, 1), np.uint64)
            yield from _grouped(rows, rows["node"], buckets, whole, left, coder, budget, slice_words)

    return map_shards(members, partitions, search, BLOCKS)


def _grouped(
    rows: np.ndarray,
    nodes: np.ndarray,
    pools: np.ndarray,
    masks: np.ndarray,
    left: int | None,
    coder: Coder,
    budget: int,
    slice_words: int,
) -> Batches:
    """Find the groups, and yield their members.

    A group too large for a task is cut into pairs of slices here, and each pair is grouped again. That keeps only the
    few rows of a long chain that join two slices, where a later stage would send all the rows of both.
    """
    words = slices.words_held(rows["size"], coder)
    is_left = None if left is None else np.arange(len(rows)) < left
    with explaining_budget(budget):
        groups = coder.groups(rows["sketch"], pools, masks, left, budget)
        is_large = np.bincount(groups, words)[groups] > 2 * slice_words
        yield _members(rows, nodes, np.where(is_large, np.arange(len(rows)), groups), coder)
        for group in np.unique(groups[is_large]):
            pairs = slices.in_slice_pairs(np.flatnonzero(groups == group), words, is_left, slice_words)
            for number, pair in enumerate(pairs, 1):
                held = rows.take(both := np.concatenate(pair))
                found = coder.groups(held["sketch"], pools[both], masks, None if left is None else len(pair[0]), budget)
                yield _members(held, nodes[both], found, coder, pair_number=number)


def _members(
    rows: np.ndarray, nodes: np.ndarray, groups: np.ndarray, coder: Coder, pair_number: int = 0
) -> pa.RecordBatch:
    """Pack the groups of two or more. Adding `pair_number` to a least member keeps pairs from being merged again."""
    grouped = np.flatnonzero(np.bincount(groups)[groups] > 1)
    least = np.full(len(rows), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, groups[grouped], short_digests(rows["digest"][grouped], nodes[grouped] >= FIRST_REFERENCE))
    least = least[groups[grouped]] + np.uint64(pair_number) << NAME_BITS
    members = records(
        member_record(coder.sketch_words),
        bucket=least | UNTESTED,
        node=nodes[grouped],
        sketch=rows["sketch"][grouped, : coder.sketch_words],
        **{name: rows[name][grouped] for name in ("digest", "id_hash", "size")},
    )
    return blocks_of(members, shard_of(least * GOLDEN))
