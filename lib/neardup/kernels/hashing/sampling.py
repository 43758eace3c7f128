"""Band keys from a sample of a row's packed symbols, and the random numbers that choose the sample."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel

# One seed gives an unrelated stream of random words for each use.
MASKS, DIRECTIONS, SHIFTS = range(3)


@inlined
def _random_word(seed: int, stream: int, position: int) -> np.uint64:
    """Draw a word with SplitMix64. Unlike numpy's generators, that cannot change under keys that are stored."""
    golden = np.uint64(0x9E3779B97F4A7C15)
    start = mix(mix(np.uint64(seed) + golden) + np.uint64(stream))
    return mix(start + golden * np.uint64(position + 1))


@kernel
def fill_random(seed: int, stream: int, words: np.ndarray) -> None:
    for position in range(len(words)):
        words[position] = _random_word(seed, stream, position)


@kernel
def fill_masks(seed: int, symbols: int, symbol_bits: int, sampled: int, masks: np.ndarray) -> None:
    """Set, in each row of zeros, the bits of `sampled` different symbols among the first `symbols`."""
    ones, draws = np.uint64((1 << symbol_bits) - 1), 0
    for band in range(len(masks)):
        chosen = 0
        while chosen < sampled:
            bit = np.int64(_random_word(seed, MASKS, draws) % np.uint64(symbols)) * symbol_bits
            draws += 1
            symbol = ones << np.uint64(bit & 63)
            if not masks[band, bit >> 6] & symbol:
                masks[band, bit >> 6] |= symbol
                chosen += 1


@kernel
def fill_keys(rows: np.ndarray, masks: np.ndarray, keys: np.ndarray) -> None:
    """Hash each band's number, and the bits of a row that its mask selects, to the row's key in that band."""
    for row in range(len(rows)):
        keys[row] = 0
        for word in range(rows.shape[1]):
            bits = rows[row, word]
            # Bands are innermost because their hashes do not wait for each other.
            for band in range(len(masks)):
                before = keys[row, band] if word else mix(np.uint64(band + 1))
                keys[row, band] = mix(before ^ (bits & masks[band, word]))
