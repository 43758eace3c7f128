"""What cosine and euclidean share: reading vectors, Gaussian projections, and the arithmetic of their recall."""

import math
from abc import abstractmethod
from copy import copy
from functools import lru_cache
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.projections import pack_cells
from neardup.kernels.ragged import Ragged
from neardup.kernels.sampling import DIRECTIONS, SHIFTS, fill_random
from neardup.methods.banding import Banding, binomial_limit
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.sampling import (
    SKETCH_WORDS,
    BandSettings,
    Differences,
    as_matrix,
    as_ragged,
    band_keys,
    band_masks,
    for_every_row,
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


class Projecting(Method):
    """A vector has `pool` hashes of `symbol_bits` bits each. Bands sample them, and 512 bits form the sketch."""

    symbol_bits: int
    sketch_words = SKETCH_WORDS
    width = 1

    def __init__(self, settings: BandSettings, sketch_bit_differs: float) -> None:
        self.seed = settings.seed
        limit, self.sketch_miss = binomial_limit(
            SKETCH_BITS, sketch_bit_differs, SKETCH_SHARE_OF_MISSES * settings.miss
        )
        self.sketch_tests = (SketchTest(0, SKETCH_WORDS, float(limit)),)
        self.pool = max(POOL, 64 * math.ceil(settings.banding.rows_per_band / 64)) if settings.banding else POOL
        at_limit = Differences.binomial(self.pool, 1 - self.collision(self.rule.limit))
        self.bands, self.rows_per_band = settings.banding or at_limit.widest_banding(
            settings.miss - self.sketch_miss, MOST_BANDS, self.pool // 8
        )

    @abstractmethod
    def collision(self, score: float) -> float:
        """The chance that one hash agrees for a pair with this score."""

    @abstractmethod
    def hashes(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vector's pool of hashes and its sketch, both packed into words."""

    def for_width(self, width: int) -> Method:
        if width > MOST_NUMBERS:
            raise InputError(
                f"a vector has {width:,} numbers, and the limit is {MOST_NUMBERS:,}. Reduce its dimension first."
            )
        fitted = copy(self)
        fitted.width = width
        return fitted

    def features(self, values: pa.Array) -> Features:
        return Features(as_ragged(*self.vectors_in(values)), np.zeros(len(values), np.uint64))

    def vectors_in(self, values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """A float64 vector for each value that is neither null nor empty, and which values those are."""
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

    def sign(self, words: Ragged) -> Signatures:
        vectors = as_matrix(words, self.width).view(np.float64)
        masks = band_masks(self.seed, self.pool, self.symbol_bits, Banding(self.bands, self.rows_per_band))
        keys, sketch = (np.empty((len(vectors), count), np.uint64) for count in (self.bands, SKETCH_WORDS))
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            pool, sketch[part] = self.hashes(vectors[part])
            keys[part] = band_keys(pool, masks)
        return Signatures(for_every_row(keys, words), for_every_row(sketch, words))

    def project(self, whole: np.ndarray, scale: int) -> np.ndarray:
        """Onto `pool` directions of whole numbers, drawn from a normal distribution with deviation `scale`."""
        return whole @ _directions(self.seed, self.width, self.pool, scale)

    def cells(self, projections: np.ndarray, cell: float, count: int, bits: int) -> np.ndarray:
        """Cut the first `count` axes into cells from a random start, and pack the low bits of each cell's number."""
        packed = np.empty((len(projections), count * bits // 64), np.uint64)
        pack_cells(projections, float(cell), _shifts(self.seed, count), bits, packed)
        return packed

    def chance(self, score: float) -> float:
        return 1 - Differences.binomial(self.pool, 1 - self.collision(score)).miss(self.bands, self.rows_per_band)

    @property
    def expected_recall(self) -> float:
        """A lower bound: bands and sketch use the same projections, so they tend to miss the same pairs."""
        return max(0.0, self.chance(self.rule.limit) - self.sketch_miss)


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
def _directions(seed: int, width: int, count: int, scale: int) -> np.ndarray:
    """No scaled quantile is near a half, so rounding hides how one maths library differs from another."""
    words = np.empty(width * count, np.uint64)
    fill_random(seed, DIRECTIONS, words)
    words >>= np.uint64(64 - QUANTILE_BITS)
    return np.rint(normal_quantiles() * scale)[words.view(np.int64)].reshape(width, count)


@lru_cache(maxsize=8)
def _shifts(seed: int, count: int) -> np.ndarray:
    """Shares of a cell, with so few bits that adding one to a projection is exact."""
    words = np.empty(count, np.uint64)
    fill_random(seed, SHIFTS, words)
    return (words >> np.uint64(64 - 24)) / float(1 << 24)
