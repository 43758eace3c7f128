"""Splitting text into tokens, and tokens into the units of a shingle.

Text here is ASCII, or has been through `unicode.normalise`, after which every other byte is part of a token.
Its offsets start at 0 and its bytes are `padded`.
"""

import string

import numpy as np

from neardup.kernels.bits import mix, popcount
from neardup.kernels.jit import inlined, kernel
from neardup.kernels.memory import U, load_word, trailing_zeros
from neardup.kernels.ragged import Ragged

SPACE = ord(" ")
HIGH_BITS = U(0x8080808080808080)
SYMBOLS = list(b"$+<=>|~")
# An ASCII symbol is a token by itself. One that carries a mark is written as a byte that UTF-8 never uses.
STAND_INS = list(range(0xF5, 0xF5 + len(SYMBOLS)))

_LETTER, _SYMBOL = U(1), U(1 << 32)
_KIND = np.zeros(256, U)
_KIND[[*(string.ascii_letters + string.digits).encode(), *range(128, 256)]] = _LETTER
_KIND[SYMBOLS] = _SYMBOL
_FOLDED = np.frombuffer(bytes(range(256)).lower(), np.uint8).copy()
_FOLDED[STAND_INS] = SYMBOLS
_FIRST_BYTES = np.array([256 ** min(count, 8) - 1 for count in range(17)], U)
_LATER_BYTES = np.array([256 ** max(count - 8, 0) - 1 for count in range(17)], U)


def word_hashes(text: Ragged) -> Ragged:
    """A uint64 a token."""
    starts, continues = np.empty(len(text.values) // 64, U), np.empty(len(text.values) // 64, U)
    offsets = np.empty_like(text.offsets)
    _find_tokens(text.values, text.offsets, starts, continues, offsets)
    hashes = np.empty(offsets[-1], U)
    _hash_tokens(text.values, starts, continues, hashes)
    return Ragged(hashes, offsets)


@kernel
def _find_tokens(
    text: np.ndarray, offsets: np.ndarray, starts: np.ndarray, continues: np.ndarray, token_offsets: np.ndarray
) -> None:
    """Set a bit for each byte that starts a token or continues one. Masks spare a mispredicted branch a token."""
    row = tokens = 0
    after_letter = U(0)
    for block in range(len(starts)):
        low = high = U(0)
        for byte in range(32):
            low |= _KIND[text[U(64 * block + byte)]] << U(byte)
            high |= _KIND[text[U(64 * block + 32 + byte)]] << U(byte)
        letters = (low & U(0xFFFFFFFF)) | (high << U(32))
        symbols = (low >> U(32)) | (high >> U(32) << U(32))
        inside = letters & (letters << U(1) | after_letter)
        after_letter = letters >> U(63)
        while row < len(offsets) and offsets[row] < 64 * (block + 1):
            first_byte = U(1) << U(offsets[row] & 63)
            inside &= ~first_byte
            token_offsets[row] = tokens + popcount((letters ^ inside | symbols) & (first_byte - U(1)))
            row += 1
        starts[block], continues[block] = letters ^ inside | symbols, inside
        tokens += popcount(starts[block])


@inlined
def _lower(word: np.uint64) -> np.uint64:
    """Bit 5 makes a capital small, and is set already in digits and symbols."""
    return word | (~word & HIGH_BITS) >> U(2)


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
                following = load_word(continues, at >> U(3)) >> (at & U(7)) >> U(1)
                length = trailing_zeros(~following) + U(1)
                taken = length if length < U(16) else U(16)
                first = _lower(load_word(text, at)) & _FIRST_BYTES[taken]
                later = _lower(load_word(text, at + U(8))) & _LATER_BYTES[taken]
                state = mix(first ^ mix(later ^ state))
                if length <= U(16):
                    break
                at += U(16)
            hashes[token] = state
            token += U(1)


def joined_tokens(text: Ragged) -> Ragged:
    """The bytes of each row's tokens, with one space between them."""
    most = 2 * len(text.values)  # every symbol gains a space
    joined = Ragged(np.empty(most, np.uint8), np.zeros_like(text.offsets))
    _join(text.values, text.offsets, *joined)
    return Ragged(joined.values[: joined.offsets[-1]], joined.offsets)


@kernel
def _join(text: np.ndarray, offsets: np.ndarray, joined: np.ndarray, joined_offsets: np.ndarray) -> None:
    end = U(0)
    for row in range(len(offsets) - 1):
        previous, started = U(0), False
        for at in range(offsets[row], offsets[row + 1]):
            byte = text[U(at)]
            kind = _KIND[byte]
            in_token = kind != U(0)
            # Write always and advance sometimes, which needs no branch.
            joined[end] = SPACE
            end += U(started & in_token & (kind & previous != _LETTER))
            joined[end] = _FOLDED[byte]
            end += U(in_token)
            started |= in_token
            previous = kind
        joined_offsets[row + 1] = end


def characters(joined: Ragged) -> Ragged:
    """A number a character: its UTF-8 bytes, which for ASCII are the text itself."""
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
    """A uint64 for the bytes of each row, as they are."""
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(values, offsets[row], offsets[row + 1], U(0))
