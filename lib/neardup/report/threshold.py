"""A least similarity or a greatest distance, behind one interface."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neardup.settings.comparison import Comparison

# Under this, finding every pair takes so many comparisons that a look at it would cost more than a run.
LOWEST_TRIED_THRESHOLD = 0.3
# Rounding must not move a score that lies exactly on a step to the next one.
STEP_SLACK = 1e-9


def round_step(span: float, steps: int) -> float:
    """Choose the least of 1, 2 or 5 times a power of ten that covers `span` in so many steps."""
    least = span / steps * (1 - STEP_SLACK)
    return next(step for digit in (1, 2, 5, 10) if (step := digit * 10.0 ** math.floor(math.log10(least))) >= least)


@dataclass(frozen=True)
class Threshold:
    """The least similarity or the greatest distance of a run."""

    value: float
    is_distance: bool
    is_whole: bool

    @classmethod
    def of(cls, comparison: Comparison) -> "Threshold":
        if comparison.declared.score == "distance":
            is_whole, distance = comparison.declared.counts_bits, comparison.max_distance or 0
            return cls(int(distance) if is_whole else distance, True, is_whole)
        return cls(comparison.threshold, False, False)

    @property
    def name(self) -> str:
        return "max distance" if self.is_distance else "threshold"

    @property
    def perfect(self) -> float:
        """The score of a copy."""
        return 0.0 if self.is_distance else 1.0

    def is_reached_by(self, score: Any, value: Any = None) -> Any:
        """Whether a score reaches this threshold, or another `value` of it. Either may be a Spark column."""
        value = self.value if value is None else value
        return score <= value if self.is_distance else score >= value

    def format(self, score: float, digits: int = 3) -> str:
        """Round a score, but never across the threshold, nor up to the score of a copy."""
        if self.is_distance:
            short = np.format_float_positional(score, digits + 1, fractional=False, trim="-")
            return short if self.is_reached_by(float(short)) == self.is_reached_by(score) else repr(score)
        near = round(score, digits)
        if score < self.value <= near or score < near == self.perfect:
            near = math.floor(score * 10**digits) / 10**digits
        return f"{near:.{digits}f}"

    def step(self, weakest: float, steps: int) -> float:
        """Choose a round step, of which at most `steps` lead from the `weakest` score to a perfect one."""
        step = round_step(abs(self.perfect - weakest) or 1, steps)
        return max(step, 1) if self.is_whole else step

    def stricter(self, steps: int) -> list[float]:
        """List round values stricter than this one, up to a perfect score."""
        step = self.step(self.value, steps)
        count = math.ceil(abs(self.perfect - self.value) / step - STEP_SLACK)
        return [round(n * step if self.is_distance else 1 - n * step, 12) for n in reversed(range(count))]

    def looser(self) -> list[float]:
        """List up to two values looser than this one, the loosest first."""
        if self.is_distance:
            more = math.ceil(self.value / 4) or 1 if self.is_whole else self.value / 4
            return [self.value + more] if more else []
        step = min((1 - self.value) / 2, 0.1) or 0.05
        values = [round(self.value - n * step, 12) for n in (2, 1)]
        return [value for value in values if value >= LOWEST_TRIED_THRESHOLD]
