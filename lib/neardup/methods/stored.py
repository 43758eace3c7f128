"""A method over features that were worked out earlier."""

import numpy as np
import pyarrow as pa

from neardup.kernels.core.ragged import Ragged, from_arrow
from neardup.methods.base import Features, Method, Signatures


class FromFeatures(Method):
    """Signs packed features as `method` signs the values that they came from. Their scope comes separately."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self.measure, self.bands, self.sketch_words = method.measure, method.bands, method.sketch_words
        self.coder = method.coder

    def features(self, values: pa.Array) -> Features:
        return Features(from_arrow(values, np.uint64), np.zeros(len(values), np.uint64))

    def sign(self, words: Ragged) -> Signatures:
        return self._method.sign(words)

    def chance(self, score: float) -> float:
        return self._method.chance(score)
