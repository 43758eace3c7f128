"""Moving the ends of a cut to where no word or number is broken. Places are those of `places.token_places`."""

import numpy as np

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U, load_word
from neardup.kernels.text.unicode import decode
from neardup.kernels.text.unicode_tables import ALONE, ALPHANUMERIC, DECIMAL, KIND, WHITE_SPACE, Tables

MOST_TOKENS_GIVEN_UP = 8
# The no-break, figure, thin and narrow spaces, which group a number's digits in many languages.
_DIGIT_SPACES = (0x00A0, 0x2007, 0x2009, 0x202F)


@kernel
def whole_words(
    text: np.ndarray,
    token_offsets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    tables: Tables,
    firsts: np.ndarray,
    stops: np.ndarray,
) -> None:
    """Narrow ranges of tokens, in place, to the nearest breaks between words. An end with no break near it stays."""
    for cut in range(len(firsts)):
        first, stop = firsts[cut], stops[cut]
        row = np.searchsorted(token_offsets, first, "right") - 1
        row_first, row_stop = token_offsets[row], token_offsets[row + 1]
        for token in range(first, first + MOST_TOKENS_GIVEN_UP + 1):
            if token in (row_first, row_stop) or _starts_word(text, starts, ends, tables, token):
                firsts[cut] = token
                break
        for token in range(stop, stop - MOST_TOKENS_GIVEN_UP - 1, -1):
            if token in (row_first, row_stop) or _starts_word(text, starts, ends, tables, token):
                stops[cut] = token
                break


@kernel
def _starts_word(text: np.ndarray, starts: np.ndarray, ends: np.ndarray, tables: Tables, token: int) -> bool:
    """Whether white space parts a token from the one before, or either is a letter of a script without spaces."""
    at, gap_end = np.int64(ends[token - 1]), np.int64(starts[token])
    if at > gap_end:  # one character makes both
        return False
    before, after = _point_at(text, starts[token - 1], at)[0], _point_at(text, gap_end, ends[token])[0]
    if _is_unspaced_letter(before, tables) or _is_unspaced_letter(after, tables):
        return True
    is_among_digits = tables.classes[before] & tables.classes[after] & DECIMAL
    while at < gap_end:
        point, length = _point_at(text, at, gap_end)
        if tables.classes[point] & WHITE_SPACE and not (is_among_digits and point in _DIGIT_SPACES):
            return True
        at += length
    return False


@inlined
def _point_at(text: np.ndarray, at: np.int64, stop: np.int64) -> tuple[np.int64, np.int64]:
    point, length = decode(load_word(text, U(at)), U(stop - at))
    return np.int64(point), np.int64(length)


@inlined
def _is_unspaced_letter(point: np.int64, tables: Tables) -> bool:
    return tables.traits[point] & KIND == ALONE and tables.classes[point] & ALPHANUMERIC != 0
