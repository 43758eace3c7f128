"""Bit sampling (Indyk and Motwani, STOC 1998): a band is a random choice of a value's bits.

Unlike theirs, a band never takes a bit twice, which matters where it takes half of 64.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.measures import HAMMING, Rule
from neardup.kernels.ragged import Ragged, from_arrow
from neardup.methods import Shape
from neardup.methods.banding import MANY_BANDS, Banding
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.sampling import (
    SKETCH_WORDS,
    Differences,
    Wishes,
    as_matrix,
    as_ragged,
    band_keys,
    band_masks,
    for_every_row,
    require_width,
)

if TYPE_CHECKING:
    from neardup.settings import Likeness

MOST_BYTES = 1 << 16
# More than FEW_BANDS are spent only while keys have fewer bits than this.
FEW_BANDS, WANTED_KEY_BITS = 48, 32


class BitSampling(Method):
    def __init__(self, wishes: Wishes, distance: int, width: int) -> None:
        self.wishes, self.width, self.words = wishes, width, math.ceil(width / 8)
        self.rule = Rule(HAMMING, float(distance))
        self.bands, self.rows_per_band = wishes.banding or _banding(8 * width, distance, wishes.miss)
        # The sketch is the value, folded by XOR if it is longer. Folding can only hide differences, so no pair is lost.
        self.sketch_words = min(self.words, SKETCH_WORDS)
        self.sketch_tests = (SketchTest(0, self.sketch_words, float(distance)),)

    def for_width(self, width: int) -> Method:
        bits, distance = 8 * width, int(self.rule.limit)
        if width > MOST_BYTES:
            raise InputError(f"a value has {width:,} bytes, and hamming takes {MOST_BYTES:,} at most. Hash it first.")
        if 2 * distance >= bits:
            raise InputError(
                f"unrelated values of {bits:,} bits differ in about {bits // 2:,}, so no sample of bits can tell them "
                f"from pairs within {distance:,}. Give a --max-distance well below {bits // 2:,}."
            )
        if self.wishes.banding and self.rows_per_band > bits:
            raise InputError(f"the values have only {bits:,} bits: give a --rows-per-band of no more than that.")
        return BitSampling(self.wishes, distance, width)

    def features(self, values: pa.Array) -> Features:
        rows = from_arrow(values)
        require_width(rows.sizes, self.width, "bytes")
        padded = np.zeros((len(rows.values) // self.width, 8 * self.words), np.uint8)
        padded[:, : self.width] = as_matrix(rows, self.width)
        words = padded.view("<u8").astype(np.uint64, copy=False)
        return Features(as_ragged(words, rows.sizes > 0), np.zeros(rows.rows, np.uint64))

    def sign(self, words: Ragged) -> Signatures:
        values = for_every_row(as_matrix(words, self.words), words)
        sketch = values[:, :SKETCH_WORDS].copy()
        for start in range(SKETCH_WORDS, self.words, SKETCH_WORDS):
            sketch[:, : self.words - start] ^= values[:, start : start + SKETCH_WORDS]
        masks = band_masks(self.wishes.seed, 8 * self.width, 1, Banding(self.bands, self.rows_per_band))
        return Signatures(band_keys(values, masks), sketch)

    def chance(self, score: float) -> float:
        return 1 - Differences.exactly(8 * self.width, math.ceil(score)).miss(self.bands, self.rows_per_band)


def _banding(bits: int, distance: int, miss: float) -> Banding:
    if not distance:
        return Banding(1, bits)
    at_limit, most_rows = Differences.exactly(bits, distance), 3 * bits // 4
    few = at_limit.widest_banding(miss, FEW_BANDS, most_rows)
    if few.rows_per_band >= WANTED_KEY_BITS:
        return few
    return at_limit.widest_banding(miss, MANY_BANDS, min(most_rows, WANTED_KEY_BITS))


def build(settings: "Likeness", shape: Shape) -> Method:
    """Until `for_width` says otherwise, values have 64 bits, or as many as the settings imply."""
    distance = int(settings.max_distance or 0)
    if distance >= 4 * MOST_BYTES:
        raise InputError(f"values have {8 * MOST_BYTES:,} bits at most: give a --max-distance well below half of that.")
    width = max(8, distance // 4 + 1, math.ceil((settings.rows_per_band or 0) / 8))
    return BitSampling(Wishes.of(settings), distance, width)
