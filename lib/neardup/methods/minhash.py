"""MinHash (Broder 1997): sets agree on a slot with a chance equal to their Jaccard similarity."""

import hashlib
from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.minhash import SKETCH_BINS, band_keys, minhash_slots, sketch_sets, sketch_slots
from neardup.kernels.search.measures import JACCARD, WEIGHTED_COSINE, WEIGHTED_JACCARD, Measure, least_jaccard
from neardup.kernels.text.weights import unit_items
from neardup.methods.banding import Banding, choose_banding, one_bit_limit, unrelated_similarity
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.text.parts import PartByPart
from neardup.methods.text.shingling import Shingler
from neardup.methods.text.weights import Weights
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

# Rounding must not rule out a pair exactly at the threshold.
FLOAT_SLACK = 1e-9
SLOTS_IN_CACHE = 1 << 16
# How many shingles differ says nothing of their weight, and a short record would leave bins empty. So a weighted row's
# sketch is one bit of each of this many slots.
WEIGHTED_SKETCH_BITS = 512
WEIGHTED_WORDS_IN_CACHE = 1 << 13


def random_words(seed: int, purpose: str, count: int) -> np.ndarray:
    """Derive words from the seed by a standard hash. Stored keys rest on them, and numpy's generators may change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(8 * count), "<u8").copy()


class MinHash(Method):
    sketch_words = 8

    def __init__(self, settings: Comparison, shape: Shape) -> None:
        self.shingler = Shingler.of(settings, shape)
        self.is_weighted = settings.weights != "none"
        measure = (
            WEIGHTED_COSINE if settings.preset == "products" else WEIGHTED_JACCARD if self.is_weighted else JACCARD
        )
        self.measure = Measure(measure, settings.threshold)
        jaccard = least_jaccard(*self.measure)
        self.least_size_ratio = 0.0 if self.is_weighted else jaccard
        bits = WEIGHTED_SKETCH_BITS if self.is_weighted else SKETCH_BINS
        differing, self.sketch_miss = one_bit_limit(bits, jaccard, settings.recall)
        if self.is_weighted:
            self.sketch_tests = (SketchTest(0, 8, float(differing)),)
        else:
            self.sketch_tests = (
                # Exact: only an item outside the intersection can flip a parity.
                SketchTest(0, 4, 0.0, (1 - jaccard) / (1 + jaccard) + FLOAT_SLACK),
                SketchTest(4, 8, float(differing)),
            )
        self.bands, self.rows_per_band = choose_banding(
            settings, jaccard, unrelated=unrelated_similarity(settings), spent=self.sketch_miss
        )
        self.hashes = max(self.bands * self.rows_per_band, bits if self.is_weighted else 0)
        self.rows_in_cache = max(1, SLOTS_IN_CACHE // self.hashes)
        self.slot_seed, self.sketch_seed = random_words(settings.seed, "seeds", 2)
        self.factors = odd_factors(settings.seed, self.hashes)

    def with_weights(self, weights: Weights) -> "MinHash":
        if (weights.unit, weights.ngram) != (self.shingler.unit, self.shingler.ngram):
            raise InputError(
                f"these --weights are for shingles of --unit {weights.unit} --ngram {weights.ngram}. "
                "Give those options too, or fit new weights with --weights idf."
            )
        weighted = copy(self)
        weighted.weights, weighted.shingler = weights, replace(self.shingler, weights=weights)
        return weighted

    def features(self, values: pa.Array) -> Features:
        if self.is_weighted and not self.weights:
            raise RuntimeError("a weighted method has no features before `with_weights`")
        return self.shingler.features(values)

    def slots(self, words: Ragged) -> np.ndarray:
        """Compute the signatures: uint32, rows x hashes. The slots of a union are the minima of its parts' slots."""
        slots = np.empty((words.rows, self.hashes), np.uint32)
        minhash_slots(*words, self.slot_seed, self.factors, slots)
        return slots

    def items(self, words: Ragged) -> Iterator[Ragged]:
        """Yield the sets to hash, a run of rows at a time, so that the work stays within the processor's cache."""
        for first in range(0, words.rows, self.rows_in_cache):
            some = words.between(first, first + self.rows_in_cache)
            yield from map(unit_items, some.slices(WEIGHTED_WORDS_IN_CACHE)) if self.is_weighted else [some]

    def sign(self, words: Ragged) -> Signatures:
        keys, sketch = (np.empty((words.rows, count), np.uint64) for count in (self.bands, self.sketch_words))
        first = 0
        for some in self.items(words):
            slots, rows = self.slots(some), slice(first, first + some.rows)
            band_keys(slots, self.rows_per_band, keys[rows])
            if self.is_weighted:
                sketch_slots(slots, sketch[rows])
            else:
                sketch_sets(*some, self.sketch_seed, sketch[rows])
            first += some.rows
        return Signatures(keys, sketch)

    def chance(self, score: float) -> float:
        return Banding(self.bands, self.rows_per_band).chance(least_jaccard(self.measure.kind, score))

    @property
    def expected_recall(self) -> float:
        return self.chance(self.measure.threshold) * (1 - self.sketch_miss)


def odd_factors(seed: int, hashes: int) -> np.ndarray:
    """Draw an odd factor for each slot. Multiplying by one permutes the 32-bit integers."""
    return random_words(seed, "factors", hashes).astype(np.uint32) | np.uint32(1)


def build(settings: Comparison, shape: Shape) -> Method:
    return PartByPart(settings, MinHash) if shape is Shape.PARTS else MinHash(settings, shape)
