"""Dealing records into blocks."""

import numpy as np

from neardup.kernels.bits import mix
from neardup.kernels.jit import kernel
from neardup.kernels.memory import U
from neardup.kernels.ragged import Ragged


@kernel
def deal(records: Ragged, parts: np.ndarray, part_count: int) -> Ragged:
    """The words of each part's records, in their order."""
    starts = np.zeros(part_count + 1, np.int64)
    for record in range(len(parts)):
        starts[parts[record] + 1] += records.offsets[record + 1] - records.offsets[record]
    starts = np.cumsum(starts)
    words, free = np.empty(starts[-1], U), starts[:-1].copy()
    for record in range(len(parts)):
        first, size = U(records.offsets[record]), records.offsets[record + 1] - records.offsets[record]
        at = U(free[parts[record]])
        for word in range(size):
            words[at + U(word)] = records.values[first + U(word)]
        free[parts[record]] += size
    return Ragged(words, starts)


@kernel
def checksums(blocks: Ragged) -> np.ndarray:
    sums = np.empty(len(blocks.offsets) - 1, U)
    for block in range(len(sums)):
        total = U(0)
        for position in range(blocks.offsets[block], blocks.offsets[block + 1]):
            total = (total << U(5) | total >> U(59)) + mix(blocks.values[U(position)])
        sums[block] = mix(total)
    return sums
