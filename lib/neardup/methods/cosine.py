"""Random hyperplanes (Charikar, STOC 2002): one separates two vectors with chance angle / pi."""

import math

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.hashing.projections import Projected, rescale, round_to_length
from neardup.kernels.search.measures import COSINE, Measure
from neardup.methods.base import Method
from neardup.methods.codes.projecting import CELL, SKETCH_BITS, Projecting, packed_cells, same_cell
from neardup.methods.codes.sampling import SKETCH_WORDS, BandSettings
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

# A direction is at most 2^23 long, so no partial sum of a projection passes 2^51.
LENGTH, DIRECTION_SCALE = 1 << 28, 1 << 14
# Rounding to whole numbers widens an angle by less than this.
ROUNDING = 1e-6
# No projection reaches past one cell of this width, so the cell's number is odd just where the projection is positive.
HALF_SPACE = -(2.0**52)
# Few hyperplanes pass between close vectors, so their count says little. From this threshold up, the sketch holds
# the parity of cells sized to the threshold instead, and a fifth of its bits differ at the limit.
CELL_SKETCH_FROM = 0.85


def _angle(cosine: float) -> float:
    return min(math.pi, math.acos(max(-1.0, min(1.0, cosine))) + ROUNDING)


class Hyperplanes(Projecting):
    symbol_bits, direction_scale = 1, DIRECTION_SCALE

    def __init__(self, settings: BandSettings, threshold: float) -> None:
        self.measure = Measure(COSINE, threshold)
        # Only correctly rounded operations, since the sketch depends on every bit of this.
        chord = math.sqrt(2 - 2 * threshold) + ROUNDING
        self.radius = chord * LENGTH
        self.cell = CELL * chord * LENGTH * DIRECTION_SCALE if threshold >= CELL_SKETCH_FROM else None
        super().__init__(settings, 1 - (same_cell(1 / CELL) if self.cell else self.collision(threshold)))

    def collision(self, score: float) -> float:
        return 1 - _angle(score) / math.pi

    def vectors_in(self, values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        vectors, present = super().vectors_in(values)
        has_direction = vectors.any(axis=1)
        if not has_direction.all():
            vectors, present[np.flatnonzero(present)] = vectors[has_direction], has_direction
        rescale(vectors)
        return vectors, present

    def whole(self, vectors: np.ndarray) -> np.ndarray:
        whole = np.empty_like(vectors)
        round_to_length(vectors, float(LENGTH), whole)
        return whole

    def hashes(self, projected: Projected) -> tuple[np.ndarray, np.ndarray]:
        sides = packed_cells(projected, HALF_SPACE, np.zeros(self.pool), 1)
        return sides, self.cells(projected, self.cell, SKETCH_BITS, 1) if self.cell else sides[:, :SKETCH_WORDS]


def build(settings: Comparison, shape: Shape) -> Method:
    method = Hyperplanes(BandSettings.of(settings), float(settings.threshold))
    if method.sketch_tests[0].bits >= SKETCH_BITS / 2:
        raise InputError(
            f"hyperplanes cannot tell a cosine of {settings.threshold:g} from that of unrelated vectors, "
            "so most pairs of rows would be compared. Raise --threshold or lower --recall."
        )
    return method
