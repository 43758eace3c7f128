"""Band keys are exploded into buckets, and only the buckets that hold two different rows go on.

Most buckets have one member, and Spark would spend most of the job on them if each were a row of a DataFrame.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.kernels.buckets import NAME_BITS, bucket_members, tags_of
from neardup.kernels.grouping import equal_pairs, is_first
from neardup.kernels.ragged import Ragged
from neardup.stages.batches import Batches, batch_of
from neardup.stages.blocks import BLOCKS, blocks_of, map_joined_parts, map_parts, part_of
from neardup.stages.records import FIRST_REFERENCE, copies_in, records, sketched_member, sketched_row
from neardup.stages.sign import blocks_in

# Up to this size, testing each pair's sketches costs less than fetching the rows.
LARGEST_TESTED_BUCKET = 512
_NAME = (1 << int(NAME_BITS)) - 1


def shared_buckets(signed: DataFrame, across_sides: bool, partitions: int) -> DataFrame:
    """Blocks of `bucket_members`, by home. With `across_sides`, a bucket must hold an input and a reference row."""
    largest_tested = LARGEST_TESTED_BUCKET

    def find(chunks: Iterable[Ragged]) -> Batches:
        for entries in chunks:
            members = bucket_members(entries, across_sides, largest_tested)
            yield blocks_of(members, part_of(members[:, 0]))

    return map_parts(blocks_in(signed, "entries"), partitions, find, BLOCKS)


def with_sketches(members: DataFrame, signed: DataFrame, sketch_words: int, partitions: int) -> DataFrame:
    """Blocks of `sketched_member`, by hub. Copies collapse into one node, and equal buckets into one."""

    def attach(chunks: Iterator[list[Ragged]]) -> Batches:
        for found, sketches in chunks:
            yield _sketched(found.values.reshape(-1, 2), sketches.values.view(sketched_row(sketch_words)))

    return map_joined_parts([members, blocks_in(signed, "sketches")], partitions, attach, BLOCKS)


def _sketched(members: np.ndarray, rows: np.ndarray) -> pa.RecordBatch:
    tagged, hubs = members[is_first(members[:, 0], members[:, 1])].T
    first, node = copies_in(rows)
    distinct = np.flatnonzero(first == np.arange(len(rows)))
    member, holder = equal_pairs(tagged >> NAME_BITS, tags_of(rows["identity"], node >= FIRST_REFERENCE)[distinct])
    rows, hubs = rows.take(distinct[holder]), hubs[member] << NAME_BITS
    sketched = records(
        sketched_member(rows["sketch"].shape[1]),
        bucket=hubs | tagged[member] & np.uint64(_NAME),
        node=node[distinct[holder]],
        **{name: rows[name] for name in ("identity", "id_hash", "size", "sketch")},
    )
    # A hub is the least of several tags, so its top bits would crowd the first parts.
    return blocks_of(sketched, part_of(hubs << np.uint64(20)))


def repeated_id_hashes(signed: DataFrame, partitions: int) -> DataFrame:
    """Some, if there are any: at most one for each two million rows and each task."""

    def find(chunks: Iterable[Ragged]) -> Batches:
        for hashes, _ in chunks:
            yield batch_of(id_hash=hashes[~is_first(hashes)][:1].view(np.int64))

    return map_parts(blocks_in(signed, "id_hashes"), partitions, find, "id_hash long")
