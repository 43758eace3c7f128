"""The records in a run's blocks, and the columns of its saved tables. Every field of a record is one 64-bit word.

Inside a search a row has three names beside its id:
- `digest` and `digest_rest` are a 128-bit hash of its features and scope. Rows that agree on both are *copies*.
- `node` is its number in the graph of links. Each row gets one when it is signed, and copies take the least of theirs.
- `id_hash` finds it again in the input.
"""

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegralType

from neardup.engine.blocks import SHARDS, shard_of
from neardup.kernels.core.blocks import heads_and_tails, with_tails
from neardup.kernels.core.grouping import as_words, first_equal
from neardup.kernels.core.ragged import Ragged, from_arrow, to_arrow
from neardup.rows.counts import RowCounts

# From the top, a node's number has a bit for the reference of a match, the shard of its digest, its task, and its
# place in that task.
FIRST_REFERENCE = 1 << 62
_SHARD_SHIFT, _TASK_SHIFT = 50, 30

# What `sign` saves: one shard's share of the rows that a task signed together. Of the copies among those, only the
# first is in the first three blocks, so that a million copies do not fill a bucket.
SIGNED = ", ".join(
    [
        "shard int, checksum long",
        "entries binary",  # band entries (kernels/search/buckets.py), by the shard of the band key
        "sketches binary",  # `row_record`, by the shard of the digest
        "firsts binary",  # ID_RECORD, by the same
        "repeats binary",  # ID_RECORD of the later copies, with the first one's node, by the same
        "id_hashes binary",  # by their own shard
        *(f"{name} long" for name in RowCounts._fields),  # of all those rows, in one of their shards
    ]
)
# A node in a bucket. `joined_pairs` counts those that the self-join gives it. A hot bucket skips the join.
CANDIDATES = "bucket long, node long, id_hash long, digest long, size long, bucket_size long, joined_pairs long"
IS_HOT = "joined_pairs = 0"


def record_type(*fields: str, sketch_words: int = 0) -> np.dtype:
    return np.dtype([*((name, np.int64) for name in fields), ("sketch", np.uint64, (sketch_words,))])


def records(kind: np.dtype, **fields: np.ndarray) -> np.ndarray:
    made = np.empty(len(next(iter(fields.values()))), kind)
    for name, values in fields.items():
        made[name] = values.view(kind[name].base)
    return made


def row_record(sketch_words: int) -> np.dtype:
    """A signed row. Its `size`, the number of its features, and its sketch rule pairs out before any text moves."""
    return record_type("digest", "digest_rest", "node", "id_hash", "size", sketch_words=sketch_words)


def member_record(sketch_words: int) -> np.dtype:
    """A node in a bucket. The top of `bucket` is its least member's short digest, and the rest is its name."""
    return record_type("bucket", "node", "digest", "id_hash", "size", sketch_words=sketch_words)


ID_RECORD = record_type("digest", "digest_rest", "node", "has_repeats")  # followed by the id's bytes
LABEL_RECORD = record_type("node", "component")


def blocks_in(signed: DataFrame, column: str) -> DataFrame:
    """Select one kind of block from `SIGNED`, as `BLOCKS`."""
    return signed.selectExpr("shard", "checksum", f"{column} as block")


def node_numbers(digest: np.ndarray, is_reference: bool, task: int, first: int) -> np.ndarray:
    if task >> (_SHARD_SHIFT - _TASK_SHIFT) or (first + len(digest)) >> _TASK_SHIFT:
        raise OverflowError("a run takes a million partitions of a billion rows each at most: repartition the input")
    start = (FIRST_REFERENCE if is_reference else 0) + (task << _TASK_SHIFT) + first
    return shard_of(digest) << _SHARD_SHIFT | np.arange(start, start + len(digest))


def shard_of_node(node: np.ndarray) -> np.ndarray:
    return node >> _SHARD_SHIFT & SHARDS - 1


def collapse_copies(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find, for each record, the position of its first copy and the least node among its copies."""
    first, least = first_equal(rows["digest"], rows["digest_rest"]), rows["node"].copy()
    later = np.flatnonzero(first != np.arange(len(first)))
    np.minimum.at(least, first[later], least[later])
    return first, least[first]


def portable_id(kind: DataType) -> str:
    """Write SQL for `id` as a long or as bytes, with no null, for which pandas would turn integers into floats."""
    return "coalesce(bigint(id), 0)" if isinstance(kind, IntegralType) else "binary(string(id))"


def portable_type(kind: DataType) -> str:
    return "long" if isinstance(kind, IntegralType) else "binary"


def restored_id(kind: DataType, name: str = "id") -> Column:
    return (F.col(name) if isinstance(kind, IntegralType) else F.col(name).cast("string")).cast(kind)


def pack_ids(rows: np.ndarray, ids: pa.Array) -> Ragged:
    is_number = pa.types.is_integer(ids.type)
    tails = (
        Ragged(as_words(ids.to_numpy()).view(np.uint8), 8 * np.arange(len(ids) + 1)) if is_number else from_arrow(ids)
    )
    return with_tails(rows.view(np.uint64).reshape(-1, ID_RECORD.itemsize // 8), tails)


def unpack_ids(words: np.ndarray, id_type: str) -> tuple[np.ndarray, pa.Array]:
    heads, tails = heads_and_tails(words, ID_RECORD.itemsize // 8)
    ids = pa.array(tails.values[: 8 * len(heads)].view(np.int64)) if id_type == "long" else to_arrow(tails)
    return heads.reshape(-1).view(ID_RECORD), ids
