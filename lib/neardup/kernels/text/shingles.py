"""The distinct windows of a sequence of units, as 64-bit hashes."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.hash_table import find_slot
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged

_BASE = U(0xD6E8FEB86659FD93)
# A sparse table seldom collides, and each collision is a mispredicted branch. Past the cache, size matters more.
_FEWEST_SLOTS, _MOST_SPARSE_SLOTS = 1 << 13, 1 << 20


def distinct_shingles(units: Ragged, ngram: int) -> Ragged:
    """Hash each row's distinct shingles, in order of first occurrence. A row shorter than `ngram` is one shingle.

    Units of 64 bits are overwritten, which halves the memory that a huge row needs.
    """
    hashes = units.values if units.values.dtype == U else np.empty(len(units.values), U)
    offsets = np.zeros_like(units.offsets)
    # Room for the longest row to have no repeats. The system supplies zeroed pages only as they are touched.
    longest = int(units.sizes.max(initial=0))
    table = np.zeros(max(_first_slots(longest), 1 << (longest * 4 // 3 + 4).bit_length()), np.uint32)
    _shingle(units.values, units.offsets, ngram, table, hashes, offsets)
    return Ragged(hashes[: offsets[-1]], offsets)


@kernel
def _first_slots(units: int) -> int:
    slots = _FEWEST_SLOTS
    while slots < 4 * units and slots < _MOST_SPARSE_SLOTS:
        slots *= 2
    return slots


@kernel
def _shingle(
    units: np.ndarray, offsets: np.ndarray, ngram: int, table: np.ndarray, hashes: np.ndarray, hash_offsets: np.ndarray
) -> None:
    """Roll a hash over each row's units, and keep each value that the row has not had before."""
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
        slots = _first_slots(offsets[row + 1] - offsets[row])
        while at < end:
            mask = U(slots - 1)
            if count > first:  # the row has outgrown its part of the table
                for cleared in range(slots):
                    table[cleared] = 0
                for position in range(np.int64(first), np.int64(count)):
                    table[find_slot(table, mask, hashes[position], hashes, hashes[position], first)] = position + 1
            full = first + U(slots // 4 * 3 if slots == len(table) else slots // 2)
            while at < end and count < full:
                window = window * _BASE + U(units[at])
                shingle = mix(window)
                window -= U(units[at - lag]) * oldest_weight
                at += U(1)
                slot = find_slot(table, mask, shingle, hashes, shingle, first)
                if table[slot] <= first:
                    hashes[count] = shingle
                    count += U(1)
                    table[slot] = count
            slots *= 2
        hash_offsets[row + 1] = count
