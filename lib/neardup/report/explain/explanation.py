"""The account of one row or of two, as a terminal and a notebook show it."""

import re
from dataclasses import dataclass, field

from neardup.report.explain.history import Event
from neardup.report.render.diff import DiffBlock, Fragment
from neardup.report.render.page import FieldDiff, rendered

# These would move a terminal's cursor, or turn its text around.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(repr=False)
class Explanation:
    verdict: str
    """Of the first row: kept, dropped, matched, unmatched, trimmed, deleted, or left out."""
    keeper: str | None = None
    """The row that it was dropped for, or its best match."""
    score: float | None = None
    """Against the second row if one was given, and else against the keeper."""
    sentences: list[str] = field(default_factory=list)
    history: list[Event] = field(default_factory=list)
    """For a store: the batches that brought the first row or changed its verdict. The sentences tell them too."""
    sides: tuple[str, str] = ("", "")
    differences: list[FieldDiff] = field(default_factory=list)

    def __repr__(self) -> str:
        lines = list(self.sentences)
        width = max(map(len, self.sides))
        for names, blocks in self.differences:
            lines += ["", *filter(None, [" / ".join(dict.fromkeys(filter(None, names)))])]
            for block in blocks:
                lines += [f"  ... {block.fold} ..."] if block.fold else self._diff_lines(block, width)
        return _CONTROLS.sub("�", "\n".join(lines))

    def _diff_lines(self, block: DiffBlock, width: int) -> list[str]:
        sides = zip(self.sides, (block.left, block.right), ("[-{}-]", "{{+{}+}}"))
        return [f"  {side:<{width}}  {_marked(fragments, mark)}" for side, fragments, mark in sides if fragments]

    def _repr_html_(self) -> str:
        return rendered("notebook_explanation.html", explanation=self)


def _marked(fragments: list[Fragment], mark: str) -> str:
    return " ".join("".join(mark.format(text) if is_changed else text for text, is_changed in fragments).split())
