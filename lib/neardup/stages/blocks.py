"""Shuffling records of 64-bit words in packed blocks. Spark's cost is for each line, and hardly for each byte.

A record is dealt to one of `PARTS` parts, and a block holds some records of one part. There are many more parts than
partitions, so blocks can be made before the size of the job is known, and a part's hash table stays in cache.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from neardup.kernels.blocks import checksums, deal
from neardup.kernels.grouping import as_words
from neardup.kernels.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.stages.batches import batch_of, numbers
from neardup.stages.cogroup import Chunks, map_groups

PART_BITS = 12
PARTS = 1 << PART_BITS
BLOCKS = "part int, checksum long, block binary"


def part_of(hashes: np.ndarray) -> np.ndarray:
    """For well-mixed words. Their low bits stay free for hash tables."""
    return (as_words(hashes) >> np.uint64(64 - PART_BITS)).view(np.int64)


def dealt(records: Ragged | np.ndarray, parts: np.ndarray) -> Ragged:
    """A block for every part. Records are the rows of an array, or rows of words that tell their own length."""
    if not isinstance(records, Ragged):
        words = as_words(records).reshape(-1)
        records = from_matrix(words.reshape(len(records), len(words) // max(len(records), 1)))
    return deal(records, parts, PARTS)


def block_batch(**columns: Ragged) -> pa.RecordBatch:
    """`part`, `checksum` and some columns from `dealt`, for the parts that got a record."""
    filled = np.flatnonzero(sum(blocks.sizes for blocks in columns.values()))
    columns = {name: Ragged(words, np.append(starts[filled], starts[-1])) for name, (words, starts) in columns.items()}
    checksum = np.sum([checksums(blocks) for blocks in columns.values()], axis=0).view(np.int64)
    packed = {name: to_arrow(blocks) for name, blocks in columns.items()}
    return batch_of(part=filled.astype(np.int32), checksum=checksum, **packed)


def blocks_of(records: Ragged | np.ndarray, parts: np.ndarray) -> pa.RecordBatch:
    """`BLOCKS` for some records."""
    return block_batch(block=dealt(records, parts))


def map_parts(
    blocks: DataFrame,
    partitions: int,
    work: Callable[[Iterable[Ragged]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
) -> DataFrame:
    """Shuffle `BLOCKS`, and give `work` a task's parts, a bounded number at a time, with a row of words for each."""
    return map_joined_parts([blocks], partitions, lambda chunks: work(parts for (parts,) in chunks), schema)


def map_joined_parts(
    blocks: Sequence[DataFrame],
    partitions: int,
    work: Callable[[Iterator[list[Ragged]]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    streams_last: bool = False,
) -> DataFrame:
    """`map_parts` for several frames at once, whose equal parts meet as in `map_groups`.

    Blocks arrive in any order. Sorting them by checksum makes a retried task see, and so write, the same bytes.
    """

    def run(chunks: Chunks) -> Iterable[pa.RecordBatch]:
        return work(list(map(_by_part, tables)) for tables in chunks)

    return map_groups(blocks, "part", ["checksum"], partitions, run, schema, "block", streams_last)


def _by_part(blocks: pa.Table) -> Ragged:
    words, offsets = from_arrow(blocks["block"], np.uint64)
    return Ragged(words, offsets[np.flatnonzero(np.diff(numbers(blocks["part"]), prepend=-1, append=PARTS))])
