"""Methods whose bands only sample a short *pool* of hashes or bits.

The pool is far shorter than its band keys, so it travels in their place, in a row's *code*: the sketch, the scope,
the pool, and for a vector its numbers quantised to int8. Stores keep codes, so they may not change.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from neardup.kernels.core.ragged import Ragged
from neardup.kernels.vectors.codes import Filters, near_groups
from neardup.methods.base import Method, Signatures
from neardup.methods.codes.sampling import band_keys, for_every_row


class Encoded(NamedTuple):
    """The pieces of a code, as words, for each row that has features."""

    sketch: np.ndarray
    pool: np.ndarray
    quantised: np.ndarray


class Coder(Method):
    quantised_words = 0
    # The quantised vectors of linked rows differ by no more than this sum of squares.
    most_squares = 0

    @property
    @abstractmethod
    def masks(self) -> np.ndarray:
        """For each band, the bits of the pool that it samples."""

    @abstractmethod
    def encode(self, words: Ragged) -> Encoded: ...

    def sign(self, words: Ragged) -> Signatures:
        sketch, pool, _ = self.encode(words)
        return Signatures(for_every_row(band_keys(pool, self.masks), words), for_every_row(sketch, words))

    @property
    def code_words(self) -> int:
        return self.sketch_words + 1 + self.masks.shape[1] + self.quantised_words

    def codes(self, words: Ragged, scope: np.ndarray) -> np.ndarray:
        sketch, pool, quantised = self.encode(words)
        return for_every_row(np.column_stack([sketch, scope[words.sizes > 0], pool, quantised]), words)

    def bucketing(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Select the words of the codes that decide their buckets, and give a mask of them for each band."""
        masks = np.column_stack([~np.zeros(self.bands, np.uint64), self.masks])
        return codes[:, self.sketch_words : self.sketch_words + masks.shape[1]], masks

    def groups(
        self, codes: np.ndarray, pools: np.ndarray, masks: np.ndarray, left: int | None, budget: int
    ) -> np.ndarray:
        """Find `near_groups`. Two rows that are linked, and agree under one of the masks, are in one group."""
        filters = Filters(
            codes[:, : self.sketch_words],
            int(self.sketch_tests[0].bits),
            codes[:, self.code_words - self.quantised_words :].copy().view(np.int8),
            self.most_squares,
        )
        return near_groups(_transposed(pools), np.ascontiguousarray(masks), filters, left, budget)


def _transposed(matrix: np.ndarray, step: int = 1024) -> np.ndarray:
    """Transpose a few rows at a time, so that each is read from memory once."""
    turned = np.empty(matrix.shape[::-1], matrix.dtype)
    for first in range(0, len(matrix), step):
        turned[:, first : first + step] = matrix[first : first + step].T
    return turned
