"""Buckets for vectors and bit strings, whose codes travel in place of their band keys.

The groups are blocks of `sketched_member`, by hub, in which a bucket is a group of rows with near codes.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.kernels.buckets import NAME_BITS, UNTESTED, band_entries, tags_of
from neardup.kernels.grouping import is_first
from neardup.kernels.linking import OverBudgetError
from neardup.kernels.minhash import GOLDEN
from neardup.kernels.ragged import Ragged, from_arrow
from neardup.methods.codes import Coder
from neardup.methods.sampling import band_keys
from neardup.stages import candidates
from neardup.stages.batches import Batches, batch_of, map_batches
from neardup.stages.blocks import BLOCKS, PART_BITS, PARTS, block_batch, blocks_of, map_parts, part_of
from neardup.stages.grid import Grid, map_meetings
from neardup.stages.records import FIRST_REFERENCE, copies_in, records, sketched_member, sketched_row
from neardup.stages.sign import KEYS_A_FLUSH, blocks_in
from neardup.stages.verify import explaining_budget

# Past this many comparisons a probe takes all the rows of its meeting, and leaves them to the run's own limit.
PROBE_BUDGET = 100_000_000


def groups_in_meetings(sides: Sequence[DataFrame], grid: Grid, coder: Coder, budget: int) -> DataFrame:
    """From the signed rows of one side or two. Copies have one home, so they meet, and collapse into one node."""
    slice_words = candidates.SLICE_WORDS

    def search(words: np.ndarray, left_words: int | None, bands: slice) -> Batches:
        rows = words.view(sketched_row(coder.code_words))
        first, nodes = copies_in(rows)
        distinct = np.flatnonzero(first == np.arange(len(rows)))
        left = None if left_words is None else int((distinct < 8 * left_words // rows.itemsize).sum())
        if len(distinct) < len(rows):
            rows, nodes = rows.take(distinct), nodes[distinct]
        pools, masks = coder.bucketing(rows["sketch"])
        yield from _grouped(rows, nodes, pools, masks[bands], left, coder, budget, slice_words)

    return map_meetings([blocks_in(signed, "sketches") for signed in sides], grid, search, BLOCKS)


def with_entries(signed: DataFrame, coder: Coder) -> DataFrame:
    """Band entries, as `shared_buckets` takes them, for rows so many that they would attend too many meetings."""

    def explode(batches: Batches) -> Batches:
        for batch in batches:
            rows = from_arrow(batch["sketches"], np.uint64).values.view(sketched_row(coder.code_words))
            for some in np.array_split(rows, len(rows) * coder.bands // KEYS_A_FLUSH + 1):
                pools, masks = coder.bucketing(some["sketch"])
                tags = tags_of(some["identity"], some["row"] >= FIRST_REFERENCE)
                yield block_batch(entries=band_entries(band_keys(pools.copy(), masks), tags, PART_BITS))

    return map_batches(signed.select("sketches"), explode, BLOCKS.replace("block", "entries"), wide="sketches")


def groups_in_buckets(members: DataFrame, coder: Coder, across_sides: bool, budget: int, partitions: int) -> DataFrame:
    """From blocks of `sketched_member` that hold whole codes."""
    slice_words = candidates.SLICE_WORDS

    def search(chunks: Iterable[Ragged]) -> Batches:
        for words, _ in chunks:
            rows = words.view(sketched_member(coder.code_words))
            distinct = np.flatnonzero(is_first(rows["bucket"], rows["node"]))
            rows = rows.take(distinct[np.argsort(rows["node"][distinct])])
            left = int((rows["node"] < FIRST_REFERENCE).sum()) if across_sides else None
            buckets, whole = rows["bucket"].view(np.uint64)[:, None], ~np.zeros((1, 1), np.uint64)
            yield from _grouped(rows, rows["node"], buckets, whole, left, coder, budget, slice_words)

    return map_parts(members, partitions, search, BLOCKS)


def near_the_first(sides: Sequence[DataFrame], grid: Grid, coder: Coder) -> DataFrame:
    """Of two sides' `key_blocks` of codes: the `id_hash` of each row of the second that is near one of the first."""
    width = 1 + coder.code_words

    def search(words: np.ndarray, left_words: int | None, bands: slice) -> Batches:
        lines, left = words.reshape(-1, width), (left_words or 0) // width
        pools, masks = coder.bucketing(lines[:, 1:])
        try:
            is_near = coder.groups(lines[:, 1:], pools, masks[bands], left, PROBE_BUDGET)[left:] < left
        except OverBudgetError:
            is_near = np.ones(len(lines) - left, bool)
        yield batch_of(id_hash=lines[left:, 0][is_near].view(np.int64))

    dealt = f"int(pmod(xxhash64(block), {PARTS})) as part", "xxhash64(block) as checksum", "block"
    return map_meetings([blocks.selectExpr(*dealt) for blocks in sides], grid, search, "id_hash long")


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
    """A group too large for one task is cut into slices here, where the few rows that join two of them can be told.

    Later, all the rows of each two slices would have to meet.
    """
    slice_rows = max(1, slice_words // candidates.words_held(rows["size"].max(initial=0), coder))
    with explaining_budget(budget):
        groups = coder.groups(rows["sketch"], pools, masks, left, budget)
        is_large = np.bincount(groups)[groups] > 2 * slice_rows
        yield _members(rows, nodes, np.where(is_large, np.arange(len(rows)), groups), coder)
        for group in np.unique(groups[is_large]):
            members = np.flatnonzero(groups == group)
            sides = [members] if left is None else [members[members < left], members[members >= left]]
            slices = [np.array_split(side, math.ceil(len(side) / slice_rows)) for side in sides]
            meetings = combinations(slices[0], 2) if left is None else product(*slices)
            for number, (some, others) in enumerate(meetings, 1):
                both = np.append(some, others)
                held = rows.take(both)
                found = coder.groups(held["sketch"], pools[both], masks, None if left is None else len(some), budget)
                yield _members(held, nodes[both], found, coder, meeting=number)


def _members(rows: np.ndarray, nodes: np.ndarray, groups: np.ndarray, coder: Coder, meeting: int = 0) -> pa.RecordBatch:
    """Groups with one hub are merged later, so those of different meetings of slices get different hubs."""
    grouped = np.flatnonzero(np.bincount(groups)[groups] > 1)
    hubs = np.full(len(rows), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(hubs, groups[grouped], tags_of(rows["identity"][grouped], nodes[grouped] >= FIRST_REFERENCE))
    hubs = hubs[groups[grouped]] + np.uint64(meeting) << NAME_BITS
    members = records(
        sketched_member(coder.sketch_words),
        bucket=hubs | UNTESTED,
        node=nodes[grouped],
        sketch=rows["sketch"][grouped, : coder.sketch_words],
        **{name: rows[name][grouped] for name in ("identity", "id_hash", "size")},
    )
    return blocks_of(members, part_of(hubs * GOLDEN))
