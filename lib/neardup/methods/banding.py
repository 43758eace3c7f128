"""Bands and rows from a recall target, for any family whose hashes collide independently.

If one hash agrees with chance p, a pair shares one of b bands of r hashes with chance 1 - (1 - p^r)^b.
At p = 0.8, 18 bands of 6 give 0.9958.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from neardup.errors import InputError
from neardup.settings.comparison import Comparison

# Past this, more bands cost more in shuffle than they save in candidates.
MANY_BANDS = 150
MOST_BANDS = 8192
TOLERATED_UNRELATED = 0.01
SKETCH_SHARE_OF_MISSES = 0.1


class Banding(NamedTuple):
    bands: int
    rows_per_band: int

    def chance(self, collision: float) -> float:
        """The chance of sharing a band, for a pair on which one hash agrees with chance `collision`."""
        return 1 - (1 - collision**self.rows_per_band) ** self.bands


def miss_budget(recall: float) -> float:
    """Allow half the misses that `recall` does. Rows with one template are missed together under an unlucky seed."""
    return (1 - recall) / 2


def bands_needed(collision: float, rows_per_band: int, miss: float) -> float:
    """Count the fewest bands that miss a pair with chance `miss` at most. It is infinite where none would do."""
    in_one_band = collision**rows_per_band
    if in_one_band >= 1:
        return 1
    return math.ceil(math.log(miss) / math.log1p(-in_one_band)) if in_one_band > 1e-300 else math.inf


def choose_banding(
    settings: Comparison, collision: float, *, hashes: int = 128, unrelated: float = 0.0, spent: float = 0.0
) -> Banding:
    """Take the user's own banding, or else the most selective one that meets the recall with about `hashes` hashes.

    `collision` and `unrelated` are the chances that one hash agrees for a pair at the threshold and for unrelated rows.
    More hashes are used where those would often share a band. `spent` is the miss rate of other filters.
    """
    if settings.bands and settings.rows_per_band:
        return Banding(settings.bands, settings.rows_per_band)
    miss = miss_budget(settings.recall) - spent
    bands, rows = bands_needed(collision, 1, miss), 1
    if bands > MOST_BANDS:
        raise InputError(f"this --recall would take over {MOST_BANDS} bands: ask for closer pairs or a lower --recall.")
    while True:
        chosen, more_bands = Banding(int(bands), rows), bands_needed(collision, rows + 1, miss)
        admits_unrelated = unrelated < collision and chosen.chance(unrelated) > TOLERATED_UNRELATED
        if more_bands * (rows + 1) > hashes and not (admits_unrelated and more_bands <= MANY_BANDS):
            return chosen
        bands, rows = more_bands, rows + 1


def unrelated_similarity(settings: Comparison) -> float:
    """Guess how similar unrelated texts are. They share far more runs of characters than runs of words."""
    return 0.05 if settings.unit == "word" else 0.1


def one_bit_limit(bits: int, jaccard: float, recall: float, sketches: int = 1) -> tuple[int, float]:
    """Find the most bits in which a pair's one-bit MinHash sketches may differ, and the chance that one has more."""
    allowed_miss = SKETCH_SHARE_OF_MISSES * miss_budget(recall) / sketches
    # A least item is outside the intersection with chance 1 - J, and its bit then differs half the time.
    differing, miss = binomial_limit(bits, (1 - jaccard) / 2, allowed_miss)
    return differing, sketches * miss


@lru_cache
def binomial_limit(trials: int, chance: float, miss: float) -> tuple[int, float]:
    """Find the least count that a binomial exceeds with probability `miss` at most, and that probability."""
    tail = 0.0
    for count in range(trials, 0, -1):
        exactly = math.comb(trials, count) * chance**count * (1 - chance) ** (trials - count)
        if tail + exactly > miss:
            return count, tail
        tail += exactly
    return 0, tail
