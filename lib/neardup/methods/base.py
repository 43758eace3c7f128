"""What a method gives the stages: features, band keys, a sketch, and an exact measure."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.linking import ComparableRows
from neardup.kernels.search.measures import FIRST_DISTANCE, SET_MEASURES, Measure

if TYPE_CHECKING:
    from neardup.methods.codes.coder import Coder
    from neardup.methods.text.weights import Weights


class Features(NamedTuple):
    """What the exact measure compares, as uint64 words. A set must hold each once. A row with none matches nothing."""

    words: Ragged
    # uint64 a row, 0 unless the method sets rows apart (--numbers-must-match, a chat's tool calls). Only
    # equal scopes can match.
    scope: np.ndarray


class Signatures(NamedTuple):
    """What is kept of the rows' signatures, as uint64."""

    keys: np.ndarray  # rows x bands. They are well mixed and differ between bands, so a key alone names a bucket
    sketch: np.ndarray  # rows x sketch_words


class SketchTest(NamedTuple):
    """Linked rows differ in at most `bits + bits_per_feature * (size_a + size_b)` bits of these sketch words."""

    first_word: int
    end_word: int
    bits: float
    bits_per_feature: float = 0.0


class Method(ABC):
    """One way to compare rows. Instances travel to executors by pickle, so they hold plain data only.

    A subclass sets `measure`, `bands` and `rows_per_band`, and has `features`, `sign` and `chance`. Every result for a
    row must depend on that row and the settings alone, never on its batch. docs/architecture.md has an example.
    """

    measure: Measure
    bands: int
    rows_per_band: int
    sketch_words: int = 0
    sketch_tests: tuple[SketchTest, ...] = ()
    # Linked rows have feature counts within this ratio of each other.
    least_size_ratio: float = 0.0
    # What a result or a store must save, for the same features to be made again.
    weights: "Weights | None" = None
    # Set where bands only sample a short code, which is then searched in place of their keys.
    coder: "Coder | None" = None

    @abstractmethod
    def features(self, values: pa.Array) -> Features:
        """Compute what is compared. `values` is binary (see `Shape`) or a list of numbers, and may hold nulls."""

    @abstractmethod
    def sign(self, words: Ragged) -> Signatures:
        """Compute each row's band keys and sketch from its features. Rows without features may get any."""

    @abstractmethod
    def chance(self, score: float) -> float:
        """Give the chance, over the seed, that a pair with this exact score shares a band."""

    def for_width(self, width: int) -> "Method":
        """Fit the method to vectors or bit strings of which every one has so many numbers or bytes."""
        return self

    def with_weights(self, weights: "Weights") -> "Method":
        """Fit the method to the weights of --weights."""
        raise NotImplementedError

    def comparable(self, features: Ragged, keys: np.ndarray, sketch: np.ndarray) -> ComparableRows:
        """Gather all that `link_score` needs to tell whether two of these rows are linked."""
        measure, tests = (
            Measure(self.measure.kind, float(self.measure.threshold)),
            np.array(self.sketch_tests, float).reshape(-1, 4),
        )
        return ComparableRows(
            measure, features, keys, np.ascontiguousarray(sketch), tests, float(self.least_size_ratio)
        )

    @property
    def expected_recall(self) -> float:
        """The chance that a pair exactly at the threshold is linked, less any misses of the sketch."""
        return self.chance(self.measure.threshold)

    @property
    def compares_sets(self) -> bool:
        """Whether features are distinct items in any order, of which linked rows share a rare one."""
        return self.measure.kind in SET_MEASURES

    @property
    def score_name(self) -> str:
        return "distance" if self.measure.kind >= FIRST_DISTANCE else "similarity"
