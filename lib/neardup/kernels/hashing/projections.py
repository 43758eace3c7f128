"""Vectors as whole numbers, and their projections as packed symbols.

Products and sums of whole numbers below 2^53 are exact in float64, in whatever order they are added. Projections in
float32 are twice as quick, so they settle every symbol that their error cannot change, and exact ones the rest.
Everything else here is a fixed sequence of correctly rounded operations.
"""

import math
from typing import NamedTuple

import numpy as np

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U

_MAGNITUDE = U((1 << 63) - 1)


class Projected(NamedTuple):
    projections: np.ndarray
    errors: np.ndarray  # for each vector, a bound on that of its projections
    whole: np.ndarray
    directions: np.ndarray  # a row each


@kernel
def rescale(vectors: np.ndarray) -> None:
    """Scale each vector in place by a power of two, to a largest number near 1: its norm then cannot overflow."""
    words = vectors.view(U)
    for row in range(len(vectors)):
        # Magnitudes are ordered as their bits are, and the processor compares integers many at a time.
        largest = U(0)
        for position in range(vectors.shape[1]):
            largest = max(largest, words[row, position] & _MAGNITUDE)
        # In two steps, since the whole factor may itself be out of range.
        exponent = -math.frexp(U(largest).view(np.float64))[1]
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
        is_beyond = False
        for position in range(vectors.shape[1]):
            is_beyond |= abs(vectors[row, position]) >= span
            whole[row, position] = np.rint(vectors[row, position] / step)
        for position in range(vectors.shape[1] if is_beyond else 0):
            whole[row, position] = np.rint(np.fmod(vectors[row, position], span) / step)


@kernel
def quantise(whole: np.ndarray, shift: int, quantised: np.ndarray) -> None:
    """Keep eight bits of each number, from bit `shift` up."""
    for row in range(len(whole)):
        for position in range(whole.shape[1]):
            quantised[row, position] = np.int32(whole[row, position]) >> shift


@kernel
def fill_cells(projected: Projected, cell: float, shifts: np.ndarray, cells: np.ndarray) -> None:
    """Find the cell that each exact projection falls into, and keep the low byte of its number."""
    projections, errors, whole, directions = projected
    scale, is_doubtful = 1 / cell, np.empty(cells.shape[1], np.uint8)
    doubts = is_doubtful.view(U)
    for row in range(len(cells)):
        error = errors[row]
        for axis in range(cells.shape[1]):
            least = np.floor((projections[row, axis] - error) * scale + shifts[axis])
            is_doubtful[axis] = least != np.floor((projections[row, axis] + error) * scale + shifts[axis])
            cells[row, axis] = np.int64(least)
        for word in range(len(doubts)):
            for axis in range(8 * word, 8 * word + 8 if doubts[word] else 0):
                if is_doubtful[axis]:
                    cells[row, axis] = math.floor(_exact(whole[row], directions[axis]) * scale + shifts[axis])


@inlined
def _exact(vector: np.ndarray, direction: np.ndarray) -> float:
    total = 0
    for position in range(len(vector)):
        total += np.int64(np.int32(vector[position])) * np.int32(direction[position])
    return float(total)
