"""From sets of hashes to MinHash slots, band keys and sketches."""

import math

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U

GOLDEN = U(0x9E3779B97F4A7C15)
SKETCH_BINS = 256
# Products are taken in multiples of this, so that vector instructions leave no remainder.
LANES = 8
EMPTY_SLOT = 0xFFFFFFFF
_AFTER_DARTS = 1 << 31
_DART_BATCH, _MOST_DARTS = 256, 8
# The darts that an item throws, by 12 of its bits: the quantiles of a Poisson distribution with mean 1.
_POISSON = np.cumsum([1 / (math.e * math.factorial(count)) for count in range(_MOST_DARTS)])
_DARTS = np.searchsorted(_POISSON, (np.arange(4096) + 0.5) / 4096).astype(np.uint8)


@inlined
def reseed(item: np.uint64, seed: np.uint64) -> np.uint64:
    """Make a fresh hash of an item. Items are well mixed already, so one multiplication is enough."""
    return (item ^ seed) * GOLDEN


@inlined
def _point(items: np.ndarray, position: int, last: int, seed: np.uint64) -> np.uint32:
    return np.uint32(reseed(items[U(position if position < last else last)], seed) >> U(16))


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
    """Compute Broder's MinHash: each slot gets the least of its own hash function over the row's items.

    Hashing every item for every slot is slow. So an item throws a Poisson number of darts at random slots; a fixed
    number would tie the slots to each other. Its hash in a slot is its dart there, or else its product with the slot's
    odd factor, which ranks after all darts. Only slots that no dart hit need products, and a long row has none.
    """
    size = len(factors)
    darts = np.empty(_DART_BATCH * _MOST_DARTS, U)
    missed, missed_factors = np.empty(size + LANES, np.uint32), np.zeros(size + LANES, np.uint32)
    products = np.empty(size + LANES, np.uint32)
    for row in range(len(offsets) - 1):
        first, last = offsets[row], offsets[row + 1] - 1
        for slot in range(size):
            slots[row, slot] = products[slot] = EMPTY_SLOT
        for start in range(first, last + 1, _DART_BATCH):
            thrown = U(0)
            for position in range(start, min(start + _DART_BATCH, last + 1)):
                item = reseed(items[U(position)], seed)
                count = U(_DARTS[item >> U(52)])
                # Writing three and advancing by the count leaves a branch that is rarely taken.
                darts[thrown], darts[thrown + U(1)], darts[thrown + U(2)] = item, item + U(1), item + U(2)
                if count > U(3):
                    for extra in range(3, np.int64(count)):
                        darts[thrown + U(extra)] = item + U(extra)
                thrown += count
            for position in range(np.int64(thrown)):
                dart = mix(darts[position])
                hit = (dart >> U(32)) * U(size) >> U(32)
                slots[row, hit] = _lesser(slots[row, hit], np.uint32(dart & U(_AFTER_DARTS - 1)))
        misses = U(0)
        for slot in range(size):
            missed[misses], missed_factors[misses] = slot, factors[slot]
            misses += U(slots[row, slot] == EMPTY_SLOT)
        if not misses:
            continue
        lanes = (np.int64(misses) + LANES - 1) // LANES * LANES
        # Eight items a pass keep the multipliers busy. The last pass repeats an item, which changes no minimum.
        for at in range(first, last + 1, 8):
            a, b = _point(items, at, last, seed), _point(items, at + 1, last, seed)
            c, d = _point(items, at + 2, last, seed), _point(items, at + 3, last, seed)
            e, f = _point(items, at + 4, last, seed), _point(items, at + 5, last, seed)
            g, h = _point(items, at + 6, last, seed), _point(items, at + 7, last, seed)
            for lane in range(lanes):
                factor = missed_factors[lane]
                least = _lesser(_least_product(factor, a, b, c, d), _least_product(factor, e, f, g, h))
                products[lane] = _lesser(products[lane], least)
        for lane in range(np.int64(misses)):
            slots[row, missed[lane]] = products[lane] >> 1 | _AFTER_DARTS


@kernel
def band_keys(slots: np.ndarray, rows_per_band: int, keys: np.ndarray) -> None:
    """Hash each run of `rows_per_band` slots to one well-mixed key, in a different way for every band."""
    for row in range(len(keys)):
        slot = U(0)
        for band in range(keys.shape[1]):
            key = U(band + 1) * GOLDEN
            for _ in range(rows_per_band):
                key = (key + U(slots[row, slot])) * GOLDEN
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


@kernel
def sketch_slots(slots: np.ndarray, sketch: np.ndarray) -> None:
    """Take one hashed bit of each of the first slots."""
    for row in range(len(slots)):
        for word in range(sketch.shape[1]):
            bits = U(0)
            for slot in range(64 * word, 64 * word + 64):
                bits = bits << U(1) | U(slots[row, U(slot)]) * GOLDEN >> U(63)
            sketch[row, word] = bits


@kernel
def superminhash_slots(items: np.ndarray, offsets: np.ndarray, seed: np.uint64, slots: np.ndarray) -> None:
    """SuperMinHash (Ertl, arXiv 1706.05698): an item offers step + a fraction to each slot of its own shuffle.

    The paper stops each shuffle by a running histogram. Here all items go to one depth, deeper if a slot is
    still empty, which gives the same minima: a later step never beats an earlier one. `slots` is float32.
    """
    size = slots.shape[1]
    least, order, swapped = np.empty(size, U), np.empty(size, np.uint32), np.empty(size, np.uint32)
    for slot in range(size):
        order[slot] = slot
    # This many offers leave a slot empty one time in seven or so.
    enough = int(size * (np.log(size) + 2))
    for row in range(len(offsets) - 1):
        depth = min(size, enough // max(1, offsets[row + 1] - offsets[row]) + 1)
        for slot in range(size):
            least[slot] = ~U(0)
        while True:
            for position in range(offsets[row], offsets[row + 1]):
                state = reseed(items[U(position)], seed)
                for step in range(depth):
                    draw = mix(state + U(step) * GOLDEN)
                    other = U(step) + ((draw >> U(32)) * U(size - step) >> U(32))
                    chosen = order[other]
                    order[other], swapped[step] = order[step], other
                    offer = U(step) << U(32) | draw & U(EMPTY_SLOT)
                    least[chosen] = offer if offer < least[chosen] else least[chosen]
                for step in range(depth):
                    order[swapped[step]] = swapped[step]
            unfilled = 0
            for slot in range(size):
                slots[row, slot] = least[slot]
                unfilled += least[slot] == ~U(0)
            if not unfilled or depth == size:
                break
            depth = min(size, 2 * depth)
