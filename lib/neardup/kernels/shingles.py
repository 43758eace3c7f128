"""The distinct windows of a sequence of units, as 64-bit hashes."""

import numpy as np

from neardup.kernels.bits import mix, table_size
from neardup.kernels.jit import inlined, kernel
from neardup.kernels.memory import U
from neardup.kernels.ragged import Ragged

_BASE = U(0xD6E8FEB86659FD93)
# A sparse table seldom collides, and each collision is a mispredicted branch. Past the cache, size matters more.
_FEWEST_SLOTS, _MOST_SPARSE_SLOTS = 1 << 13, 1 << 20


def distinct_shingles(units: Ragged, ngram: int) -> Ragged:
    """In order of first occurrence. A row shorter than `ngram` is one shingle, with the hash of a window that wide.

    Units of 64 bits are overwritten, which halves the memory that a huge row needs.
    """
    hashes = units.values if units.values.dtype == U else np.empty(len(units.values), U)
    offsets = np.zeros_like(units.offsets)
    _shingle(units.values, units.offsets, ngram, hashes, offsets)
    return Ragged(hashes[: offsets[-1]], offsets)


@inlined
def _free_slot(
    table: np.ndarray, mask: np.uint64, hashes: np.ndarray, first: np.uint64, shingle: np.uint64
) -> np.int64:
    """Where `shingle` belongs, or -1 if the row has it.

    Slots hold 1 + a position in `hashes`. Those up to `first` are earlier rows', so nothing is cleared between rows.
    """
    slot = shingle & mask
    while table[slot] > first:
        if hashes[U(table[slot]) - U(1)] == shingle:
            return np.int64(-1)
        slot = (slot + U(1)) & mask
    return np.int64(slot)


@kernel
def _shingle(units: np.ndarray, offsets: np.ndarray, ngram: int, hashes: np.ndarray, hash_offsets: np.ndarray) -> None:
    table = np.zeros(_FEWEST_SLOTS, np.uint32)
    oldest_weight = U(1)
    for _ in range(ngram - 1):
        oldest_weight *= _BASE
    count = U(0)
    for row in range(len(offsets) - 1):
        at, end, first = U(offsets[row]), U(offsets[row + 1]), count
        lag = U(min(ngram, offsets[row + 1] - offsets[row]) - 1)
        window = U(0)  # a polynomial in the units, so that it rolls
        if at < end:
            for _ in range(lag):
                window = window * _BASE + U(units[at])
                at += U(1)
        slots = min(max(table_size(4 * (offsets[row + 1] - offsets[row])), _FEWEST_SLOTS), _MOST_SPARSE_SLOTS)
        while at < end:
            if slots > len(table):
                table = np.zeros(slots, np.uint32)
            mask = U(slots - 1)
            if count > first:  # the table has grown
                for cleared in range(slots):
                    table[cleared] = 0
                for position in range(np.int64(first), np.int64(count)):
                    table[_free_slot(table, mask, hashes, first, hashes[position])] = position + 1
            full = first + U(slots // 4 * 3)
            while at < end and count < full:
                window = window * _BASE + U(units[at])
                shingle = mix(window)
                window -= U(units[at - lag]) * oldest_weight
                at += U(1)
                slot = _free_slot(table, mask, hashes, first, shingle)
                if slot >= 0:
                    hashes[count] = shingle
                    count += U(1)
                    table[U(slot)] = count
            slots *= 2
        hash_offsets[row + 1] = count
