"""Groups of rows whose codes are near. Every band is bucketed here, within one task.

Such buckets hold hundreds of non-matches for each link. Sketches are tested eight at a time, and the few pairs that
pass are tested on their quantised vectors, which nearly only links pass.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import uint64, void
from numba.core import cgutils
from numba.extending import intrinsic

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U, trailing_zeros
from neardup.kernels.core.union_find import root_of, unite
from neardup.kernels.search.linking import OverBudgetError

LANES = 8
ROWS_IN_CACHE = 1024
# Sketches are read in no order, so each is asked for this many rows early.
ROWS_AHEAD = 32
CACHE_LINE = 64
# In comparisons of the exact measure.
SKETCH_COST, QUANTISED_COST = 1 / 256, 1 / 8
_instruction: Any = intrinsic


class Filters(NamedTuple):
    """What some rows must pass to be near."""

    sketches: np.ndarray  # uint64, for each row
    most_bits: int
    quantised: np.ndarray  # int8, for each row
    most_squares: int


def near_groups(pools: np.ndarray, masks: np.ndarray, filters: Filters, left: int | None, budget: int) -> np.ndarray:
    """Give each row the first row of its group. Rows that agree under a mask and pass the filters are in one group.

    `pools` has a column for each row. Given `left`, only pairs of a row before it and a row from it on count.
    """
    rows = len(filters.sketches)
    parent, entries, row_bits, spare = np.arange(rows), np.empty(rows, U), rows.bit_length(), float(budget)
    bucket = np.empty((filters.sketches.shape[1] + 1, rows + LANES), U)
    filters = filters._replace(sketches=_aligned(filters.sketches))
    for mask in masks:
        _fill_entries(pools, mask, row_bits, entries)
        entries.sort()
        spare = _search_band(entries, row_bits, -1 if left is None else left, filters, bucket, parent, spare)
        if spare < 0:
            raise OverBudgetError
    _flatten(parent)
    return parent


def _aligned(words: np.ndarray) -> np.ndarray:
    """Copy sketches so that none straddles two cache lines."""
    room = np.empty(words.size + CACHE_LINE // 8, U)
    copy = room[-room.ctypes.data % CACHE_LINE // 8 :][: words.size].reshape(words.shape)
    copy[:] = words
    return copy


@kernel
def _fill_entries(pools: np.ndarray, mask: np.ndarray, row_bits: int, entries: np.ndarray) -> None:
    """Hash what the mask selects of each row, above the row's position. Hashes that agree by chance only add tests."""
    for first in range(0, len(entries), ROWS_IN_CACHE):
        hashes = entries[first : first + ROWS_IN_CACHE]
        hashes[:] = 0
        for word in range(len(mask)):
            selected, words = mask[word], pools[word, first:]
            if selected:
                for row in range(len(hashes)):
                    mixed = (hashes[row] ^ (words[row] & selected)) * U(0x9E3779B97F4A7C15)
                    hashes[row] = mixed ^ (mixed >> U(32))
        for row in range(len(hashes)):
            hashes[row] = (hashes[row] * U(0xBF58476D1CE4E5B9)) >> U(row_bits) << U(row_bits) | U(first + row)


@kernel
def _search_band(
    entries: np.ndarray,
    row_bits: int,
    left: int,
    filters: Filters,
    bucket: np.ndarray,
    parent: np.ndarray,
    spare: float,
) -> float:
    """Search each bucket, and return the budget left. `bucket` gets a column a row: its sketch, then its number."""
    words, row_mask, start = filters.sketches.shape[1], U((1 << row_bits) - 1), 0
    while start < len(entries) and spare >= 0:
        end = start + 1
        while end < len(entries) and entries[U(end)] ^ entries[U(start)] <= row_mask:
            end += 1
        for ahead in range(start + ROWS_AHEAD, min(end + ROWS_AHEAD, len(entries))):
            _prefetch(filters.sketches, U(words) * (entries[U(ahead)] & row_mask))
        first, last = np.int64(entries[U(start)] & row_mask), np.int64(entries[U(end - 1)] & row_mask)
        if first < last and (left < 0 or first < left <= last):
            lefts = 0
            for column in range(end - start):
                row = entries[U(start + column)] & row_mask
                for word in range(words):
                    bucket[word, column] = filters.sketches[row, word]
                bucket[words, column] = row
                if np.int64(row) < left:
                    lefts += 1
            if left < 0:
                spare = _search_within(bucket, end - start, filters, parent, spare)
            else:
                spare = _search_across(bucket, lefts, end - start, filters, parent, spare)
        start = end
    return spare


@inlined
def _search_within(bucket: np.ndarray, size: int, filters: Filters, parent: np.ndarray, spare: float) -> float:
    """Search breadth first. A row is tested only against those not yet reached, so a clique costs one test a row."""
    reached = 0
    for column in range(size - 1):
        reached, cost = _reach(bucket, column, max(reached, column + 1), size, filters, parent)
        spare -= cost
        if spare < 0:
            break
    return spare


@inlined
def _search_across(
    bucket: np.ndarray, lefts: int, size: int, filters: Filters, parent: np.ndarray, spare: float
) -> float:
    reached_left, reached_right, right = 0, lefts, lefts
    for column in range(lefts):
        reached_left = max(reached_left, column + 1)
        reached_right, cost = _reach(bucket, column, reached_right, size, filters, parent)
        spare -= cost
        while right < reached_right and spare >= 0:
            reached_left, cost = _reach(bucket, right, reached_left, lefts, filters, parent)
            right, spare = right + 1, spare - cost
        if spare < 0:
            break
    return spare


@inlined
def _reach(
    bucket: np.ndarray, column: int, start: int, end: int, filters: Filters, parent: np.ndarray
) -> tuple[int, float]:
    """Unite a row with the near ones from `start` to `end`, and move those first. Returns their end, and the cost."""
    reached, cost = start, SKETCH_COST * (end - start)
    for first in range(start, end, LANES):
        near = _near_lanes(bucket, column, first, filters.most_bits)
        near &= (U(1) << U(min(end - first, LANES))) - U(1)
        while near:
            other = first + np.int64(trailing_zeros(near))
            near &= near - U(1)
            a, b = int(np.int64(bucket[-1, column])), int(np.int64(bucket[-1, other]))
            if root_of(parent, a) != root_of(parent, b):
                cost += QUANTISED_COST
                if _squares(filters.quantised, U(a), U(b)) > filters.most_squares:
                    continue
                unite(parent, a, b)
            for word in range(len(bucket)):
                bucket[word, other], bucket[word, reached] = bucket[word, reached], bucket[word, other]
            reached += 1
    return reached, cost


@inlined
def _squares(quantised: np.ndarray, a: np.uint64, b: np.uint64) -> np.int32:
    """Sum the squared differences of two quantised vectors. They wrap around, which can only make them smaller."""
    total = np.int32(0)
    for position in range(quantised.shape[1]):
        difference = np.int8(quantised[a, position] - quantised[b, position])
        total = np.int32(total + difference * difference)
    return total


@_instruction
def _near_lanes(_context: Any, bucket: Any, column: Any, first: Any, most_bits: Any) -> Any:
    """Give a bit for each of `LANES` columns from `first` on: whether it is within `most_bits` of `column`."""
    lanes = ir.VectorType(ir.IntType(64), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def in_every_lane(word: Any) -> Any:
            one = builder.insert_element(lanes(None), word, ir.IntType(32)(0))
            return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))

        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        height, columns = cgutils.unpack_tuple(builder, array.shape)
        popcount = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(lanes, [lanes]), f"llvm.ctpop.v{LANES}i64"
        )
        counts = cgutils.alloca_once_value(builder, lanes(None))
        with cgutils.for_range(builder, builder.sub(height, height.type(1))) as loop:
            row = builder.gep(array.data, [builder.mul(loop.index, columns)])
            own = in_every_lane(builder.load(builder.gep(row, [arguments[1]])))
            others = builder.load(builder.bitcast(builder.gep(row, [arguments[2]]), lanes.as_pointer()), align=8)
            builder.store(builder.add(builder.load(counts), builder.call(popcount, [builder.xor(own, others)])), counts)
        is_near = builder.icmp_signed("<=", builder.load(counts), in_every_lane(arguments[3]))
        return builder.zext(builder.bitcast(is_near, ir.IntType(LANES)), ir.IntType(64))

    return uint64(bucket, column, first, most_bits), generate


@_instruction
def _prefetch(_context: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        to_read_and_keep_as_data = map(cgutils.int32_t, (0, 3, 1))
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(prefetch, [address, *to_read_and_keep_as_data])
        return context.get_dummy_value()

    return void(array, position), generate


@kernel
def _flatten(parent: np.ndarray) -> None:
    for row in range(len(parent)):
        parent[row] = root_of(parent, row)
