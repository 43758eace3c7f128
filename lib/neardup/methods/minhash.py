"""MinHash (Broder 1997): sets agree on a slot with a chance equal to their Jaccard similarity."""

import hashlib
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from neardup.kernels.measures import JACCARD, Rule
from neardup.kernels.minhash import SKETCH_BINS, band_keys, minhash_slots, sketch_sets
from neardup.kernels.ragged import Ragged
from neardup.methods import Shape
from neardup.methods.banding import Banding, binomial_limit, choose_banding, miss_budget
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.shingling import Shingler

if TYPE_CHECKING:
    from neardup.settings.likeness import Likeness

SKETCH_SHARE_OF_MISSES = 0.1
# Rounding must not rule out a pair exactly at the threshold.
FLOAT_SLACK = 1e-9
SLOTS_IN_CACHE = 1 << 16


def random_words(seed: int, purpose: str, count: int) -> np.ndarray:
    """Stored band keys depend on these, so they come from a standard hash and not from numpy's generators."""
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(8 * count), "<u8").copy()


class MinHash(Method):
    sketch_words = 8

    def __init__(self, settings: "Likeness", shape: Shape) -> None:
        threshold = settings.threshold
        self.shingler = Shingler.of(settings, shape)
        self.rule = Rule(JACCARD, threshold)
        self.least_size_ratio = threshold
        # A bin's least item is outside the intersection with chance 1 - J, and its bit then differs half the time.
        allowed_miss = SKETCH_SHARE_OF_MISSES * miss_budget(settings.recall)
        differing_bins, self.sketch_miss = binomial_limit(SKETCH_BINS, (1 - threshold) / 2, allowed_miss)
        self.sketch_tests = (
            # Exact: only an item outside the intersection can flip a parity.
            SketchTest(0, 4, 0.0, (1 - threshold) / (1 + threshold) + FLOAT_SLACK),
            SketchTest(4, 8, float(differing_bins)),
        )
        # Unrelated texts share far more runs of characters than runs of words.
        unrelated = 0.05 if settings.unit == "word" else 0.1
        self.bands, self.rows_per_band = choose_banding(
            settings, threshold, unrelated=unrelated, spent=self.sketch_miss
        )
        self.hashes = self.bands * self.rows_per_band
        self.slot_seed, self.sketch_seed = random_words(settings.seed, "seeds", 2)
        self.factors = odd_factors(settings.seed, self.hashes)

    def features(self, values: pa.Array) -> Features:
        return self.shingler.features(values)

    def slots(self, words: Ragged) -> np.ndarray:
        """uint32, rows x hashes. The slots of a union are the minima of its parts' slots."""
        slots = np.empty((words.rows, self.hashes), np.uint32)
        minhash_slots(*words, self.slot_seed, self.factors, slots)
        return slots

    def sign(self, words: Ragged) -> Signatures:
        keys = np.empty((words.rows, self.bands), np.uint64)
        sketch = np.empty((words.rows, self.sketch_words), np.uint64)
        step = max(1, SLOTS_IN_CACHE // self.hashes)
        for first in range(0, words.rows, step):
            some = words.between(first, first + step)
            band_keys(self.slots(some), self.rows_per_band, keys[first : first + step])
            sketch_sets(*some, self.sketch_seed, sketch[first : first + step])
        return Signatures(keys, sketch)

    def chance(self, score: float) -> float:
        return Banding(self.bands, self.rows_per_band).chance(score)

    @property
    def expected_recall(self) -> float:
        return self.chance(self.rule.limit) * (1 - self.sketch_miss)


def odd_factors(seed: int, hashes: int) -> np.ndarray:
    """Multiplying by an odd number permutes the 32-bit integers."""
    return random_words(seed, "factors", hashes).astype(np.uint32) | np.uint32(1)


def build(settings: "Likeness", shape: Shape) -> Method:
    return MinHash(settings, shape)
