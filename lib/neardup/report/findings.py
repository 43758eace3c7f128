"""All that the page and the review sheet show, as plain data of bounded size."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from neardup.report.threshold import Threshold

# Excel's cells hold 32,767 characters.
LONGEST_CELL = 32_000
SHEET_BYTES = 40_000_000


class Text(NamedTuple):
    """A field's value, or its start."""

    start: str
    is_cut: bool = False

    def cut_to(self, characters: int) -> "Text":
        return Text(self.start[:characters], self.is_cut or len(self.start) > characters)

    def __str__(self) -> str:
        return f"{self.start}…" if self.is_cut else self.start


class Member(NamedTuple):
    """A row of clusters/, with ids as text. In a match, the kept rows are the reference's."""

    id: str
    cluster_id: str
    cluster_size: int
    keep: bool
    duplicate_of: str | None
    score: float | None


class Cluster(NamedTuple):
    kept: int
    members: list[Member]  # the first few

    @property
    def size(self) -> int:
        return self.members[0].cluster_size

    @property
    def keeper(self) -> str:
        """The id of the first kept row. A batch lists only the rows that it changed, which may leave that row out."""
        return self.members[0].duplicate_of or self.members[0].id


class Unmatched(NamedTuple):
    count_in_all: int
    ids: list[str]  # the first few


@dataclass
class Texts:
    """What is shown of some rows of one input: the names of the columns, and their values by id."""

    columns: list[str] = field(default_factory=list)
    rows: dict[str, list[Text]] = field(default_factory=dict)

    def of(self, row_id: str) -> list[Text]:
        return self.rows.get(row_id, [])


class Pair(NamedTuple):
    id: str
    duplicate_of: str
    score: float
    step: int  # of `Scores`


class Scores(NamedTuple):
    """A histogram, from the weakest score to the strongest: the matches that reach each value, and not the next."""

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
    threshold: float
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
        """The adjusted Rand index (Hubert and Arabie, 1985), worked out in whole numbers until the last step."""
        if self.all_pairs is None:
            return None
        by_chance = 2 * self.found_pairs * self.true_pairs
        best = (self.found_pairs + self.true_pairs) * self.all_pairs - by_chance
        return (2 * self.correct_pairs * self.all_pairs - by_chance) / best if best else 1.0


class Evaluation(NamedTuple):
    labelled: int
    unknown: int  # labelled ids that the input lacks
    sweep: list[Accuracy]  # the run's own threshold first

    @property
    def best(self) -> Accuracy:
        return max(self.sweep, key=lambda point: point.f1 or 0)

    def marks(self, point: Accuracy) -> str:
        return ", ".join(mark for mark, its in (("this run", self.sweep[0]), ("best F1", self.best)) if point is its)

    def advice(self, threshold: Threshold) -> str | None:
        """Suggest a looser threshold if the best F1 is at the run's own, past which the run cannot see."""
        own = self.sweep[0]
        if self.best is not own or own.correct_pairs == own.true_pairs:
            return None
        edge, further = ("greatest", "greater") if threshold.is_distance else ("lowest", "lower")
        return (
            f"The best F1 is at {own.threshold:g}, the {edge} {threshold.name} that this run could see, "
            f"and a {further} one may do better. Run the job again with one, and report on that."
        )


@dataclass(kw_only=True)
class Overview:
    """What every kind of page shows."""

    summary: dict[str, Any]
    settings: dict[str, str] = field(default_factory=dict)  # as flags
    output: str | None = None  # a function's result has none
    notes: list[str] = field(default_factory=list)
    by: str | None = None
    rates: list[Rate] = field(default_factory=list)


class Cut(NamedTuple):
    """A row of spans/, with the text around it."""

    id: str
    start: int
    end: int
    source_id: str
    before: str
    text: Text
    after: str


class Passage(NamedTuple):
    cuts: int
    characters: int
    shortest: Cut


@dataclass(kw_only=True)
class CutFindings(Overview):
    passages: list[Passage]
    cuts: list[Cut]


@dataclass(kw_only=True)
class Findings(Overview):
    measure: str
    threshold: Threshold
    scores: Scores
    sizes: list[SizeClass]
    weakest: list[Pair]
    largest: list[Cluster]
    review: list[Member]
    members: int  # in the whole result
    # In a match the two are the input and the reference, and elsewhere they are one.
    dropped_texts: Texts = field(default_factory=Texts)
    kept_texts: Texts = field(default_factory=Texts)
    unmatched: Unmatched | None = None
    unmatched_references: Unmatched | None = None
    evaluation: Evaluation | None = None

    @property
    def is_match(self) -> bool:
        return "matches" in self.summary

    @property
    def is_batch(self) -> bool:
        return "changes" in self.summary

    @property
    def fields(self) -> list[str]:
        return self.dropped_texts.columns + self.kept_texts.columns[len(self.dropped_texts.columns) :]

    @property
    def bytes_a_review_row(self) -> int:
        return min(SHEET_BYTES // max(len(self.review), 1), 2 * LONGEST_CELL)

    def texts_of(self, member: Member) -> list[Text]:
        return (self.kept_texts if member.keep else self.dropped_texts).of(member.id)
