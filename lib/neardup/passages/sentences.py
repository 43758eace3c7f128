"""Where sentences and lines end. A stop that may belong to an abbreviation ends nothing, so that `trim` cuts less."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from neardup.kernels.core.ragged import Ragged

_LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"
# Chinese and Japanese put no space after these.
_UNSPACED_STOPS = "。｡！？"
# Latin, Devanagari, Arabic, Urdu, Armenian, Ethiopic, Myanmar and Khmer.
_STOPS = ".!?…।॥؟۔։።။។"
_CLOSERS = "\"'”’»)\\]*_」』）】》〉"
_POSSIBLE_END = re.compile(
    f"[{_LINE_BREAKS}]+|(?P<stop>[{_STOPS}{_UNSPACED_STOPS}]+)(?P<closers>(?:[ \xa0\u202f]»(?!\\w))?[{_CLOSERS}]*)"
)
_NEXT_LETTER = re.compile(r"\s\W*(\w?)")
_WORD_BACKWARDS = re.compile(r"\w*")
_LIST_NUMBER = re.compile(r"\W*(?:\d+(?:\.\d+)*|[ivx]+|[IVX]+)")
# Only those that a capital often follows. Before a small letter or a digit, any short word is taken for one.
_ABBREVIATION = re.compile(
    "mr|mrs|ms|messrs|dr|prof|rev|hon|st|mt|ft|jr|sr|gen|col|maj|capt|lt|sgt|adm|gov|sen|rep|pres|inc|corp|co|ltd|bros"
    "|dept|univ|ave|blvd|vs|cf|al|etc|viz|approx|incl|fig|vol|sec|ch|mme|mlle|sra|dra|hr|fr|nr|bzw|ca|vgl|ул|им|проф"
)
_CONTEXT, _LONGEST_SHORT_WORD = 24, 4


def sentence_bounds(raw: Ragged) -> np.ndarray:
    """Find the byte at which each sentence or line of these rows starts, and then the end of the last row."""

    def sizes() -> Iterator[int]:
        yield 0
        for first, stop in pairwise(raw.offsets):
            text, start = _decoded(raw.values[first:stop]), 0
            for end in _sentence_ends(text):
                yield _bytes_in(text[start:end])
                start = end

    return np.cumsum(np.fromiter(sizes(), np.int64))


def without_outer_space(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Narrow a range of bytes past the white space at its ends."""
    piece = _decoded(text[start:end])
    return end - _bytes_in(piece.lstrip()), start + _bytes_in(piece.rstrip())


def _sentence_ends(text: str) -> Iterator[int]:
    start = 0
    for found in _POSSIBLE_END.finditer(text):
        if not found["stop"] or _ends_sentence(text, start, found):
            start = found.end()
            yield start
    yield len(text)


def _ends_sentence(text: str, sentence_start: int, found: re.Match[str]) -> bool:
    stop, at, end = found["stop"], found.start(), found.end()
    if stop[-1] in _UNSPACED_STOPS:
        return not (found["closers"] and text.startswith(("と", "って"), end))  # Japanese goes on after a quotation
    if not (following := _NEXT_LETTER.match(text, end, end + _CONTEXT)):
        return False  # as in 2.5 and example.org
    if stop != ".":
        return not following[1].islower()  # as in "Why?" she asked
    if at - sentence_start <= _CONTEXT and _LIST_NUMBER.fullmatch(text, sentence_start, at):
        return False
    backwards = text[max(at - _CONTEXT, 0) : at][::-1]
    word = _WORD_BACKWARDS.match(backwards)[0][::-1]  # type: ignore[index]
    before_word = backwards[len(word) : len(word) + 1]
    if word.isdecimal():  # German and others write the 3rd as "3."
        return (len(word) > 2 or before_word != " ") and not following[1].islower()
    is_initial = len(word) == 1 and word.lower() != word.upper() and before_word not in ("'", "’")
    if is_initial or _ABBREVIATION.fullmatch(word.lower()):
        return False
    may_be_shortened = word.isalpha() and (len(word) <= _LONGEST_SHORT_WORD or word[0].isupper())
    return not (may_be_shortened and (following[1].islower() or following[1].isdecimal()))


def _decoded(text: np.ndarray) -> str:
    return text.tobytes().decode(errors="surrogateescape")


def _bytes_in(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
