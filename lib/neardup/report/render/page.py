"""report.html: one file that loads nothing."""

import base64
import hashlib
import math
import shlex
import statistics
from collections.abc import Iterator
from importlib.resources import files
from itertools import accumulate, zip_longest
from typing import Any, NamedTuple

import jinja2

from neardup.report.findings import Findings, Overview, Pair, Text, Texts
from neardup.report.render.diff import ROOM, DiffBlock, Fragment, side_by_side, word_start
from neardup.report.render.formatting import percent, shown_path
from neardup.report.render.headline import headline, totals
from neardup.report.threshold import round_step
from neardup.wording import agreeing, counted

MOST_BYTES = 9_500_000
# Of those, for the rows that only a search brings up.
LOOKUP_BYTES, LOOKUP_ROWS, LOOKUP_ROW_BYTES = 3_000_000, 20_000, 40
FOLD_CHARACTERS, FEWEST_FOLD_CHARACTERS = 64_000, 250
EXCERPT_CHARACTERS = 300
NAME_CHARACTERS = 2000
WIDEST_PLAIN_RANGE = 10
FEWEST_FIELD_CHARACTERS = 400


class FieldDiff(NamedTuple):
    names: tuple[str, str]  # on the left and on the right
    blocks: list[DiffBlock]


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
            return [10**power for power in range(0, len(str(self.most)), 2 if self.most >= 10**5 else 1)]
        step = max(int(round_step(self.most, 4)), 1)
        return list(range(step, self.most + 1, step))

    def height(self, count: int) -> str:
        return f"{math.log1p(count) / math.log1p(self.most) if self.is_log else count / self.most:.1%}"


def rendered(template: str, **given: Any) -> str:
    return _TEMPLATES.get_template(template).render(given)


def page(found: Overview) -> str:
    """Render the page within `MOST_BYTES`, by holding less of each fold and then fewer of each list's items."""
    folder = files("neardup.report") / "templates"
    style, script = ((folder / name).read_text("utf-8") for name in ("report.css", "report.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    given = {"found": found, "summary": found.summary, "style": style, "script": script, "script_hash": digest}
    if isinstance(found, Findings):
        given |= {"comparisons": [_diff_pair(found, pair) for pair in found.weakest], "lookup": _lookup(found)}
    template = "pairs.html" if isinstance(found, Findings) else "trim.html"
    fold_room, share = FOLD_CHARACTERS, 1.0
    while True:
        html = rendered(template, **given, fold_room=fold_room, share=share)
        if len(html.encode()) <= MOST_BYTES:
            return html
        if fold_room > FEWEST_FOLD_CHARACTERS:
            fold_room //= 4
        else:
            share *= 0.7


def _diff_pair(found: Findings, pair: Pair) -> tuple[Pair, list[FieldDiff], bool]:
    fields = diff_fields(found.kept_texts, pair.duplicate_of, found.dropped_texts, pair.id, ROOM)
    texts = *found.kept_texts.of(pair.duplicate_of), *found.dropped_texts.of(pair.id)
    return pair, fields, any(text.is_cut for text in texts)


def diff_fields(lefts: Texts, left_id: str, rights: Texts, right_id: str, room: int) -> list[FieldDiff]:
    names = list(zip_longest(lefts.columns, rights.columns, fillvalue=""))
    room = max(room // max(len(names), 1), FEWEST_FIELD_CHARACTERS)
    fields = []
    for both_names, left, right in zip_longest(names, lefts.of(left_id), rights.of(right_id)):
        if left and right:
            fields.append(FieldDiff(both_names, side_by_side(left.start, right.start, room)))
        elif left or right:
            fields.append(FieldDiff(both_names, list(_one_sided(left or Text(""), right or Text("")))))
    return fields


def _one_sided(left: Text, right: Text) -> Iterator[DiffBlock]:
    """Lay out a field that only one side has, with all but its start folded."""
    starts, rests = zip(_split_start(left), _split_start(right))
    yield DiffBlock([Fragment(starts[0])], [Fragment(starts[1])])
    if hidden := len("".join(rests)):
        yield DiffBlock([Fragment(rests[0])], [Fragment(rests[1])], counted(hidden, "more character"))


def _lookup(found: Findings) -> list[list[Any]]:
    """List the review sheet's rows as [id, keep, duplicate_of, score, text], with as much of their text as fits."""
    members = found.review[:LOOKUP_ROWS]
    sizes = accumulate(LOOKUP_ROW_BYTES + len(f"{member.id}{member.duplicate_of}".encode()) for member in members)
    used = [size for size in sizes if size <= LOOKUP_BYTES / 2]
    room = (LOOKUP_BYTES - max(used, default=0)) // max(len(used), 1)
    rows = []
    for member in members[: len(used)]:
        text = _joined([field.cut_to(room) for field in found.texts_of(member)])
        text = text.cut_to(len(text.start.encode()[:room].decode(errors="ignore")))
        score = None if member.score is None else found.threshold.format(member.score)
        rows.append([member.id, member.keep, member.duplicate_of, score, str(text)])
    return rows


def _name(name: object) -> str:
    return str(Text(str(name)).cut_to(NAME_CHARACTERS))


def _joined(fields: list[Text]) -> Text:
    values = (field.start.strip() for field in fields)
    return Text(" · ".join(filter(None, values)), any(field.is_cut for field in fields))


def _split_start(text: Text) -> tuple[str, str]:
    """Split a text into the start that shows and the rest, which is folded."""
    whole = str(text)
    end = word_start(whole, EXCERPT_CHARACTERS) if len(whole) > 1.5 * EXCERPT_CHARACTERS else len(whole)
    return whole[:end], whole[end:]


def _split_end(folded: str) -> tuple[str, str]:
    """Split folded text into what stays folded and the end, which shows."""
    start = word_start(folded, len(folded) - EXCERPT_CHARACTERS // 4)
    return folded[:start], folded[start:]


def _truncated(fragments: list[Fragment], room: int) -> list[Fragment]:
    starts = accumulate((len(piece.text) for piece in fragments), initial=0)
    return [Fragment(text[: room - start], mark) for (text, mark), start in zip(fragments, starts) if start < room]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("neardup.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
_TEMPLATES.filters.update(n="{:,}".format, percent=percent, shown_path=shown_path, quoted=shlex.quote)
_TEMPLATES.filters.update(counted=counted, agreeing=agreeing, name=_name, joined=_joined)
_TEMPLATES.filters.update(split_start=_split_start, split_end=_split_end, truncated=_truncated)
_TEMPLATES.globals.update(axis=Axis.of, zip=zip, headline=headline, totals=totals)
