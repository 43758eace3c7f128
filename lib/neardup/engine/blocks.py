"""Shuffles of small records, packed into blocks. Spark's cost is for each row, and hardly for each byte.

A record is a few 64-bit words. A hash assigns it to one of 4,096 shards, and a block is one Spark row that holds
records of one shard. Shards far outnumber partitions, so blocks can be made before the size of the job is known,
and a hash table of one shard stays in cache. docs/architecture.md has a diagram.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from neardup.engine.batches import batch_of, numbers
from neardup.engine.shuffle import Chunks, map_groups
from neardup.kernels.core.blocks import checksums, gather_by_shard
from neardup.kernels.core.grouping import as_words
from neardup.kernels.core.ragged import Ragged, from_arrow, from_matrix, to_arrow

SHARD_BITS = 12
SHARDS = 1 << SHARD_BITS
BLOCKS = "shard int, checksum long, block binary"


def shard_of(hashes: np.ndarray) -> np.ndarray:
    """Take the shard from the top bits of well-mixed words. Their low bits stay free for hash tables."""
    return (as_words(hashes) >> np.uint64(64 - SHARD_BITS)).view(np.int64)


def by_shard(records: Ragged | np.ndarray, shards: np.ndarray) -> Ragged:
    """Group records into a block for every shard. They are the rows of an array, or tell their own length."""
    if not isinstance(records, Ragged):
        words = as_words(records).reshape(-1)
        records = from_matrix(words.reshape(len(records), len(words) // max(len(records), 1)))
    return gather_by_shard(records, shards, SHARDS)


def block_batch(**columns: Ragged) -> pa.RecordBatch:
    """Make a row for each shard that got a record: `shard`, `checksum`, and a block from each `by_shard`."""
    filled = np.flatnonzero(sum(blocks.sizes for blocks in columns.values()))
    columns = {name: Ragged(words, np.append(starts[filled], starts[-1])) for name, (words, starts) in columns.items()}
    checksum = np.sum([checksums(blocks) for blocks in columns.values()], axis=0).view(np.int64)
    packed = {name: to_arrow(blocks) for name, blocks in columns.items()}
    return batch_of(shard=filled.astype(np.int32), checksum=checksum, **packed)


def blocks_of(records: Ragged | np.ndarray, shards: np.ndarray) -> pa.RecordBatch:
    """Pack records into `BLOCKS`."""
    return block_batch(block=by_shard(records, shards))


def map_shards(
    blocks: DataFrame,
    partitions: int,
    work: Callable[[Iterable[Ragged]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
) -> DataFrame:
    """Shuffle `BLOCKS` by shard, and give `work` whole shards, some at a time, as a row of words for each."""
    return map_joined_shards([blocks], partitions, lambda chunks: work(shards for (shards,) in chunks), schema)


def map_joined_shards(
    blocks: Sequence[DataFrame],
    partitions: int,
    work: Callable[[Iterator[list[Ragged]]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    streams_last: bool = False,
) -> DataFrame:
    """Do as `map_shards` for several frames at once, whose equal shards come to `work` together.

    Blocks arrive in any order. Sorting them by checksum makes a retried task see, and so write, the same bytes.
    """

    def run(chunks: Chunks) -> Iterable[pa.RecordBatch]:
        return work(list(map(_by_shard, tables)) for tables in chunks)

    return map_groups(blocks, "shard", ["checksum"], partitions, run, schema, "block", streams_last)


def _by_shard(blocks: pa.Table) -> Ragged:
    words, offsets = from_arrow(blocks["block"], np.uint64)
    return Ragged(words, offsets[np.flatnonzero(np.diff(numbers(blocks["shard"]), prepend=-1, append=SHARDS))])
