"""How codes reach the tasks that group them: by pairs of slices, or by band as for text."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.engine.blocks import BLOCKS, SHARD_BITS, SHARDS, block_batch
from neardup.engine.sizing import Counted, Size
from neardup.kernels.core.ragged import from_arrow
from neardup.kernels.search.buckets import band_entries, short_digests
from neardup.kernels.search.linking import OverBudgetError
from neardup.methods.codes.coder import Coder
from neardup.methods.codes.sampling import band_keys
from neardup.sql.columns import union_of
from neardup.stages.blocks.layout import FIRST_REFERENCE, row_record
from neardup.stages.buckets import shared_buckets, with_sketches
from neardup.stages.search import Corpus, Search
from neardup.stages.sign import WORDS_A_FLUSH
from neardup.stages.vectors.groups import groups_in_buckets, groups_in_slice_pairs
from neardup.stages.vectors.slicing import map_slice_pairs, slicing_for

# Up to this many trips for each row, pairs of slices cost too little for a look at the buckets to pay.
FEW_TRIPS = 8
MEMBER_BYTES = 16
# Past this many comparisons a probe takes all the rows of its task, and leaves them to the run's own limit.
PROBE_BUDGET = 100_000_000


def buckets_by_codes(search: Search, sides: Sequence[Corpus], partitions: int) -> DataFrame:
    """Do as `buckets_by_keys`. Choose pairs of slices or a shuffle by band, whichever moves fewer bytes."""
    workspace, coder, budget = search.workspace, search.method.coder, search.budget
    assert coder
    rows, row_bytes = [side.counts.rows for side in sides], row_record(coder.code_words).itemsize
    slicing = slicing_for(workspace.spark, rows, coder)
    if slicing.shuffled_bytes > FEW_TRIPS * sum(rows) * row_bytes:
        signed, across_sides = union_of(side.blocks for side in sides), len(sides) > 1
        shared = shared_buckets(_band_entries(signed, coder), across_sides, partitions)
        buckets = workspace.save("buckets", shared, size="sum(length(block))")
        if (by_band := buckets.metrics["size"] // MEMBER_BYTES * row_bytes) < slicing.shuffled_bytes:
            partitions = Size(bytes=by_band + sum(rows) * row_bytes).partitions(workspace.spark)
            members = with_sketches(buckets.frame, signed, coder.code_words, partitions)
            return groups_in_buckets(members, coder, across_sides, budget, partitions)
    return groups_in_slice_pairs([side.blocks for side in sides], slicing, coder, budget)


def near_a_code(wanted: Counted, stored: Counted, coder: Coder) -> DataFrame:
    """List the `id_hash` of each stored row that may be linked to a wanted one. Both are a store's key blocks."""
    width = 1 + coder.code_words

    def search(words: np.ndarray, left_words: int | None, bands: slice) -> Batches:
        rows, left = words.reshape(-1, width), (left_words or 0) // width
        pools, masks = coder.bucketing(rows[:, 1:])
        try:
            is_near = coder.groups(rows[:, 1:], pools, masks[bands], left, PROBE_BUDGET)[left:] < left
        except OverBudgetError:
            is_near = np.ones(len(rows) - left, bool)
        yield batch_of(id_hash=rows[left:, 0][is_near].view(np.int64))

    as_blocks = f"int(pmod(xxhash64(block), {SHARDS})) as shard", "xxhash64(block) as checksum", "block"
    sides = [side.frame.selectExpr(*as_blocks) for side in (wanted, stored)]
    slicing = slicing_for(wanted.frame.sparkSession, [wanted.rows, stored.rows], coder)
    return map_slice_pairs(sides, slicing, search, "id_hash long")


def _band_entries(signed: DataFrame, coder: Coder) -> DataFrame:
    """Explode the band keys that the codes stand for, as `shared_buckets` takes them."""

    def explode(batches: Batches) -> Batches:
        for batch in batches:
            rows = from_arrow(batch["sketches"], np.uint64).values.view(row_record(coder.code_words))
            for some in np.array_split(rows, len(rows) * coder.bands // WORDS_A_FLUSH + 1):
                pools, masks = coder.bucketing(some["sketch"])
                members = short_digests(some["digest"], some["node"] >= FIRST_REFERENCE)
                yield block_batch(entries=band_entries(band_keys(pools.copy(), masks), members, SHARD_BITS))

    return map_batches(signed.select("sketches"), explode, BLOCKS.replace("block", "entries"), wide="sketches")
