"""Two texts side by side, with their differences marked and long runs folded."""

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
WORDS_A_CHUNK = 11
# difflib is quadratic at worst, so a hunk with more pairs of words than this is marked as wholly different.
MOST_WORD_PAIRS = 2_000_000
# In characters: shown on each side of a change; the most shown of one change; the most shown of one pair.
CONTEXT, LONGEST_CHANGE, ROOM = 140, 500, 3000


class Fragment(NamedTuple):
    text: str
    is_changed: bool = False


class DiffBlock(NamedTuple):
    left: list[Fragment]
    right: list[Fragment]
    fold: str = ""  # what a folded block holds, in words; a block that shows has none

    @property
    def length(self) -> int:
        return max(sum(len(piece.text) for piece in fragments) for fragments in (self.left, self.right))

    @property
    def is_same(self) -> bool:
        return not any(piece.is_changed for piece in (*self.left, *self.right))


class Hunk(NamedTuple):
    is_equal: bool
    left: str
    right: str


def side_by_side(left: str, right: str, room: int = ROOM) -> list[DiffBlock]:
    """Lay out both texts whole, in blocks that start at the same place. White space is no difference."""
    hunks = list(_merged(_align(left.lstrip(), right.lstrip())))
    fits = len(left) + len(right) <= room / 2
    blocks = [DiffBlock([], [])]
    for number, hunk in enumerate(hunks):
        if room <= 0 and not hunk.is_equal and not blocks[-1].fold:
            more = sum(not later.is_equal for later in hunks[number:])
            blocks.append(DiffBlock([], [], counted(more, "more difference")))
        if not (fits or blocks[-1].fold):
            head, middle, tail = _split(hunk, number == 0, number == len(hunks) - 1)
            if (hidden := max(len(middle.left), len(middle.right))) > CONTEXT:
                room -= _append(blocks[-1], head)
                nature = "the same" if middle.is_equal else "that differ"
                blocks.append(DiffBlock([], [], f"{hidden:,} characters {nature}"))
                _append(blocks[-1], middle)
                blocks.append(DiffBlock([], []))
                hunk = tail
        room -= _append(blocks[-1], hunk)
    return [block for block in blocks if block.left or block.right]


def word_start(text: str, position: int) -> int:
    """Find the start of the word at a position, or return the position if that is not near."""
    if position >= len(text):
        return len(text)
    return max(text.rfind(space, max(position - 30, 0), position) for space in " \n") + 1 or position


def _split(hunk: Hunk, is_first: bool, is_last: bool) -> list[Hunk]:
    """Split a hunk into the start that shows, the middle that may fold, and the end that shows."""
    if not hunk.is_equal:
        before = after = LONGEST_CHANGE // 2
    elif is_first and is_last:
        before, after = 3 * CONTEXT, 0
    else:
        before, after = 0 if is_first else CONTEXT, 0 if is_last else CONTEXT

    def parts(text: str) -> tuple[str, str, str]:
        start = word_start(text, before)
        end = max(start, word_start(text, max(len(text) - after, 0)))
        return text[:start], text[start:end], text[end:]

    return [Hunk(hunk.is_equal, *sides) for sides in zip(parts(hunk.left), parts(hunk.right))]


def _append(block: DiffBlock, hunk: Hunk) -> int:
    """Add a hunk to a block, and return the number of characters added."""
    for fragments, text in ((block.left, hunk.left), (block.right, hunk.right)):
        marked = "" if hunk.is_equal else text.rstrip()
        fragments.extend(piece for piece in (Fragment(marked, True), Fragment(text[len(marked) :])) if piece.text)
    return len(hunk.left) + len(hunk.right)


def _align(left: str, right: str) -> Iterator[Hunk]:
    """Diff by chunks first, since few of them repeat, and then by the words of those that differ."""
    if left == right:
        yield Hunk(True, left, right)
        return
    for hunk in _hunks(_chunks(left), _chunks(right)):
        words = ([], []) if hunk.is_equal else (_WORD.findall(hunk.left), _WORD.findall(hunk.right))
        if 0 < len(words[0]) * len(words[1]) <= MOST_WORD_PAIRS:
            yield from _hunks(*words)
        else:
            yield hunk


def _hunks(left: Sequence[str], right: Sequence[str]) -> Iterator[Hunk]:
    keys, other_keys = ([" ".join(piece.split()) for piece in side] for side in (left, right))
    for tag, start, end, other_start, other_end in SequenceMatcher(None, keys, other_keys).get_opcodes():
        yield Hunk(tag == "equal", "".join(left[start:end]), "".join(right[other_start:other_end]))


def _chunks(text: str) -> list[str]:
    """Cut a text at words chosen by their content, so that an insertion shifts none of the later chunks."""
    letters = np.frombuffer(f"{text}    ".encode("utf-32-le"), np.uint32)
    is_space = (letters == ord(" ")) | (letters == ord("\n"))
    is_letter = ((letters > ord(" ")) & (letters < 0x7F)) | ((letters > 0xA0) & (letters < 0x1680))
    starts = np.flatnonzero((is_space[:-1] & is_letter[1:]) | _STANDS_ALONE.take(letters[1:], mode="clip")) + 1
    mixed = sum(letters[starts + offset] * 31**offset for offset in range(5))
    edges = [0, *starts[mixed % WORDS_A_CHUNK == 0].tolist(), len(text)]
    return [text[start:end] for start, end in pairwise(edges) if end > start]


def _merged(hunks: Iterator[Hunk]) -> Iterator[Hunk]:
    for is_equal, run in groupby(hunks, lambda hunk: hunk.is_equal):
        _, lefts, rights = zip(*run)
        yield Hunk(is_equal, "".join(lefts), "".join(rights))
