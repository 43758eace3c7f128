"""report.html: one file that loads nothing."""

import base64
import hashlib
import math
import statistics
from importlib.resources import files
from itertools import zip_longest
from typing import NamedTuple

import jinja2

from neardup.report.diff import ROOM, Block, Span, side_by_side
from neardup.report.findings import Findings, Pair, Text
from neardup.report.limits import round_step
from neardup.report.terminal import percent
from neardup.settings.base import flag
from neardup.settings.likeness import DISTANCE_METHODS, TEXT_METHODS

MOST_BYTES = 9_500_000
EXCERPT_CHARACTERS = 400
NAME_CHARACTERS = 200
WIDEST_PLAIN_RANGE = 10
FEWEST_FIELD_CHARACTERS = 400


class Comparison(NamedTuple):
    pair: Pair
    fields: list[tuple[str, list[Block]]]
    is_cut: bool


class Axis(NamedTuple):
    """The heights of a chart's columns. Copies can outnumber all else a thousand times, which takes a log scale."""

    most: int
    is_log: bool

    @classmethod
    def of(cls, counts: list[int]) -> "Axis":
        return cls(max(counts), max(counts) > WIDEST_PLAIN_RANGE * statistics.median(filter(None, counts)))

    @property
    def marks(self) -> list[int]:
        if self.is_log:
            return [10**power for power in range(0, len(str(self.most)), 1 + (self.most >= 10**5))]
        step = max(int(round_step(self.most, 4)), 1)
        return list(range(step, self.most + 1, step))

    def height(self, count: int) -> str:
        return f"{math.log1p(count) / math.log1p(self.most) if self.is_log else count / self.most:.1%}"


def page(found: Findings) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neardup.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(n="{:,}".format, percent=percent, brief=_brief, excerpt=_excerpt)
    environment.globals.update(axis=Axis.of, zip=zip, score=lambda value: _score(value, found))
    style, script = (
        files("neardup.report").joinpath(f"templates/report.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
    given = {
        "found": found,
        "summary": found.summary,
        "settings": _settings(found),
        "style": style,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    comparisons = [_compare(found, pair) for pair in found.weakest]
    while True:
        html = environment.get_template("report.html").render(given, comparisons=comparisons).encode()
        if len(html) <= MOST_BYTES or not comparisons:
            return html
        comparisons = comparisons[: len(comparisons) * 3 // 4]


def _compare(found: Findings, pair: Pair) -> Comparison:
    kept, dropped = found.kept_texts.get(pair.duplicate_of, []), found.dropped_texts.get(pair.id, [])
    room = max(ROOM // max(len(found.fields), 1), FEWEST_FIELD_CHARACTERS)
    fields = []
    for name, left, right in zip_longest(found.fields, kept, dropped):
        if left and right:
            fields.append((name, side_by_side(left.start, right.start, room)))
        elif left or right:
            alone = [[Span("same", _excerpt([text]))] if text else [] for text in (left, right)]
            fields.append((name, [Block(alone[0], alone[1])]))
    return Comparison(pair, fields, any(text.is_cut for text in (*kept, *dropped)))


def _brief(name: object) -> str:
    return str(name)[:NAME_CHARACTERS] + "…" * (len(str(name)) > NAME_CHARACTERS)


def _excerpt(fields: list[Text]) -> str:
    text = " · ".join(field.start[: EXCERPT_CHARACTERS + 1].strip() for field in fields)
    return text[:EXCERPT_CHARACTERS] + "…" * (len(text) > EXCERPT_CHARACTERS or any(field.is_cut for field in fields))


def _score(value: float, found: Findings) -> str:
    """Rounded down, so that a pair never seems to reach a threshold that it misses."""
    return f"{value:.4g}" if found.limit.is_distance else f"{math.floor(value * 1000 + 1e-9) / 1000:.3f}"


def _settings(found: Findings) -> dict[str, str]:
    """As flags, less those that are unset or that the method has no use for."""
    method = found.settings.get("method")
    unused = {"threshold"} if method in DISTANCE_METHODS else set()
    unused |= set() if method in TEXT_METHODS else {"unit", "ngram"}
    return {
        flag(name): "on" if value is True else ", ".join(value) if isinstance(value, list) else str(value)
        for name, value in found.settings.items()
        if name not in unused and value is not False and value not in (None, [])
    }
