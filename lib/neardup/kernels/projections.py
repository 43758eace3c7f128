"""Vectors as whole numbers, and their projections as packed symbols.

Products and sums of whole numbers below 2^53 are exact in float64, so BLAS gives the same projections in whatever
order it adds. Everything else here is a fixed sequence of correctly rounded operations.
"""

import math

import numpy as np

from neardup.kernels.jit import kernel


@kernel
def level(vectors: np.ndarray) -> None:
    """Scale each vector in place by a power of two, to a largest number near 1: its norm then cannot overflow."""
    for row in range(len(vectors)):
        largest = 0.0
        for position in range(vectors.shape[1]):
            largest = max(largest, abs(vectors[row, position]))
        # In two steps, since the whole factor may itself be out of range.
        exponent = -math.frexp(largest)[1]
        first, second = math.ldexp(1.0, exponent // 2), math.ldexp(1.0, exponent - exponent // 2)
        for position in range(vectors.shape[1]):
            vectors[row, position] = vectors[row, position] * first * second + 0.0


@kernel
def round_to_length(vectors: np.ndarray, length: float, whole: np.ndarray) -> None:
    for row in range(len(vectors)):
        square = 0.0
        for position in range(vectors.shape[1]):
            square += vectors[row, position] * vectors[row, position]
        factor = length / math.sqrt(square)
        for position in range(vectors.shape[1]):
            whole[row, position] = np.rint(vectors[row, position] * factor)


@kernel
def round_to_steps(vectors: np.ndarray, step: float, period: float, whole: np.ndarray) -> None:
    """Count each number in steps, modulo `period` steps, a power of two. `fmod` is exact at any magnitude."""
    span = step * period
    for row in range(len(vectors)):
        for position in range(vectors.shape[1]):
            number = vectors[row, position]
            whole[row, position] = np.rint((number if abs(number) < span else np.fmod(number, span)) / step)


@kernel
def pack_cells(projections: np.ndarray, cell: float, shifts: np.ndarray, bits: int, packed: np.ndarray) -> None:
    """Fill `packed` with the low `bits` bits of the number of the cell that each projection falls into."""
    a_word, ones, scale = 64 // bits, (1 << bits) - 1, 1 / cell
    for row in range(len(packed)):
        for word in range(packed.shape[1]):
            symbols = 0
            for place in range(a_word):
                line = word * a_word + place
                symbols |= (math.floor(projections[row, line] * scale + shifts[line]) & ones) << (place * bits)
            packed[row, word] = symbols
