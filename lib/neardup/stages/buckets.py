"""Stage 2: rows that share a band key form a bucket.

The exploded band keys cross a shuffle in blocks, and a kernel finds the equal ones. Most keys belong to one row alone,
and Spark would spend most of the job on those if each were a row of a DataFrame.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.engine.batches import Batches
from neardup.engine.blocks import BLOCKS, blocks_of, map_joined_shards, map_shards, shard_of
from neardup.kernels.core.grouping import equal_pairs, is_first
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.buckets import NAME_BITS, bucket_members, short_digests
from neardup.sql.columns import union_of
from neardup.stages.blocks.layout import FIRST_REFERENCE, blocks_in, collapse_copies, member_record, records, row_record
from neardup.stages.search import Corpus, Search

# Up to this size, testing each pair's sketches costs less than reading the rows again.
LARGEST_TESTED_BUCKET = 512
_NAME = (1 << int(NAME_BITS)) - 1


def buckets_by_keys(search: Search, sides: Sequence[Corpus], partitions: int) -> DataFrame:
    """Find the buckets of one side or two, as blocks of `member_record`."""
    signed = union_of(side.blocks for side in sides)
    members = shared_buckets(signed, len(sides) > 1, partitions)
    return with_sketches(members, signed, search.method.sketch_words, partitions)


def shared_buckets(signed: DataFrame, across_sides: bool, partitions: int) -> DataFrame:
    """Keep the buckets that hold two different rows, and send their `bucket_members` to each member's shard.

    With `across_sides`, a bucket must hold an input row and a reference row.
    """
    largest_tested = LARGEST_TESTED_BUCKET

    def find(chunks: Iterable[Ragged]) -> Batches:
        for entries in chunks:
            members = bucket_members(entries, across_sides, largest_tested)
            yield blocks_of(members, shard_of(members[:, 0]))

    return map_shards(blocks_in(signed, "entries"), partitions, find, BLOCKS)


def with_sketches(members: DataFrame, signed: DataFrame, sketch_words: int, partitions: int) -> DataFrame:
    """Join each bucket's members to their sketches, and shard them by the bucket's least member.

    Copies collapse into one node here, and buckets with the same members into one bucket.
    """

    def attach(chunks: Iterator[list[Ragged]]) -> Batches:
        for found, sketches in chunks:
            yield _member_blocks(found.values.reshape(-1, 2), sketches.values.view(row_record(sketch_words)))

    return map_joined_shards([members, blocks_in(signed, "sketches")], partitions, attach, BLOCKS)


def _member_blocks(members: np.ndarray, rows: np.ndarray) -> pa.RecordBatch:
    named_members, least_members = members[is_first(members[:, 0], members[:, 1])].T
    first, node = collapse_copies(rows)
    distinct = np.flatnonzero(first == np.arange(len(rows)))
    known = short_digests(rows["digest"], node >= FIRST_REFERENCE)[distinct]
    member, holder = equal_pairs(named_members >> NAME_BITS, known)
    rows, least_members = rows.take(distinct[holder]), least_members[member] << NAME_BITS
    sketched = records(
        member_record(rows["sketch"].shape[1]),
        bucket=least_members | named_members[member] & np.uint64(_NAME),
        node=node[distinct[holder]],
        **{name: rows[name] for name in ("digest", "id_hash", "size", "sketch")},
    )
    # The least of several digests has small top bits, which would crowd the first shards.
    return blocks_of(sketched, shard_of(least_members << np.uint64(20)))
