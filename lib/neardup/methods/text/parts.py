"""MinHash for rows in parts, of which every one must reach the threshold.

The slots of a band come from the row's parts in turn. Rows that match have the same parts filled, and each slot agrees
with a chance of at least the threshold, so the usual banding gives the usual recall. Rows that share only one part,
however long it is, seldom share a band.
"""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.minhash import band_keys, sketch_slots
from neardup.kernels.search.measures import LEAST_JACCARD, LEAST_WEIGHTED_JACCARD, Measure
from neardup.kernels.text.parts import filled_parts, slots_in_turn
from neardup.methods.banding import Banding, choose_banding, one_bit_limit, unrelated_similarity
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.text.weights import Weights
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

if TYPE_CHECKING:
    from neardup.methods.minhash import MinHash

# Any further parts are signed together with the last. Their union reaches the threshold if each of them does.
SIGNED_PARTS = 4
# A part's sketch is one bit of each of its first slots.
SKETCH_WORDS_A_PART = 2
_SKETCH_BITS = 64 * SKETCH_WORDS_A_PART


class PartByPart(Method):
    sketch_words = SIGNED_PARTS * SKETCH_WORDS_A_PART

    def __init__(self, settings: Comparison, family: type["MinHash"]) -> None:
        threshold, is_weighted = settings.threshold, settings.weights != "none"
        self.measure = Measure(LEAST_WEIGHTED_JACCARD if is_weighted else LEAST_JACCARD, threshold)
        self.least_size_ratio = 0.0 if is_weighted else threshold
        differing, self.sketch_miss = one_bit_limit(_SKETCH_BITS, threshold, settings.recall, SIGNED_PARTS)
        self.sketch_tests = tuple(
            SketchTest(first, first + SKETCH_WORDS_A_PART, float(differing))
            for first in range(0, self.sketch_words, SKETCH_WORDS_A_PART)
        )
        self.bands, self.rows_per_band = choose_banding(
            settings, threshold, unrelated=unrelated_similarity(settings), spent=self.sketch_miss
        )
        hashes = max(self.bands * self.rows_per_band, _SKETCH_BITS)
        self._family = family(settings.model_copy(update={"bands": hashes, "rows_per_band": 1}), Shape.PARTS)

    def with_weights(self, weights: Weights) -> "PartByPart":
        weighted = copy(self)
        weighted.weights, weighted._family = weights, self._family.with_weights(weights)
        return weighted

    def features(self, values: pa.Array) -> Features:
        return self._family.features(values)

    def sign(self, words: Ragged) -> Signatures:
        keys, sketch = (np.empty((words.rows, count), np.uint64) for count in (self.bands, self.sketch_words))
        step = self._family.rows_in_cache
        for first in range(0, words.rows, step):
            parts, rows = filled_parts(words.between(first, first + step), SIGNED_PARTS), slice(first, first + step)
            slots = np.concatenate([self._family.slots(items) for items in self._family.items(parts)])
            sketch_slots(slots, sketch[rows].reshape(-1, SKETCH_WORDS_A_PART))
            filled = np.count_nonzero(parts.sizes.reshape(-1, SIGNED_PARTS), axis=1)
            in_turn = slots_in_turn(slots.reshape(len(filled), SIGNED_PARTS, -1), filled)
            band_keys(in_turn, self.rows_per_band, keys[rows])
        return Signatures(keys, sketch)

    def chance(self, score: float) -> float:
        """Give the chance where every part has this score. It is higher where only one has."""
        return Banding(self.bands, self.rows_per_band).chance(score)

    @property
    def expected_recall(self) -> float:
        return self.chance(self.measure.threshold) * (1 - self.sketch_miss)
