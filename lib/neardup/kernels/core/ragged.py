"""Rows of unequal length in two flat arrays, laid out as Arrow lays out a binary column."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.core.jit import inlined


class Ragged(NamedTuple):
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`. Offsets are int64 and need not start at 0."""

    values: np.ndarray
    offsets: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def between(self, first: int, end: int) -> "Ragged":
        return Ragged(self.values, self.offsets[first : end + 1])

    def take(self, rows: np.ndarray) -> "Ragged":
        """Copy these rows."""
        offsets = pa.array(self.offsets * self.values.itemsize).buffers()[1]
        whole = pa.Array.from_buffers(pa.large_binary(), self.rows, [None, offsets, pa.py_buffer(self.values)])
        return from_arrow(whole.take(rows), self.values.dtype.type)

    def slices(self, values: int) -> Iterator["Ragged"]:
        """Yield runs of whole rows with about this many values each, to keep work within the processor's cache."""
        first = 0
        while first < self.rows:
            end = max(first + 1, int(np.searchsorted(self.offsets, self.offsets[first] + values, "right")) - 1)
            yield self.between(first, end)
            first = end


def writable(values: np.ndarray) -> np.ndarray:
    """Label an Arrow buffer as writable, for numba compiles a kernel anew for read-only arrays. Never write to it."""
    if values.flags.writeable or not values.size:
        return np.require(values, requirements=["C", "W"])
    return np.asarray(_Relabelled(values))


class _Relabelled:
    def __init__(self, values: np.ndarray) -> None:
        self.owner = values
        self.__array_interface__ = {**values.__array_interface__, "data": (values.ctypes.data, False)}


def from_arrow(column: pa.Array | pa.ChunkedArray, dtype: type = np.uint8) -> Ragged:
    """View a binary or string column as rows of `dtype`. A null is an empty row."""
    column = column.cast(pa.large_binary())
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not len(column):
        return Ragged(np.empty(0, dtype), np.zeros(1, np.int64))
    _, offset_buffer, data = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(column) + 1, 8 * column.offset)
    if column.null_count and np.diff(offsets)[column.is_null().to_numpy(zero_copy_only=False)].any():
        return from_arrow(column.fill_null(b""), dtype)
    values: np.ndarray = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]].view(dtype)
    return Ragged(writable(np.require(values, requirements="A")), (offsets - offsets[0]) // values.itemsize)


def to_arrow(rows: Ragged) -> pa.Array:
    """View rows as a binary column."""
    values = rows.values[rows.offsets[0] : rows.offsets[-1]]
    offsets = (rows.offsets - rows.offsets[0]) * values.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.large_binary(), rows.rows, buffers).cast(pa.binary())


def concatenated(pieces: Sequence[Ragged]) -> Ragged:
    if len(pieces) == 1:
        return pieces[0]
    values = np.concatenate([piece.values[piece.offsets[0] : piece.offsets[-1]] for piece in pieces])
    return Ragged(values, np.cumsum(np.concatenate([[0], *(piece.sizes for piece in pieces)])))


def from_matrix(matrix: np.ndarray) -> Ragged:
    return Ragged(matrix.reshape(-1), np.arange(len(matrix) + 1) * matrix.shape[1])


@inlined
def row_of(features: Ragged, row: int) -> np.ndarray:
    return features.values[features.offsets[row] : features.offsets[row + 1]]
