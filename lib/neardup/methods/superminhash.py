"""SuperMinHash (Ertl, arXiv 1706.05698): MinHash with slots that share items out evenly, for lower variance.

Slots are not independent, so the banding formula is an approximation here. The tests measure the recall.
"""

import numpy as np

from neardup.kernels.core.ragged import Ragged
from neardup.kernels.hashing.minhash import superminhash_slots
from neardup.methods.base import Method
from neardup.methods.minhash import MinHash
from neardup.methods.text.parts import PartByPart
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape


class SuperMinHash(MinHash):
    def slots(self, words: Ragged) -> np.ndarray:
        slots = np.empty((words.rows, self.hashes), np.float32)
        superminhash_slots(*words, self.slot_seed, slots)
        return slots.view(np.uint32)  # the bits of positive floats keep their order


def build(settings: Comparison, shape: Shape) -> Method:
    return PartByPart(settings, SuperMinHash) if shape is Shape.PARTS else SuperMinHash(settings, shape)
