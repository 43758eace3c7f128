"""Two texts side by side, with what differs marked and long stretches left out."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import NamedTuple

# These are not the tokens that were compared: people want to see case and punctuation differ too.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"
_MARKS = "".join(letter for letter in map(chr, range(0xE00, 0x3100)) if unicodedata.category(letter).startswith("M"))
_WORD = re.compile(rf"(?:[^\s!-/:-@\[-^`{{-~{_UNSPACED}]+|\S[{_MARKS}]*)\s*")
WORDS_A_PASSAGE = 8
# difflib is quadratic at worst, so two stretches larger than this together are marked as wholly different.
MOST_WORD_PAIRS = 2_000_000
# In characters: kept on each side of a change; the most shown of one change; the most shown of one pair.
CONTEXT, LONGEST_CHANGE, ROOM = 140, 500, 3000

Opcode = tuple[bool, int, int, int, int]  # whether two stretches are equal, and where each starts and ends


class Span(NamedTuple):
    kind: str  # "same", "changed", or "gap" for a note on what is left out
    text: str


class Block(NamedTuple):
    left: list[Span]
    right: list[Span]
    skipped_after: str = ""


def side_by_side(left: str, right: str, room: int = ROOM) -> list[Block]:
    """Blocks that start at the same place in both texts. White space does not count as a difference."""
    a, b = _WORD.findall(left), _WORD.findall(right)
    stretches = list(_merged(_align([word.rstrip() for word in a], [word.rstrip() for word in b])))
    fits = len(left) + len(right) <= room / 2
    blocks: list[Block] = []
    block = Block([], [])
    for number, (is_equal, a_start, a_end, b_start, b_end) in enumerate(stretches):
        if room <= 0 and not is_equal:
            more = sum(not stretch[0] for stretch in stretches[number:])
            return [*blocks, block._replace(skipped_after=f"{more:,} more difference{'s' * (more > 1)}")]
        sides = a[a_start:a_end], b[b_start:b_end]
        before = CONTEXT * (1 if number else 3 if len(stretches) == 1 else 0)
        head, tail = _within(sides[0], before), _within(sides[0][::-1], CONTEXT * (number < len(stretches) - 1))
        skipped = len("".join(sides[0][head : len(sides[0]) - tail]))
        if is_equal and not fits and skipped > CONTEXT:
            room -= _append(block, "same", [words[:head] for words in sides])
            blocks.append(block._replace(skipped_after=f"{skipped:,} characters the same"))
            block = Block([], [])
            sides = sides[0][len(sides[0]) - tail :], sides[1][len(sides[1]) - tail :]
        room -= _append(block, "same" if is_equal else "changed", sides, LONGEST_CHANGE if not fits else room)
    return [*blocks, block] if block.left or block.right else blocks


def _within(words: Sequence[str], characters: int) -> int:
    """How many of the first words fit."""
    return sum(length <= characters for length in accumulate(map(len, words[:characters])))


def _append(block: Block, kind: str, sides: Sequence[Sequence[str]], longest: int = LONGEST_CHANGE) -> int:
    """Returns the characters added."""
    added = 0
    for spans, words in zip((block.left, block.right), sides):
        text = "".join(words)
        if len(text) > longest + CONTEXT:
            start = "".join(words[: _within(words, longest // 2)]) or text[: longest // 2]
            end = "".join(words[len(words) - _within(words[::-1], longest // 2) :])
            gap = Span("gap", f"{len(text) - len(start) - len(end):,} more characters")
            new = [Span(kind, start), gap, Span(kind, end)]
        else:
            new = [Span(kind, text.rstrip()), Span("same", text[len(text.rstrip()) :])]
        spans.extend(span for span in new if span.text)
        added += sum(len(span.text) for span in new)
    return added


def _align(a: list[str], b: list[str]) -> Iterator[Opcode]:
    """Passages first, since few of them repeat, and then the words of those that differ."""
    a_edges, b_edges = _passage_edges(a), _passage_edges(b)
    left, right = ([tuple(words[i:j]) for i, j in pairwise(edges)] for words, edges in ((a, a_edges), (b, b_edges)))
    for tag, *ends in SequenceMatcher(None, left, right).get_opcodes():
        a_start, a_end, b_start, b_end = a_edges[ends[0]], a_edges[ends[1]], b_edges[ends[2]], b_edges[ends[3]]
        if tag != "replace" or (a_end - a_start) * (b_end - b_start) > MOST_WORD_PAIRS:
            yield tag == "equal", a_start, a_end, b_start, b_end
            continue
        for inner, i, i_end, j, j_end in SequenceMatcher(None, a[a_start:a_end], b[b_start:b_end]).get_opcodes():
            yield inner == "equal", a_start + i, a_start + i_end, b_start + j, b_start + j_end


def _passage_edges(words: list[str]) -> list[int]:
    """Passages end where the words themselves say, so that an insertion shifts none of the later ones."""
    ends = (
        end
        for end in range(2, len(words))
        if zlib.crc32((words[end - 2] + words[end - 1]).encode()) % WORDS_A_PASSAGE == 0
    )
    return [0, *ends, len(words)]


def _merged(stretches: Iterator[Opcode]) -> Iterator[Opcode]:
    held = next(stretches)
    for stretch in stretches:
        if stretch[0] == held[0]:
            held = held[0], held[1], stretch[2], held[3], stretch[4]
        else:
            yield held
            held = stretch
    yield held
