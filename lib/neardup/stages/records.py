"""What the blocks of a run hold. Every field is one 64-bit word.

A row is numbered when it is signed. Rows with the same `identity` and `content` are copies, and the least of their
numbers is their *node*. Copies are dealt to the same part, their *home*, which a row's number also tells.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegralType

from neardup.kernels.blocks import heads_and_tails, with_tails
from neardup.kernels.grouping import as_words, first_equal
from neardup.kernels.ragged import Ragged, from_arrow, to_arrow
from neardup.stages.blocks import PARTS, part_of

# From the top, a row's number has a bit for the reference of a match, its home, its task, and its place in the task.
FIRST_REFERENCE = 1 << 62
_HOME_SHIFT, _TASK_SHIFT = 50, 30


def layout(*fields: str, sketch_words: int = 0) -> np.dtype:
    return np.dtype([*((name, np.int64) for name in fields), ("sketch", np.uint64, (sketch_words,))])


def records(kind: np.dtype, **fields: np.ndarray) -> np.ndarray:
    made = np.empty(len(next(iter(fields.values()))), kind)
    for name, values in fields.items():
        made[name] = values.view(kind[name].base)
    return made


def sketched_row(sketch_words: int) -> np.dtype:
    """What rules a pair out before any text moves. `id_hash` finds the row again in the input."""
    return layout("identity", "content", "row", "id_hash", "size", sketch_words=sketch_words)


def sketched_member(sketch_words: int) -> np.dtype:
    """`bucket` is the hub's tag over the bucket's name."""
    return layout("bucket", "node", "identity", "id_hash", "size", sketch_words=sketch_words)


# Followed by the id's bytes. A repeat, a later copy among the rows signed in one go, has the first one's `row`.
NAMED_ROW = layout("identity", "content", "row", "has_repeats")
LABEL = layout("node", "component")


def row_numbers(identity: np.ndarray, is_reference: bool, task: int, first: int) -> np.ndarray:
    if task >> (_HOME_SHIFT - _TASK_SHIFT) or (first + len(identity)) >> _TASK_SHIFT:
        raise OverflowError("a run takes a million partitions of a billion rows each at most: repartition the input")
    start = (FIRST_REFERENCE if is_reference else 0) + (task << _TASK_SHIFT) + first
    return part_of(identity) << _HOME_SHIFT | np.arange(start, start + len(identity))


def home_of(row: np.ndarray) -> np.ndarray:
    return row >> _HOME_SHIFT & PARTS - 1


class Copies(NamedTuple):
    first: np.ndarray  # for each record, the position of the first that is equal to it
    node: np.ndarray


def copies_in(rows: np.ndarray) -> Copies:
    first, least = first_equal(rows["identity"], rows["content"]), rows["row"].copy()
    later = np.flatnonzero(first != np.arange(len(first)))
    np.minimum.at(least, first[later], least[later])
    return Copies(first, least[first])


def portable_id(kind: DataType) -> str:
    """SQL for `id` as a long or as bytes. It has no null, with which pandas would turn large integers into floats."""
    return "coalesce(bigint(id), 0)" if isinstance(kind, IntegralType) else "binary(string(id))"


def portable_type(kind: DataType) -> str:
    return "long" if isinstance(kind, IntegralType) else "binary"


def restored_id(kind: DataType, name: str = "id") -> Column:
    return (F.col(name) if isinstance(kind, IntegralType) else F.col(name).cast("string")).cast(kind)


def pack_named(rows: np.ndarray, ids: pa.Array) -> Ragged:
    is_number = pa.types.is_integer(ids.type)
    tails = (
        Ragged(as_words(ids.to_numpy()).view(np.uint8), 8 * np.arange(len(ids) + 1)) if is_number else from_arrow(ids)
    )
    return with_tails(rows.view(np.uint64).reshape(-1, NAMED_ROW.itemsize // 8), tails)


def unpack_named(words: np.ndarray, id_type: str) -> tuple[np.ndarray, pa.Array]:
    heads, tails = heads_and_tails(words, NAMED_ROW.itemsize // 8)
    ids = pa.array(tails.values[: 8 * len(heads)].view(np.int64)) if id_type == "long" else to_arrow(tails)
    return heads.reshape(-1).view(NAMED_ROW), ids
