"""Bit sampling (Indyk and Motwani, STOC 1998): a band is a random choice of a value's bits.

Unlike theirs, a band never takes a bit twice, and at small distances the bands are chosen together to miss nothing.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged, from_arrow
from neardup.kernels.hashing.sampling import MASKS, fill_random
from neardup.kernels.search.measures import HAMMING, Measure
from neardup.methods.banding import MANY_BANDS, Banding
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
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

MOST_BYTES = 1 << 16
# More than FEW_BANDS are spent only while keys have fewer bits than this.
FEW_BANDS, WANTED_KEY_BITS = 48, 32


class BitSampling(Coder):
    def __init__(self, settings: BandSettings, distance: int, width: int) -> None:
        self.settings, self.width, self.words = settings, width, math.ceil(width / 8)
        self.measure = Measure(HAMMING, float(distance))
        self.bands, self.rows_per_band = settings.banding or _banding(8 * width, distance, settings.miss)
        self.blocks = 0 if settings.banding else _blocks(8 * width, distance, self.rows_per_band)
        if self.blocks:
            self.bands = math.comb(self.blocks, distance)
            self.rows_per_band = 8 * width * (self.blocks - distance) // self.blocks
        # The sketch is the value, folded by XOR if it is longer. Folding can only hide differences, so no pair is lost.
        self.sketch_words = min(self.words, SKETCH_WORDS)
        self.sketch_tests = (SketchTest(0, self.sketch_words, float(distance)),)
        # A folded sketch may pass non-matches, and they would chain into one group.
        self.coder = self if self.words <= SKETCH_WORDS else None

    def for_width(self, width: int) -> Method:
        bits, distance = 8 * width, int(self.measure.threshold)
        if width > MOST_BYTES:
            raise InputError(f"a value has {width:,} bytes, and hamming takes {MOST_BYTES:,} at most. Hash it first.")
        if 2 * distance >= bits:
            raise InputError(
                f"unrelated values of {bits:,} bits differ in about {bits // 2:,}, so no sample of bits can tell them "
                f"from pairs within {distance:,}. Give a --max-distance well below {bits // 2:,}."
            )
        if self.settings.banding and self.rows_per_band > bits:
            raise InputError(f"the values have only {bits:,} bits: give a --rows-per-band of no more than that.")
        return BitSampling(self.settings, distance, width)

    def features(self, values: pa.Array) -> Features:
        rows = from_arrow(values)
        require_width(rows.sizes, self.width, "bytes")
        padded = np.zeros((len(rows.values) // self.width, 8 * self.words), np.uint8)
        padded[:, : self.width] = as_matrix(rows, self.width)
        words = padded.view("<u8").astype(np.uint64, copy=False)
        return Features(as_ragged(words, rows.sizes > 0), np.zeros(rows.rows, np.uint64))

    @property
    def masks(self) -> np.ndarray:
        if self.blocks:
            return _block_masks(self.settings.seed, 8 * self.width, self.blocks, int(self.measure.threshold))
        return band_masks(self.settings.seed, 8 * self.width, 1, Banding(self.bands, self.rows_per_band))

    def encode(self, words: Ragged) -> Encoded:
        values = as_matrix(words, self.words)
        sketch = values[:, :SKETCH_WORDS].copy()
        for start in range(SKETCH_WORDS, self.words, SKETCH_WORDS):
            sketch[:, : self.words - start] ^= values[:, start : start + SKETCH_WORDS]
        return Encoded(sketch, values, values[:, :0])

    def chance(self, score: float) -> float:
        bits, differing = 8 * self.width, math.ceil(score)
        if not self.blocks:
            return 1 - Differences.exactly(bits, differing).miss(self.bands, self.rows_per_band)
        if differing <= self.measure.threshold:
            return 1.0
        # The chance that the differing bits so far lie in 0, 1, ... `limit` blocks, taking blocks as equally long.
        touched = np.arange(int(self.measure.threshold) + 1)
        chances = (touched == 0).astype(float)
        for placed in range(min(differing, bits)):
            stays = np.clip((touched * bits / self.blocks - placed) / (bits - placed), 0, 1)
            chances = chances * stays + np.append(0, (chances * (1 - stays))[:-1])
        return float(chances.sum())


def _blocks(bits: int, distance: int, sampled_bits: int) -> int:
    """Choose how many blocks to split the bits into, or 0 where independent bands of `sampled_bits` are much wider.

    A pair within the distance agrees on one of the ways to leave that many blocks out. Independent bands meet the
    recall only on average: real pairs differ in the same few bits, so an unlucky seed misses many at once.
    """
    blocks, key_bits = distance, 0
    while blocks < bits and 4 * key_bits < 3 * bits:
        if math.comb(blocks + 1, distance) > (FEW_BANDS if key_bits >= WANTED_KEY_BITS else MANY_BANDS):
            break
        blocks += 1
        key_bits = bits * (blocks - distance) // blocks
    return blocks if key_bits >= 0.8 * sampled_bits else 0


@lru_cache(maxsize=8)
def _block_masks(seed: int, bits: int, blocks: int, distance: int) -> np.ndarray:
    order = np.empty(bits, np.uint64)
    fill_random(seed, MASKS, order)
    block_of = np.argsort(order, kind="stable") % blocks
    shown = np.zeros((math.comb(blocks, distance), 64 * math.ceil(bits / 64)), bool)
    for band, left_out in enumerate(combinations(range(blocks), distance)):
        shown[band, :bits] = ~np.isin(block_of, left_out)
    return np.packbits(shown, axis=1, bitorder="little").view("<u8").astype(np.uint64)


def _banding(bits: int, distance: int, miss: float) -> Banding:
    at_limit, most_rows = Differences.exactly(bits, distance), 3 * bits // 4
    few = at_limit.widest_banding(miss, FEW_BANDS, most_rows)
    if few.rows_per_band >= WANTED_KEY_BITS:
        return few
    return at_limit.widest_banding(miss, MANY_BANDS, min(most_rows, WANTED_KEY_BITS))


def build(settings: Comparison, shape: Shape) -> Method:
    """Build the method. Until `for_width` says otherwise, values have 64 bits, or as many as the settings imply."""
    distance = int(settings.max_distance or 0)
    if distance >= 4 * MOST_BYTES:
        raise InputError(f"values have {8 * MOST_BYTES:,} bits at most: give a --max-distance well below half of that.")
    width = max(8, distance // 4 + 1, math.ceil((settings.rows_per_band or 0) / 8))
    return BitSampling(BandSettings.of(settings), distance, width)
