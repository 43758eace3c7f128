"""Two texts side by side, with what differs marked and long stretches folded."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from neardup.wording import counted

# These words are not the tokens that were compared: people want to see case and punctuation differ too.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"
_MARKS = "".join(letter for letter in map(chr, range(0xE00, 0x3100)) if unicodedata.category(letter).startswith("M"))
_WORD = re.compile(rf"(?:[^\s!-/:-@\[-^`{{-~{_UNSPACED}]+|\S[{_MARKS}]*)\s*")
_STANDS_ALONE = np.zeros(1 << 16, bool)
_STANDS_ALONE[list(map(ord, re.sub(f"[^{_UNSPACED}]|[{_MARKS}]", "", "".join(map(chr, range(1 << 16))))))] = True
WORDS_A_PASSAGE = 11
# difflib is quadratic at worst, so two stretches larger than this together are marked as wholly different.
MOST_WORD_PAIRS = 2_000_000
# In characters: shown on each side of a change; the most shown of one change; the most shown of one pair.
CONTEXT, LONGEST_CHANGE, ROOM = 140, 500, 3000


class Span(NamedTuple):
    text: str
    is_changed: bool = False


class Block(NamedTuple):
    left: list[Span]
    right: list[Span]
    fold: str = ""  # what a folded block holds, in words; a block that shows has none

    @property
    def length(self) -> int:
        return max(sum(len(span.text) for span in spans) for spans in (self.left, self.right))

    @property
    def is_same(self) -> bool:
        return not any(span.is_changed for span in (*self.left, *self.right))


class Stretch(NamedTuple):
    is_equal: bool
    left: str
    right: str


def side_by_side(left: str, right: str, room: int = ROOM) -> list[Block]:
    """Both texts whole, in blocks that start at the same place. White space does not count as a difference."""
    stretches = list(_merged(_align(left.lstrip(), right.lstrip())))
    fits = len(left) + len(right) <= room / 2
    blocks = [Block([], [])]
    for number, stretch in enumerate(stretches):
        if room <= 0 and not stretch.is_equal and not blocks[-1].fold:
            more = sum(not later.is_equal for later in stretches[number:])
            blocks.append(Block([], [], counted(more, "more difference")))
        if not (fits or blocks[-1].fold):
            head, middle, tail = _split(stretch, number == 0, number == len(stretches) - 1)
            if (hidden := max(len(middle.left), len(middle.right))) > CONTEXT:
                room -= _append(blocks[-1], head)
                nature = "the same" if middle.is_equal else "that differ"
                blocks.append(Block([], [], f"{hidden:,} characters {nature}"))
                _append(blocks[-1], middle)
                blocks.append(Block([], []))
                stretch = tail
        room -= _append(blocks[-1], stretch)
    return [block for block in blocks if block.left or block.right]


def word_start(text: str, position: int) -> int:
    """Where the word at a position starts, if that is near."""
    if position >= len(text):
        return len(text)
    return max(text.rfind(space, max(position - 30, 0), position) for space in " \n") + 1 or position


def _split(stretch: Stretch, is_first: bool, is_last: bool) -> list[Stretch]:
    """What shows at the start of a stretch, what may fold, and what shows at its end."""
    if not stretch.is_equal:
        before = after = LONGEST_CHANGE // 2
    elif is_first and is_last:
        before, after = 3 * CONTEXT, 0
    else:
        before, after = 0 if is_first else CONTEXT, 0 if is_last else CONTEXT

    def parts(text: str) -> tuple[str, str, str]:
        start = word_start(text, before)
        end = max(start, word_start(text, max(len(text) - after, 0)))
        return text[:start], text[start:end], text[end:]

    return [Stretch(stretch.is_equal, *sides) for sides in zip(parts(stretch.left), parts(stretch.right))]


def _append(block: Block, stretch: Stretch) -> int:
    """Returns the characters added."""
    for spans, text in ((block.left, stretch.left), (block.right, stretch.right)):
        marked = "" if stretch.is_equal else text.rstrip()
        spans.extend(span for span in (Span(marked, True), Span(text[len(marked) :])) if span.text)
    return len(stretch.left) + len(stretch.right)


def _align(left: str, right: str) -> Iterator[Stretch]:
    """Passages first, since few of them repeat, and then the words of those that differ."""
    if left == right:
        yield Stretch(True, left, right)
        return
    for stretch in _stretches(_passages(left), _passages(right)):
        words = ([], []) if stretch.is_equal else (_WORD.findall(stretch.left), _WORD.findall(stretch.right))
        if 0 < len(words[0]) * len(words[1]) <= MOST_WORD_PAIRS:
            yield from _stretches(*words)
        else:
            yield stretch


def _stretches(left: Sequence[str], right: Sequence[str]) -> Iterator[Stretch]:
    keys, other_keys = ([" ".join(piece.split()) for piece in side] for side in (left, right))
    for tag, start, end, other_start, other_end in SequenceMatcher(None, keys, other_keys).get_opcodes():
        yield Stretch(tag == "equal", "".join(left[start:end]), "".join(right[other_start:other_end]))


def _passages(text: str) -> list[str]:
    """Passages start where the words themselves say, so that an insertion shifts none of the later ones."""
    letters = np.frombuffer(f"{text}    ".encode("utf-32-le"), np.uint32)
    is_space = (letters == ord(" ")) | (letters == ord("\n"))
    is_letter = ((letters > ord(" ")) & (letters < 0x7F)) | ((letters > 0xA0) & (letters < 0x1680))
    starts = np.flatnonzero((is_space[:-1] & is_letter[1:]) | _STANDS_ALONE.take(letters[1:], mode="clip")) + 1
    mixed = sum(letters[starts + offset] * 31**offset for offset in range(5))
    edges = [0, *starts[mixed % WORDS_A_PASSAGE == 0].tolist(), len(text)]
    return [text[start:end] for start, end in pairwise(edges) if end > start]


def _merged(stretches: Iterator[Stretch]) -> Iterator[Stretch]:
    for is_equal, run in groupby(stretches, lambda stretch: stretch.is_equal):
        _, lefts, rights = zip(*run)
        yield Stretch(is_equal, "".join(lefts), "".join(rights))
