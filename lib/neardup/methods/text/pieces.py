"""The shingles of one text that is too long to hold."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from neardup.kernels.core.ragged import Ragged, from_arrow, from_matrix
from neardup.kernels.text.tokens import SPACE
from neardup.methods.text.shingling import Shingler

PIECE_BYTES = 1 << 20
# A cut is looked for among this many words at the end of what has been read.
LAST_WORDS = 16


def shingles_in_pieces(shingler: Shingler, pieces: Iterable[bytes], scope: np.ndarray) -> Iterator[Ragged]:
    """Yield sets whose union is the text's shingles. It may come cut anywhere. `scope` is as in `Shingler.units`."""
    carried, reached_a_window = np.empty(0, np.uint8), False
    for text in _safely_cut(shingler, pieces):
        units = _units(shingler, text, scope)
        if not len(units):
            continue
        if reached_a_window or len(carried):
            units = _joined(shingler, carried, units)
        carried = units[max(0, len(units) - shingler.ngram + 1) :].copy()
        if len(units) >= shingler.ngram:
            reached_a_window = True
            yield shingler.shingles(from_matrix(units[None]))
    if len(carried) and not reached_a_window:
        yield shingler.shingles(from_matrix(carried[None]))


def _units(shingler: Shingler, text: bytes, scope: np.ndarray) -> np.ndarray:
    return shingler.units(from_arrow(pa.array([text], pa.large_binary())), scope).values


def _joined(shingler: Shingler, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.concatenate([left, np.array([] if shingler.unit == "word" else [SPACE], np.uint8), right])


def _safely_cut(shingler: Shingler, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the text anew at spaces that change no token. Only a sign looks across a space, for its number."""
    held, due = bytearray(), PIECE_BYTES
    for piece in pieces:
        held += piece
        if len(held) < due:
            continue
        # The first part is all the earlier text, and the last may be half a word.
        parts = bytes(held).rsplit(maxsplit=LAST_WORDS)
        cuts = range(2, len(parts) - 1)
        cut = next((cut for cut in cuts if _stand_apart(shingler, parts[1:cut], parts[cut:-1])), None)
        if cut:
            yield b" ".join(parts[:cut])
            held = bytearray(b" ".join(parts[cut:]) + (b" " if held[-1:].isspace() else b""))
        due = PIECE_BYTES if cut else 2 * len(held)
    yield bytes(held)


def _stand_apart(shingler: Shingler, left: list[bytes], right: list[bytes]) -> bool:
    """Whether both runs of words hold a token, and are read alone as they are together."""
    apart, together = np.zeros((2, 1), np.uint64)
    first, second = (_units(shingler, b" ".join(words), apart) for words in (left, right))
    whole = _units(shingler, b" ".join(left + right), together)
    has_tokens = len(first) > 0 and len(second) > 0
    return has_tokens and apart[0] == together[0] and np.array_equal(_joined(shingler, first, second), whole)
