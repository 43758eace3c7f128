"""SimHash fingerprints (Charikar 2002), and keys from some of their bits."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.hashing.minhash import GOLDEN

_LOW_BIT_OF_EACH_BYTE = U(0x0101010101010101)


@kernel
def fingerprints(items: np.ndarray, offsets: np.ndarray, prints: np.ndarray) -> None:
    """Set each bit of a row's fingerprint to the majority of that bit over its items."""
    ones = np.empty(64, np.int64)
    for row in range(len(prints)):
        first, end = offsets[row], offsets[row + 1]
        for bit in range(64):
            ones[bit] = 0
        # One word holds eight counters of a byte each, so they are emptied every 255 items.
        for start in range(first, end, 255):
            for shift in range(8):
                counters = U(0)
                for position in range(start, min(start + 255, end)):
                    counters += items[U(position)] >> U(shift) & _LOW_BIT_OF_EACH_BYTE
                for byte in range(8):
                    ones[8 * byte + shift] += np.int64(counters >> U(8 * byte) & U(0xFF))
        majority = tied = U(0)
        for bit in range(64):
            majority |= U(2 * ones[bit] > end - first) << U(bit)
            tied |= U(2 * ones[bit] == end - first) << U(bit)
        # Ties that all fell one way would draw short texts together. Similar sets tend to share their least item.
        least = ~U(0)
        for position in range(first, end):
            least = items[U(position)] if items[U(position)] < least else least
        prints[row] = majority | tied & mix(least)


@kernel
def masked_keys(prints: np.ndarray, masks: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(prints)):
        for band in range(len(masks)):
            keys[row, band] = mix((prints[row] & masks[band]) + mix(U(band + 1) * GOLDEN))
