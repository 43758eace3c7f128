"""Bands that each sample, without replacement, from one pool of symbols: a value's bits, or a vector's hashes.

If two rows differ in k of m symbols, a band of r agrees with chance C(m - k, r) / C(m, r), and bands are independent.
A vector's k is binomial. The pool lets 128 bands of 28 hashes cost 1,024 projections, not 3,584.
"""

import math
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.sampling import fill_keys, fill_masks
from neardup.methods.banding import Banding, miss_budget
from neardup.settings.comparison import Comparison

SKETCH_WORDS = 8


class BandSettings(NamedTuple):
    """The settings that shape the bands, as plain data."""

    seed: int
    miss: float
    banding: Banding | None

    @classmethod
    def of(cls, settings: Comparison) -> "BandSettings":
        banding = Banding(settings.bands, settings.rows_per_band) if settings.bands and settings.rows_per_band else None
        return cls(settings.seed, miss_budget(settings.recall), banding)


class Differences(NamedTuple):
    """In how many symbols of the pool a pair may differ, and the chance of each count."""

    pool: int
    counts: np.ndarray
    chances: np.ndarray

    @classmethod
    def exactly(cls, pool: int, count: int) -> "Differences":
        return cls(pool, np.array([min(count, pool)]), np.ones(1))

    @classmethod
    def binomial(cls, pool: int, chance: float) -> "Differences":
        if not 0 < chance < 1:
            return cls.exactly(pool, pool if chance >= 1 else 0)
        counts = np.arange(pool + 1)
        ways = np.append(0, np.cumsum(np.log((pool - counts[:-1]) / counts[1:])))
        return cls(pool, counts, np.exp(ways + counts * math.log(chance) + (pool - counts) * math.log1p(-chance)))

    def miss(self, bands: int, rows_per_band: int) -> float:
        """The chance that the pair shares no band."""
        left = self.pool - np.arange(rows_per_band)
        in_one_band = np.prod(np.maximum(left - self.counts[:, None], 0) / left, axis=1)
        return min(1.0, float(self.chances @ (1 - in_one_band) ** bands))

    def widest_banding(self, miss: float, most_bands: int, most_rows: int) -> Banding:
        """Choose the widest bands that meet `miss` within both limits, and the fewest of those.

        Real vectors are not centred and real bits are not balanced, so a hash tells non-matches apart far less often
        than theory has it, and a crowded bucket costs much more than a band.
        """
        rows = max(1, bisect_left(range(1, most_rows + 1), True, key=lambda rows: self.miss(most_bands, rows) > miss))
        bands = 1 + bisect_left(range(1, most_bands), True, key=lambda bands: self.miss(bands, rows) <= miss)
        return Banding(bands, rows)


@lru_cache(maxsize=8)
def band_masks(seed: int, pool: int, symbol_bits: int, banding: Banding) -> np.ndarray:
    masks = np.zeros((banding.bands, math.ceil(pool * symbol_bits / 64)), np.uint64)
    fill_masks(seed, pool, symbol_bits, banding.rows_per_band, masks)
    return masks


def band_keys(packed: np.ndarray, masks: np.ndarray) -> np.ndarray:
    keys = np.empty((len(packed), len(masks)), np.uint64)
    fill_keys(packed, masks, keys)
    return keys


def require_width(sizes: np.ndarray, width: int, unit: str) -> None:
    others = sizes[(sizes != width) & (sizes != 0)]
    if len(others):
        raise InputError(
            f"one value has {width:,} {unit} and another has {others[0]:,}. "
            "All must have the same length: repair the others, or leave them out with --where."
        )


def as_ragged(matrix: np.ndarray, present: np.ndarray) -> Ragged:
    """Give the vectors of `matrix` to the rows that are `present`. The other rows are empty."""
    return Ragged(matrix.reshape(-1).view(np.uint64), np.append(0, np.cumsum(present)) * matrix.shape[1])


def as_matrix(words: Ragged, width: int) -> np.ndarray:
    """View the rows that are not empty as a matrix."""
    return words.values[words.offsets[0] : words.offsets[-1]].reshape(-1, width)


def for_every_row(matrix: np.ndarray, words: Ragged) -> np.ndarray:
    """Put zeros where a row of `words` is empty."""
    if len(matrix) == words.rows:
        return matrix
    spread = np.zeros((words.rows, matrix.shape[1]), matrix.dtype)
    spread[words.sizes > 0] = matrix
    return spread
