"""All that the page and the review sheet show: bounded, and plain data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from neardup.report.limits import Limit


class Text(NamedTuple):
    """A field's value, or its start."""

    start: str
    is_cut: bool


class Member(NamedTuple):
    """A line of clusters/, with ids as text. In a match, the kept rows are the reference's."""

    id: str
    cluster_id: str
    cluster_size: int
    keep: bool
    duplicate_of: str | None
    score: float | None


class Pair(NamedTuple):
    id: str
    duplicate_of: str
    score: float
    step: int  # of `Scores`


class Scores(NamedTuple):
    """From the weakest to the strongest: the matches that reach each value, and not the next."""

    values: list[float]
    counts: list[int]


class SizeClass(NamedTuple):
    least: int
    most: int
    clusters: int
    rows: int


class Rate(NamedTuple):
    value: str | None
    rows: int
    dropped: int


class Accuracy(NamedTuple):
    limit: float
    found_pairs: int
    true_pairs: int
    correct_pairs: int
    all_pairs: int | None  # None for a match, which has no clusters to compare

    @property
    def precision(self) -> float | None:
        return self.correct_pairs / self.found_pairs if self.found_pairs else None

    @property
    def recall(self) -> float | None:
        return self.correct_pairs / self.true_pairs if self.true_pairs else None

    @property
    def f1(self) -> float | None:
        return 2 * self.correct_pairs / either if (either := self.found_pairs + self.true_pairs) else None

    @property
    def adjusted_rand(self) -> float | None:
        """Hubert and Arabie (1985), in whole numbers until the last step."""
        if self.all_pairs is None:
            return None
        by_chance = 2 * self.found_pairs * self.true_pairs
        best = (self.found_pairs + self.true_pairs) * self.all_pairs - by_chance
        return (2 * self.correct_pairs * self.all_pairs - by_chance) / best if best else 1.0


class Evaluation(NamedTuple):
    labelled: int
    unknown: int  # labelled ids that the input lacks
    sweep: list[Accuracy]  # the run's own limit first

    @property
    def best(self) -> Accuracy:
        return max(self.sweep, key=lambda line: line.f1 or 0)


@dataclass
class Findings:
    summary: dict[str, Any]
    settings: dict[str, Any]
    measure: str
    limit: Limit
    scores: Scores
    sizes: list[SizeClass]
    weakest: list[Pair]
    largest: list[list[Member]]
    review: list[Member]
    members: int
    fields: list[str] = field(default_factory=list)
    # By id. In a match the two are the input and the reference, and elsewhere they are one.
    dropped_texts: dict[str, list[Text]] = field(default_factory=dict)
    kept_texts: dict[str, list[Text]] = field(default_factory=dict)
    by: str | None = None
    rates: list[Rate] = field(default_factory=list)
    evaluation: Evaluation | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_match(self) -> bool:
        return self.summary["command"] == "match"

    def texts_of(self, member: Member) -> list[Text]:
        return (self.kept_texts if member.keep else self.dropped_texts).get(member.id, [])
