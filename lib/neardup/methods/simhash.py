"""SimHash, searched as in Manku, Jain and Das Sarma (WWW 2007).

Cut 64 bits into blocks. Fingerprints within distance k differ in k blocks at most, so they agree on one of the
ways to leave k blocks out. The paper sorts a permuted table for each way; here each is a band.
"""

import math
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.simhash import fingerprints, masked_keys
from neardup.kernels.search.measures import HAMMING, Measure
from neardup.kernels.text.parts import each_part
from neardup.kernels.text.shingles import distinct_shingles
from neardup.methods.banding import MANY_BANDS
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.text.shingling import Shingler
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

BITS = 64
# With keys this wide, a billion unrelated rows leave most buckets a single member.
WANTED_KEY_BITS = 32


def block_masks(distance: int) -> list[int]:
    """Choose the bits of each band: as few blocks as give wide keys, short of needing too many bands."""
    blocks = distance + 1
    while BITS * (blocks - distance) < WANTED_KEY_BITS * blocks and math.comb(blocks + 1, distance) <= MANY_BANDS:
        blocks += 1
    edges = [BITS * block // blocks for block in range(blocks + 1)]
    block_bits = [2**end - 2**start for start, end in pairwise(edges)]
    return [sum(kept) for kept in combinations(block_bits, blocks - distance)]


class SimHash(Method):
    sketch_words = 1

    def __init__(self, shingler: Shingler, distance: int) -> None:
        self.shingler = shingler
        self.measure = Measure(HAMMING, float(distance))
        self.sketch_tests = (SketchTest(0, 1, float(distance)),)
        self.masks = block_masks(distance)
        self.bands, self.rows_per_band = len(self.masks), min(mask.bit_count() for mask in self.masks)

    def features(self, values: pa.Array) -> Features:
        shingles, scope = self.shingler.features(values)
        prints = _prints_of_parts(shingles) if self.shingler.shape is Shape.PARTS else _prints_of(shingles)
        present = shingles.sizes > 0
        return Features(Ragged(prints[present], np.concatenate([[0], np.cumsum(present)])), scope)

    def sign(self, words: Ragged) -> Signatures:
        prints = np.zeros(words.rows, np.uint64)
        prints[words.sizes > 0] = words.values[words.offsets[0] : words.offsets[-1]]
        keys = np.empty((words.rows, self.bands), np.uint64)
        masked_keys(prints, np.array(self.masks, np.uint64), keys)
        return Signatures(keys, prints.reshape(-1, 1))

    def chance(self, score: float) -> float:
        """Give 1 within the distance. Beyond it, give an upper bound for differing bits that fall anywhere."""
        if score <= self.measure.threshold:
            return 1.0
        clear_of_a_band = sum(math.comb(BITS - mask.bit_count(), math.ceil(score)) for mask in self.masks)
        return min(1.0, clear_of_a_band / max(1, math.comb(BITS, math.ceil(score))))


def _prints_of(sets: Ragged) -> np.ndarray:
    prints = np.empty(sets.rows, np.uint64)
    fingerprints(*sets, prints)
    return prints


def _prints_of_parts(sets: Ragged) -> np.ndarray:
    """XOR the parts' fingerprints, so that their distances add up, whatever their lengths."""
    parts, rows = each_part(sets)
    prints = np.zeros(sets.rows, np.uint64)
    # Hashing the items again spreads the bits that name their part.
    np.bitwise_xor.at(prints, rows, _prints_of(distinct_shingles(parts, 1)))
    return prints


def build(settings: Comparison, shape: Shape) -> Method:
    distance = int(settings.max_distance or 0)
    if settings.bands:
        raise InputError("simhash derives its bands from --max-distance: leave out --bands and --rows-per-band.")
    if distance >= BITS // 2:
        raise InputError(f"unrelated texts differ in about {BITS // 2} bits: give a --max-distance well below that.")
    return SimHash(Shingler.of(settings, shape), distance)
