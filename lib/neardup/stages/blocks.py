"""Shuffling records of 64-bit words in packed blocks. Spark's cost is for each line, and hardly for each byte.

A record is dealt to one of `PARTS` parts, and a block holds some records of one part. There are many more parts than
partitions, so blocks can be made before the size of the job is known, and a part's hash table stays in cache.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from neardup.kernels.blocks import checksums, deal
from neardup.kernels.grouping import as_words
from neardup.kernels.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.stages.batches import Batches, batch_of, map_batches, numbers, whole_groups

PART_BITS = 12
PARTS = 1 << PART_BITS
BLOCKS = "part int, checksum long, block binary"


def part_of(hashes: np.ndarray) -> np.ndarray:
    """For well-mixed words. Their low bits stay free for hash tables."""
    return (as_words(hashes) >> np.uint64(64 - PART_BITS)).view(np.int64)


def blocks_of(records: Ragged | np.ndarray, parts: np.ndarray) -> pa.RecordBatch:
    """`BLOCKS` for some records: the rows of a matrix of words, or rows that tell their own length."""
    words, starts = deal(records if isinstance(records, Ragged) else from_matrix(as_words(records)), parts, PARTS)
    filled = np.flatnonzero(np.diff(starts))
    blocks = Ragged(words, np.append(starts[filled], starts[-1]))
    return batch_of(part=filled.astype(np.int32), checksum=checksums(blocks).view(np.int64), block=to_arrow(blocks))


def map_parts(
    blocks: DataFrame,
    partitions: int,
    work: Callable[[Iterable[Ragged]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
) -> DataFrame:
    """Shuffle `BLOCKS`, and give `work` a task's parts, a bounded number at a time, with a row of words for each.

    Blocks arrive in any order. Sorting them by checksum makes a retried task see, and so write, the same bytes.
    """

    def run(batches: Batches) -> Iterable[pa.RecordBatch]:
        return work(map(_joined, whole_groups(batches, "part")))

    in_order = blocks.repartition(partitions, "part").sortWithinPartitions("part", "checksum")
    return map_batches(in_order.select("part", "block"), run, schema, wide="block")


def _joined(blocks: pa.Table) -> Ragged:
    words, offsets = from_arrow(blocks["block"], np.uint64)
    return Ragged(words, offsets[np.flatnonzero(np.diff(numbers(blocks["part"]), prepend=-1, append=PARTS))])
