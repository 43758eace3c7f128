"""What cosine and euclidean share: reading vectors, Gaussian projections, and the arithmetic of their recall."""

import math
from abc import abstractmethod
from copy import copy
from functools import lru_cache
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.projections import Projected, fill_cells, quantise
from neardup.kernels.hashing.sampling import DIRECTIONS, SHIFTS, fill_random
from neardup.methods.banding import Banding, binomial_limit
from neardup.methods.base import Features, Method, SketchTest
from neardup.methods.codes.coder import Coder, Encoded
from neardup.methods.codes.sampling import (
    SKETCH_WORDS,
    BandSettings,
    Differences,
    as_matrix,
    as_ragged,
    band_masks,
    require_width,
)

# The bounds that keep projections exact assume no more numbers than this.
MOST_NUMBERS = 1 << 14
POOL = 1024
MOST_BANDS = 128
SKETCH_BITS = 64 * SKETCH_WORDS
SKETCH_SHARE_OF_MISSES = 0.25
QUANTILE_BITS = 14
ROWS_AT_ONCE = 256
# The width of a cell, in greatest distances. Near 4, bands and sketches both separate best.
CELL = 4
# Numbers of vectors at the threshold differ by 20 to 40 steps once quantised. So rounding loosens it by 5% at most,
# and few differences wrap around.
LEAST_QUANTISED_STEPS = 20
# Where float32 would leave a larger share of the symbols in doubt, float64 is quicker.
MOST_DOUBTFUL = 0.02


class Projecting(Coder):
    """A vector has `pool` hashes of `symbol_bits` bits each. Bands sample them, and 512 bits form the sketch."""

    symbol_bits: int
    # The deviation of a direction's numbers, which are whole.
    direction_scale: int
    # Linked vectors are no farther apart than this, once they are `whole`.
    radius: float
    sketch_words = SKETCH_WORDS
    width = 1

    def __init__(self, settings: BandSettings, sketch_bit_differs: float) -> None:
        self.seed = settings.seed
        limit, self.sketch_miss = binomial_limit(
            SKETCH_BITS, sketch_bit_differs, SKETCH_SHARE_OF_MISSES * settings.miss
        )
        self.sketch_tests = (SketchTest(0, SKETCH_WORDS, float(limit)),)
        self.pool = max(POOL, 64 * math.ceil(settings.banding.rows_per_band / 64)) if settings.banding else POOL
        at_limit = Differences.binomial(self.pool, 1 - self.collision(self.measure.threshold))
        self.bands, self.rows_per_band = settings.banding or at_limit.widest_banding(
            settings.miss - self.sketch_miss, MOST_BANDS, self.pool // 8
        )

    @abstractmethod
    def collision(self, score: float) -> float:
        """The chance that one hash agrees for a pair with this score."""

    @abstractmethod
    def whole(self, vectors: np.ndarray) -> np.ndarray:
        """Round the vectors to whole numbers, of 30 bits at most."""

    @abstractmethod
    def hashes(self, projected: Projected) -> tuple[np.ndarray, np.ndarray]:
        """Compute each vector's pool of hashes and its sketch, both packed into words."""

    def for_width(self, width: int) -> Method:
        if width > MOST_NUMBERS:
            raise InputError(
                f"a vector has {width:,} numbers, and the limit is {MOST_NUMBERS:,}. Reduce its dimension first."
            )
        fitted = copy(self)
        fitted.width, fitted.quantised_words, fitted.coder = width, math.ceil(width / 8), fitted
        # Dropping the low bits changes each difference by less than one step.
        fitted.most_squares = math.ceil((self.radius / 2**fitted.quantising_shift + math.sqrt(width)) ** 2)
        return fitted

    @property
    def quantising_shift(self) -> int:
        return max(0, int(self.radius / math.sqrt(self.width) / LEAST_QUANTISED_STEPS).bit_length() - 1)

    @property
    def masks(self) -> np.ndarray:
        return band_masks(self.seed, self.pool, self.symbol_bits, Banding(self.bands, self.rows_per_band))

    def features(self, values: pa.Array) -> Features:
        return Features(as_ragged(*self.vectors_in(values)), np.zeros(len(values), np.uint64))

    def vectors_in(self, values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Read a float64 vector from each value that is neither null nor empty, and tell which values those are."""
        if values.null_count == len(values):
            return np.empty((0, self.width)), np.zeros(len(values), bool)
        lists = values.cast(pa.large_list(values.type.value_type))
        sizes = lists.value_lengths().fill_null(0).to_numpy()
        require_width(sizes, self.width, "numbers")
        numbers = lists.flatten().to_numpy(zero_copy_only=False).astype(np.float64)
        if not np.isfinite(numbers).all():
            raise InputError(
                "a vector holds NaN, infinity or a null, so it cannot be measured. "
                "Repair such rows, set the whole vector to null, or leave them out with --where."
            )
        # Adding zero turns -0.0 into 0.0, so that equal vectors have equal bits.
        numbers += 0.0
        return numbers.reshape(-1, self.width), sizes > 0

    def encode(self, words: Ragged) -> Encoded:
        vectors, widths = as_matrix(words, self.width).view(np.float64), (self.masks.shape[1], self.quantised_words)
        sketch, pool, quantised = (np.zeros((len(vectors), count), np.uint64) for count in (SKETCH_WORDS, *widths))
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            piece = slice(start, start + ROWS_AT_ONCE)
            whole = self.whole(vectors[piece])
            pool[piece], sketch[piece] = self.hashes(self.project(whole))
            quantise(whole, self.quantising_shift, quantised[piece].view(np.int8))
        return Encoded(sketch, pool, quantised)

    def project(self, whole: np.ndarray) -> Projected:
        """Project onto `pool` directions, drawn from a normal distribution.

        The error bound holds for any order of adding (Higham, "Accuracy and Stability of Numerical Algorithms", 3.1).
        """
        drawn = self.seed, self.width, self.pool, self.direction_scale
        directions, longest = _directions(*drawn)
        errors = 1.01 * (self.width + 2) * 2.0**-24 * longest * np.sqrt(np.einsum("ij,ij->i", whole, whole))
        if 2 * errors.mean() > MOST_DOUBTFUL * CELL * self.radius * self.direction_scale:
            return Projected(whole @ _wide_directions(*drawn).T, np.zeros(len(whole)), whole, directions)
        return Projected(whole.astype(np.float32) @ directions.T, errors, whole, directions)

    def cells(self, projected: Projected, cell: float, count: int, bits: int) -> np.ndarray:
        """Cut the first `count` axes into cells from a random start, and pack the low bits of each cell's number."""
        return packed_cells(projected, cell, _shifts(self.seed, count), bits)

    def chance(self, score: float) -> float:
        return 1 - Differences.binomial(self.pool, 1 - self.collision(score)).miss(self.bands, self.rows_per_band)

    @property
    def expected_recall(self) -> float:
        """A lower bound: bands and sketch use the same projections, so they tend to miss the same pairs."""
        return max(0.0, self.chance(self.measure.threshold) - self.sketch_miss)


def packed_cells(projected: Projected, cell: float, shifts: np.ndarray, bits: int) -> np.ndarray:
    """Pack 1 or 4 bits of each cell's number into words, the first in the lowest bits."""
    cells = np.empty((len(projected.whole), len(shifts)), np.uint8)
    fill_cells(projected, float(cell), shifts, cells)
    if bits == 1:
        return np.packbits(cells & 1, axis=1, bitorder="little").view("<u8")
    pairs = cells.view("<u2") & 0x0F0F
    return (pairs | pairs >> 4).astype(np.uint8).view("<u8")


def same_cell(distance: float) -> float:
    """The chance that points this many cell widths apart are projected into one cell (Datar et al., SoCG 2004)."""
    if distance < 1e-100:
        return 1.0
    ratio = 1 / distance
    return math.erf(ratio / math.sqrt(2)) + math.sqrt(2 / math.pi) * distance * math.expm1(-(ratio**2) / 2)


def normal_quantiles() -> np.ndarray:
    count, quantile = 1 << QUANTILE_BITS, NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / count) for rank in range(count)])


@lru_cache(maxsize=2)
def _directions(seed: int, width: int, count: int, scale: int) -> tuple[np.ndarray, float]:
    """Draw the directions, a row each, and give their greatest length.

    No scaled quantile is near a half, so rounding hides how one maths library differs from another.
    """
    words = np.empty(width * count, np.uint64)
    fill_random(seed, DIRECTIONS, words)
    words >>= np.uint64(64 - QUANTILE_BITS)
    columns = np.rint(normal_quantiles() * scale)[words.view(np.int64)].reshape(width, count)
    return columns.T.astype(np.float32, order="C"), float(np.linalg.norm(columns, axis=0).max())


@lru_cache(maxsize=2)
def _wide_directions(seed: int, width: int, count: int, scale: int) -> np.ndarray:
    return _directions(seed, width, count, scale)[0].astype(np.float64)


@lru_cache(maxsize=8)
def _shifts(seed: int, count: int) -> np.ndarray:
    """Draw each axis's shift as a share of a cell, with so few bits that adding one to a projection is exact."""
    words = np.empty(count, np.uint64)
    fill_random(seed, SHIFTS, words)
    return (words >> np.uint64(64 - 24)) / float(1 << 24)
