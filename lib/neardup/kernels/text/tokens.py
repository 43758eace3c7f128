"""Splitting text into tokens, and tokens into the units of a shingle.

Text here has been through `unicode.normalise`, after which every byte beyond ASCII but JOINT is part of a token.
Its offsets start at 0 and its bytes are `padded`. `marks` has a bit for each byte: punctuation that is a token.
"""

import string
from typing import NamedTuple

import numpy as np

from neardup.kernels.core.bits import mix, popcount
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U, byte_class, load_word, store_word, trailing_zeros
from neardup.kernels.core.ragged import Ragged

SPACE = ord(" ")
HIGH_BITS = U(0x8080808080808080)
SYMBOLS = list(b"$+<=>|~")
# An ASCII symbol is a token by itself. One that carries a mark is written as a byte that UTF-8 never uses.
STAND_INS = list(range(0xF5, 0xF5 + len(SYMBOLS)))
# Stands between two tokens that nothing parted in the text. UTF-8 never uses it either.
JOINT = 0xFF

_LETTERS = (string.ascii_lowercase + string.digits).encode() + bytes(range(128, JOINT))
_letters_at, _symbols_at = byte_class(_LETTERS), byte_class(bytes(SYMBOLS))
_SPELLED = np.arange(256, dtype=np.uint8)
_SPELLED[STAND_INS] = SYMBOLS
_FIRST_BYTES = np.array([256 ** min(count, 8) - 1 for count in range(17)], U)
_LATER_BYTES = np.array([256 ** max(count - 8, 0) - 1 for count in range(17)], U)


class Tokens(NamedTuple):
    """Where the tokens of a text are, as bit masks, which spare a mispredicted branch for each token."""

    text: Ragged
    starts: np.ndarray  # a bit for each byte that starts a token
    continues: np.ndarray  # a bit for each other byte of a token
    offsets: np.ndarray  # the number of tokens before each row


def find_tokens(text: Ragged, marks: np.ndarray) -> Tokens:
    found = Tokens(text, np.empty_like(marks), np.empty_like(marks), np.empty_like(text.offsets))
    _find_tokens(*text, marks, found.starts, found.continues, found.offsets)
    return found


@kernel
def _find_tokens(
    text: np.ndarray,
    offsets: np.ndarray,
    marks: np.ndarray,
    starts: np.ndarray,
    continues: np.ndarray,
    token_offsets: np.ndarray,
) -> None:
    row = tokens = 0
    after_letter = U(0)
    for block in range(len(starts)):
        letters, symbols = _letters_at(text, U(64 * block)), _symbols_at(text, U(64 * block)) | marks[block]
        inside = letters & (letters << U(1) | after_letter)
        after_letter = letters >> U(63)
        while row < len(offsets) and offsets[row] < 64 * (block + 1):
            first_byte = U(1) << U(offsets[row] & 63)
            inside &= ~first_byte
            token_offsets[row] = tokens + popcount((letters ^ inside | symbols) & (first_byte - U(1)))
            row += 1
        starts[block], continues[block] = letters ^ inside | symbols, inside
        tokens += popcount(starts[block])


def word_hashes(found: Tokens) -> Ragged:
    """Hash each token to a uint64."""
    hashes = np.empty(found.offsets[-1], U)
    _hash_tokens(found.text.values, found.starts, found.continues, hashes)
    return Ragged(hashes, found.offsets)


@inlined
def _length_from(continues: np.ndarray, at: np.uint64) -> np.uint64:
    """Count the bytes left in a token. Past 16, any larger number is given."""
    return trailing_zeros(~(load_word(continues, at >> U(3)) >> (at & U(7)) >> U(1))) + U(1)


@kernel
def _hash_tokens(text: np.ndarray, starts: np.ndarray, continues: np.ndarray, hashes: np.ndarray) -> None:
    token = U(0)
    for block in range(len(starts)):
        pending = starts[block]
        while pending:
            at = U(64 * block) + trailing_zeros(pending)
            pending &= pending - U(1)
            state = U(0)
            while True:  # 16 bytes a turn, so nearly every token takes one
                length = _length_from(continues, at)
                taken = length if length < U(16) else U(16)
                first = load_word(text, at) & _FIRST_BYTES[taken]
                later = load_word(text, at + U(8)) & _LATER_BYTES[taken]
                state = mix(first ^ mix(later ^ state))
                if length <= U(16):
                    break
                at += U(16)
            hashes[token] = state
            token += U(1)


def joined_tokens(found: Tokens) -> Ragged:
    """Join each row's tokens, with one space between them."""
    joined = Ragged(np.empty(len(found.text.values) + found.offsets[-1], np.uint8), np.zeros_like(found.offsets))
    _join(found.text.values, found.starts, found.continues, found.offsets, *joined)
    return Ragged(joined.values[: joined.offsets[-1]], joined.offsets)


@kernel
def _join(
    text: np.ndarray,
    starts: np.ndarray,
    continues: np.ndarray,
    token_offsets: np.ndarray,
    joined: np.ndarray,
    joined_offsets: np.ndarray,
) -> None:
    end, block, pending = U(0), 0, starts[0]
    for row in range(len(token_offsets) - 1):
        for _ in range(token_offsets[row], token_offsets[row + 1]):
            while not pending:
                block += 1
                pending = starts[block]
            at, first = U(64 * block) + trailing_zeros(pending), end
            pending &= pending - U(1)
            while True:
                length = _length_from(continues, at)
                store_word(joined, end, load_word(text, at))
                store_word(joined, end + U(8), load_word(text, at + U(8)))
                if length <= U(16):
                    break
                at, end = at + U(16), end + U(16)
            joined[first], joined[end + length] = _SPELLED[joined[first]], SPACE
            end += length + U(1)
        if token_offsets[row + 1] > token_offsets[row]:
            end -= U(1)
        joined_offsets[row + 1] = end


def characters(joined: Ragged) -> Ragged:
    """Turn each character into one number: its UTF-8 bytes, which for ASCII are the text itself."""
    if joined.values.max(initial=0) < 128:
        return joined
    packed = Ragged(np.empty(len(joined.values), np.uint32), np.zeros_like(joined.offsets))
    _pack_characters(*joined, *packed)
    return Ragged(packed.values[: packed.offsets[-1]], packed.offsets)


@kernel
def _pack_characters(text: np.ndarray, offsets: np.ndarray, packed: np.ndarray, packed_offsets: np.ndarray) -> None:
    count = character = U(0)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            byte = U(text[U(at)])
            is_first = byte & U(0xC0) != U(0x80)
            character = byte if is_first else character << U(8) | byte
            count += U(is_first)
            packed[count - U(1)] = character
        packed_offsets[row + 1] = count


def split(values: Ragged, separator: int) -> tuple[Ragged, np.ndarray]:
    """Cut rows after each separator. Returns the parts, and the offsets of each row's parts among them."""
    is_end = np.zeros(values.offsets[-1] + 1, bool)
    is_end[1:] = values.values[: values.offsets[-1]] == separator
    is_end[values.offsets] = True
    ends = np.flatnonzero(is_end)
    return Ragged(values.values, ends), np.searchsorted(ends, values.offsets)


@inlined
def hash_bytes(values: np.ndarray, start: int, end: int, state: np.uint64) -> np.uint64:
    state = mix(state + U(end - start))
    for at in range(start, end, 8):
        state = mix(state ^ load_word(values, U(at)) & _FIRST_BYTES[min(end - at, 8)])
    return state


@kernel
def exact_hashes(values: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    """Hash the bytes of each row, as they are, to a uint64."""
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(values, offsets[row], offsets[row + 1], U(0))
