"""From sets of hashes to MinHash slots, band keys and sketches."""

import numpy as np

from neardup.kernels.bits import mix
from neardup.kernels.jit import inlined, kernel
from neardup.kernels.memory import U

GOLDEN = U(0x9E3779B97F4A7C15)
SKETCH_BINS = 256
# Slots come in multiples of this, so that vector instructions leave no remainder.
LANES = 16
EMPTY_SLOT = 0xFFFFFFFF


@inlined
def reseed(item: np.uint64, seed: np.uint64) -> np.uint64:
    """Items are well mixed already, so one multiplication makes the high half a fresh hash."""
    return (item ^ seed) * GOLDEN


@inlined
def _point(items: np.ndarray, position: int, last: int, seed: np.uint64) -> np.uint32:
    return np.uint32(reseed(items[U(position if position < last else last)], seed) >> U(32))


@inlined
def _lesser(left: np.uint32, right: np.uint32) -> np.uint32:
    return left if left < right else right


@inlined
def _least_product(factor: np.uint32, a: np.uint32, b: np.uint32, c: np.uint32, d: np.uint32) -> np.uint32:
    low = _lesser(np.uint32(factor * a), np.uint32(factor * b))
    return _lesser(low, _lesser(np.uint32(factor * c), np.uint32(factor * d)))


@kernel
def minhash_slots(
    items: np.ndarray, offsets: np.ndarray, seed: np.uint64, factors: np.ndarray, slots: np.ndarray
) -> None:
    """Broder's MinHash: slot i is the least of factors[i] * x modulo 2^32, over the row's random 32-bit x."""
    for row in range(len(offsets) - 1):
        for slot in range(len(factors)):
            slots[row, slot] = EMPTY_SLOT
        last = offsets[row + 1] - 1
        # Eight items a pass keep the multipliers busy. The last pass repeats an item, which changes no minimum.
        for at in range(offsets[row], last + 1, 8):
            a, b = _point(items, at, last, seed), _point(items, at + 1, last, seed)
            c, d = _point(items, at + 2, last, seed), _point(items, at + 3, last, seed)
            e, f = _point(items, at + 4, last, seed), _point(items, at + 5, last, seed)
            g, h = _point(items, at + 6, last, seed), _point(items, at + 7, last, seed)
            for slot in range(len(factors)):
                least = _lesser(_least_product(factors[slot], a, b, c, d), _least_product(factors[slot], e, f, g, h))
                slots[row, slot] = _lesser(slots[row, slot], least)


@kernel
def band_keys(slots: np.ndarray, rows_per_band: int, keys: np.ndarray) -> None:
    """One well-mixed key for each run of `rows_per_band` slots, different in every band."""
    for row in range(len(keys)):
        slot = U(0)
        for band in range(keys.shape[1]):
            key = U(band + 1) * GOLDEN
            for _ in range(rows_per_band):
                key = (key ^ U(slots[row, slot])) * GOLDEN
                key ^= key >> U(32)
                slot += U(1)
            keys[row, band] = mix(key)


@kernel
def sketch_sets(items: np.ndarray, offsets: np.ndarray, seed: np.uint64, sketch: np.ndarray) -> None:
    """Throw items into 256 bins. Words 0-3 get the parity of each bin's count, words 4-7 a bit of its least item."""
    # Bit 0 of a bin is set while its count is even, and the bits above hold its least item.
    bins = np.empty(SKETCH_BINS, np.uint32)
    pairs = bins.view(U)
    low_bits = U(1 << 32 | 1)
    for row in range(len(offsets) - 1):
        for place in range(SKETCH_BINS):
            bins[place] = EMPTY_SLOT
        for position in range(offsets[row], offsets[row + 1]):
            item = reseed(items[U(position)], seed)
            held = bins[item >> U(56)]
            bins[item >> U(56)] = _lesser(np.uint32(held | 1), np.uint32(item >> U(24) | U(1))) ^ (held & 1)
        for word in range(4):
            parities = least_bits = U(0)
            for pair in range(32):
                parities |= (pairs[32 * word + pair] & low_bits) << U(pair)
                least_bits |= (pairs[32 * word + pair] >> U(1) & low_bits) << U(pair)
            sketch[row, word], sketch[row, 4 + word] = ~parities, ~least_bits
