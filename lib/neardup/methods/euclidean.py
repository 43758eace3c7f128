"""p-stable projections (Datar, Immorlica, Indyk and Mirrokni, SoCG 2004): a hash is a cell on a random line.

Unlike theirs, cells are numbered modulo 16. That lets coordinates be reduced too, so projections stay exact however
far from the origin a vector lies.
"""

import math

import numpy as np

from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.projections import Projected, round_to_steps
from neardup.kernels.search.measures import EUCLIDEAN, Measure
from neardup.methods.banding import Banding
from neardup.methods.base import Method, Signatures
from neardup.methods.codes.projecting import CELL, SKETCH_BITS, Projecting, same_cell
from neardup.methods.codes.sampling import BandSettings, as_matrix, band_keys, for_every_row
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

SYMBOL_BITS = 4
# Coordinates are counted in this many steps to the greatest distance.
STEPS, DIRECTION_SCALE = 1 << 16, 1 << 8
CELL_STEPS = CELL * STEPS * DIRECTION_SCALE
# 2^30, and a direction's numbers add up to under 2^22 in magnitude, so no partial sum of a projection passes 2^52.
PERIOD = CELL_STEPS << SYMBOL_BITS
# Rounding lengthens a distance by at most sqrt(MOST_NUMBERS) / STEPS of the greatest. The margin is no round
# number, so that round coordinates are never multiples of the period.
MARGIN = 1 + math.pi / 1000
SMALLEST_STEP = 1e-300


class StableProjections(Projecting):
    symbol_bits, direction_scale, radius = SYMBOL_BITS, DIRECTION_SCALE, STEPS

    def __init__(self, settings: BandSettings, distance: float) -> None:
        self.measure = Measure(EUCLIDEAN, distance)
        self.step = max(distance / STEPS, SMALLEST_STEP) * MARGIN
        super().__init__(settings, 1 - same_cell(1 / CELL))

    def collision(self, score: float) -> float:
        """Bound the chance from below, closely up to some 15 times the greatest distance."""
        cells = score / STEPS / CELL / self.step * MARGIN
        return max(same_cell(min(cells, 1e3)), 1 / (1 << SYMBOL_BITS))

    def whole(self, vectors: np.ndarray) -> np.ndarray:
        whole = np.empty_like(vectors)
        round_to_steps(vectors, self.step, float(PERIOD), whole)
        return whole

    def hashes(self, projected: Projected) -> tuple[np.ndarray, np.ndarray]:
        pool = self.cells(projected, CELL_STEPS, self.pool, SYMBOL_BITS)
        return pool, self.cells(projected, CELL_STEPS, SKETCH_BITS, 1)


class EqualVectors(StableProjections):
    """The method for a distance of 0, where a cell has no width: the one band is the vector itself."""

    def __init__(self, settings: BandSettings) -> None:
        super().__init__(settings._replace(banding=Banding(1, 1)), 0.0)
        self.sketch_words, self.sketch_tests, self.sketch_miss = 0, (), 0.0

    def for_width(self, width: int) -> Method:
        fitted = super().for_width(width)
        fitted.coder = None
        return fitted

    def sign(self, words: Ragged) -> Signatures:
        keys = band_keys(as_matrix(words, self.width), ~np.zeros((1, self.width), np.uint64))
        return Signatures(for_every_row(keys, words), np.empty((words.rows, 0), np.uint64))

    def chance(self, score: float) -> float:
        return float(score == 0)


def build(settings: Comparison, shape: Shape) -> Method:
    bands = BandSettings.of(settings)
    return StableProjections(bands, float(settings.max_distance)) if settings.max_distance else EqualVectors(bands)
