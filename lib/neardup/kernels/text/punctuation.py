"""Which ASCII punctuation in normalised text is a token, and the numbers that --numbers-must-match compares."""

import string

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U, byte_class, load_word, padded, trailing_zeros
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.text.tokens import JOINT, SYMBOLS
from neardup.kernels.text.unicode import decode
from neardup.kernels.text.unicode_tables import (
    ALPHANUMERIC,
    CURRENCY,
    DECIMAL,
    MATHS,
    SMALL_LETTER,
    WHITE_SPACE,
    unicode_tables,
)

_DASH, _POINT = ord("-"), ord(".")
_SIGNS, _SEPARATORS = tuple(b"-*/%^"), tuple(b".,:")
_signs_at, _separators_at = byte_class(bytes(_SIGNS)), byte_class(bytes(_SEPARATORS))
_punctuation_at = byte_class(bytes(set(string.punctuation.encode()) - set(SYMBOLS)))
_spaces_at = byte_class(string.whitespace.encode())
# Without decoding, any byte beyond ASCII may be part of a digit or a currency symbol.
_numeric_at = byte_class(b"$0123456789" + bytes(range(128, 256)))

_ASCII_CLASSES = np.zeros(128, np.uint8)
_ASCII_CLASSES[list(string.whitespace.encode())] = WHITE_SPACE
_ASCII_CLASSES[list(string.digits.encode())] = DECIMAL | ALPHANUMERIC
_ASCII_CLASSES[list(string.ascii_lowercase.encode())] = SMALL_LETTER | ALPHANUMERIC
_ASCII_CLASSES[list(b"+<=>|~")] = MATHS
_ASCII_CLASSES[ord("$")] = CURRENCY
_IN_CODE = np.append(_ASCII_CLASSES & ALPHANUMERIC != 0, np.zeros(128, bool))


def classes_for(text: Ragged) -> np.ndarray:
    """Choose the table of character classes. ASCII text is spared the time that Unicode's takes to load."""
    return _ASCII_CLASSES if text.values.max() < 128 else unicode_tables().classes


def marks_in(text: Ragged, punctuation: str) -> np.ndarray:
    """Set a bit for each byte of punctuation that is a token under this value of --punctuation."""
    marks = np.zeros(len(text.values) // 64, U)
    if punctuation == "numbers":
        _mark_beside_numbers(*text, classes_for(text), marks)
    elif punctuation == "all":
        _mark_all(text.values, marks)
    return marks


@kernel
def _mark_all(text: np.ndarray, marks: np.ndarray) -> None:
    for block in range(len(marks)):
        marks[block] = _punctuation_at(text, U(64 * block))


@kernel
def _mark_beside_numbers(text: np.ndarray, offsets: np.ndarray, classes: np.ndarray, marks: np.ndarray) -> None:
    """Mark the signs and separators of numbers. Bit masks rule out nearly all punctuation, and the rest is read."""
    row = 0
    for block in range(len(marks)):
        first = U(64 * block)
        numeric, spaces = _numeric_at(text, first), _spaces_at(text, first)
        # The carry of an addition runs through spaces.
        after_number = spaces + (numeric << U(1) | U(1))
        before_digit = numeric >> U(1) | U(1 << 63)
        separators = _separators_at(text, first) & before_digit
        before_number = before_digit | separators >> U(1)
        for distance in (U(1), U(2), U(4), U(8), U(16), U(32)):
            before_number |= (before_number & spaces) >> distance
            spaces &= spaces << distance
        pending = separators | _signs_at(text, first) & (after_number | before_number)
        while pending:
            bit = trailing_zeros(pending)
            pending &= pending - U(1)
            at: int = np.int64(first + bit)  # type: ignore[assignment]
            while offsets[row + 1] <= at:
                row += 1
            marks[block] |= U(_belongs_to_number(text, at, offsets[row], offsets[row + 1], classes)) << bit


@inlined
def _following(text: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """Decode the code point at `at`, or 0 at the row's end, and tell where the next begins."""
    if at < stop and text[at] == JOINT:
        at += 1
    if at >= stop:
        return 0, stop
    point, length = decode(load_word(text, U(at)), U(stop - at))
    return np.int64(point), at + np.int64(length)  # type: ignore[return-value]


@inlined
def _preceding(text: np.ndarray, at: int, start: int) -> tuple[int, int]:
    """Decode the code point before `at`, or 0 at the row's start, and tell where it begins."""
    if at > start and text[at - 1] == JOINT:
        at -= 1
    if at <= start:
        return 0, start
    first = at - 1
    while text[first] & 0xC0 == 0x80:
        first -= 1
    return np.int64(decode(load_word(text, U(first)), U(at - first))[0]), first  # type: ignore[return-value]


@kernel
def _stands_by_number(text: np.ndarray, at: int, end: int, start: int, stop: int, classes: np.ndarray) -> bool:
    """Whether a number ends before `at` or begins after `end`, spaces and a currency symbol aside."""
    point, at = _preceding(text, at, start)
    while classes[point] & WHITE_SPACE:
        point, at = _preceding(text, at, start)
    if classes[point] & DECIMAL:
        return True
    point, end = _following(text, end, stop)
    while classes[point] & WHITE_SPACE:
        point, end = _following(text, end, stop)
    if classes[point] & CURRENCY:
        point, end = _following(text, end, stop)
    if point == _POINT:
        point, end = _following(text, end, stop)
    return classes[point] & DECIMAL != 0


@inlined
def _belongs_to_number(text: np.ndarray, at: int, start: int, stop: int, classes: np.ndarray) -> bool:
    """Whether the sign or separator at `at` is part of a number."""
    mark, before, after = text[at], _preceding(text, at, start)[0], _following(text, at + 1, stop)[0]
    if mark in _SEPARATORS:
        starts_number = mark == _POINT and before != _POINT and not classes[before] & ALPHANUMERIC
        return classes[after] & DECIMAL != 0 and (starts_number or classes[before] & DECIMAL != 0)
    if mark == _DASH and (classes[before] | classes[after]) & SMALL_LETTER:
        return False  # a hyphen
    return _stands_by_number(text, at, at + 1, start, stop, classes)


def glued(text: Ragged) -> Ragged:
    """Remove any `-`, `/` or `.` inside a word, which shops put into one model number in different places."""
    inner = np.flatnonzero(np.isin(text.values, list(b"-/.")))
    inner = inner[_IN_CODE[text.values[inner - 1]] & _IN_CODE[text.values[inner + 1]]]
    inner = inner[~np.isin(inner, text.offsets) & ~np.isin(inner + 1, text.offsets)]
    return Ragged(padded(np.delete(text.values, inner)), text.offsets - np.searchsorted(inner, text.offsets))


def hash_numbers(text: Ragged, with_signs: bool, states: np.ndarray) -> None:
    """Fold each row's runs of digits, of any script, into its state, with the signs and operators beside them."""
    marks = marks_in(text, "numbers" if with_signs else "none")
    _hash_numbers(*text, classes_for(text), marks, MATHS if with_signs else 0, states)


@kernel
def _hash_numbers(
    text: np.ndarray, offsets: np.ndarray, classes: np.ndarray, marks: np.ndarray, operators: int, states: np.ndarray
) -> None:
    for row in range(len(states)):
        start, stop, state, in_number = offsets[row], offsets[row + 1], states[row], False
        at = start
        while at < stop:
            point, length = decode(load_word(text, U(at)), U(stop - at))
            end = at + np.int64(length)
            is_digit = classes[point] & DECIMAL != 0
            if is_digit:
                state = mix(state + (point << U(1) | U(in_number)))
            elif marks[at >> 6] >> U(at & 63) & U(1) or (
                classes[point] & operators and _stands_by_number(text, at, end, start, stop, classes)
            ):
                state = mix(state + (point << U(1)))
            at, in_number = end, is_digit
        states[row] = state
