"""128-bit digests, by which rows with equal features are collapsed."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.ragged import Ragged, row_of


@kernel
def digests(features: Ragged, is_set: bool) -> tuple[np.ndarray, np.ndarray]:
    """Hash each row to two words. Both are sums, so the order of a set does not count; a vector's is mixed in."""
    rows = len(features.offsets) - 1
    rest, digest = np.empty(rows, np.uint64), np.empty(rows, np.uint64)
    for row in range(rows):
        words = row_of(features, row)
        plain = mixed = np.uint64(0)
        if is_set:
            for position in range(len(words)):
                plain += words[position]
                mixed += mix(words[position])
        else:
            for position in range(len(words)):
                word = mix(words[position] + mix(np.uint64(position + 1)))
                plain += word
                mixed += mix(word)
        rest[row], digest[row] = plain, mixed
    return digest, rest


@kernel
def mix_in_scope(keys: np.ndarray, scope: np.ndarray) -> None:
    """Change each row's keys by its scope, in place, so that rows of different scopes share none."""
    for row in range(len(keys)):
        if scope[row]:
            for band in range(keys.shape[1]):
                keys[row, band] = mix(keys[row, band] ^ mix(scope[row]))
