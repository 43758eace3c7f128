"""The text rule beyond ASCII: drop invisible characters, apply NFKC, fold case, apply NFKC, and space tokens out."""

import numpy as np

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U, load_word, padded, store_word, trailing_zeros
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.text.nfkc import compose, expand, reorder
from neardup.kernels.text.tokens import HIGH_BITS, JOINT, SPACE, STAND_INS, SYMBOLS
from neardup.kernels.text.unicode_tables import (
    ALONE,
    BOUNDARY,
    CLASS_SHIFT,
    DASH,
    GAP,
    INVALID,
    INVISIBLE,
    KIND,
    LETTER,
    MARK,
    PUNCTUATION,
    QUICK,
    WHITE_SPACE,
    Tables,
    unicode_tables,
)

_CARRYING_A_MARK = np.arange(256, dtype=np.uint8)
_CARRYING_A_MARK[SYMBOLS] = STAND_INS
_DONE, _NEEDS_OUTPUT, _NEEDS_WORK = range(3)
# A segment never holds more code points, at any step, than this many a byte plus the slack.
_GROWTH, _SLACK = 4, 64
_MOST_BYTES_EMITTED = 6


def normalise(text: Ragged, keep_punctuation: bool = False) -> Ragged:
    """Normalise text for tokens.py. ASCII stays in place, and needs neither the tables nor their kernel.

    ASCII punctuation stays, and every dash becomes `-`. Other punctuation is a token, or else becomes a zero byte.
    """
    source = padded(text.values)
    if _lower_ascii(source) < 128:
        return Ragged(source, text.offsets)
    offsets = np.zeros_like(text.offsets)
    output_size, work_size = 2 * len(source) + 4096, 1024
    while True:
        output, work = np.empty(output_size, np.uint8), np.empty((2, work_size), np.uint32)
        kept = PUNCTUATION if keep_punctuation else 0
        outcome = _normalise(source, text.offsets, unicode_tables(), kept, work[0], work[1], output[:-128], offsets)
        if outcome == _DONE:
            output[offsets[-1] : offsets[-1] + 128] = 0
            return Ragged(output[: (offsets[-1] + 127) // 64 * 64], offsets)
        if outcome == _NEEDS_OUTPUT:
            output_size *= 3
        else:
            work_size = min(32 * work_size, _GROWTH * len(source) + _SLACK)


@kernel
def _lower_ascii(text: np.ndarray) -> int:
    """Lower ASCII capitals in place, and return the union of all the bytes' bits."""
    seen = np.uint8(0)
    for at in range(len(text)):
        byte = text[at]
        seen = np.uint8(seen | byte)
        text[at] = np.uint8(byte | 0x20) if np.uint8(byte - ord("A")) < np.uint8(26) else byte
    return int(seen)


@inlined
def decode(word: np.uint64, available: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Decode the code point in the low bytes of `word`, and give its length."""
    if not word & U(0x80):
        return word & U(0x7F), U(1)
    second, third = word >> U(8) & U(0x3F), word >> U(16) & U(0x3F)
    if word & U(0xC0C0F0) == U(0x8080E0):
        point = (word & U(0x0F)) << U(12) | second << U(6) | third
        if available >= U(3) and point >= U(0x800) and point >> U(11) != U(0xD800 >> 11):
            return point, U(3)
    elif word & U(0xC0E0) == U(0x80C0):
        point = (word & U(0x1F)) << U(6) | second
        if available >= U(2) and point >= U(0x80):
            return point, U(2)
    elif word & U(0xC0C0C0F8) == U(0x808080F0):
        point = (word & U(0x07)) << U(18) | second << U(12) | third << U(6) | word >> U(24) & U(0x3F)
        if available >= U(4) and U(0x10000) <= point <= U(0x10FFFF):
            return point, U(4)
    return U(INVALID) + (word & U(0xFF)), U(1)


@inlined
def _encode(point: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Encode a code point as UTF-8 in the low bytes of a word, and give its length."""
    if point < U(0x80):
        return point, U(1)
    last, before_last = point & U(0x3F), point >> U(6) & U(0x3F)
    if point < U(0x800):
        return U(0x80C0) | before_last | last << U(8), U(2)
    if point < U(0x10000):
        return U(0x8080E0) | point >> U(12) | before_last << U(8) | last << U(16), U(3)
    first_two = point >> U(18) | (point >> U(12) & U(0x3F)) << U(8)
    return U(0x808080F0) | first_two | before_last << U(16) | last << U(24), U(4)


@inlined
def _emit(output: np.ndarray, end: np.uint64, in_alone: bool, point: np.uint64, kind: int) -> tuple[np.uint64, bool]:
    """Append a normalised code point. `in_alone` says that the open token may take marks only."""
    if in_alone and output[end - U(1)] < 128 and kind == MARK:
        output[end - U(1)] = _CARRYING_A_MARK[output[end - U(1)]]
    output[end] = JOINT
    end += U((kind == ALONE) | (in_alone & (kind == LETTER)))
    encoded, length = _encode(point)
    store_word(output, end, encoded)
    return end + length, (kind == ALONE) | (in_alone & (kind == MARK))


@inlined
def _emit_gap(output: np.ndarray, end: np.uint64, point: np.uint64, classes: int, kept: int) -> np.uint64:
    """Append a code point beyond ASCII that is part of no word."""
    if classes & kept and not classes & DASH:
        encoded, length = _encode(point)
        store_word(output, end, U(JOINT) | encoded << U(8))
        output[end + length + U(1)] = JOINT
        return end + length + U(2)
    output[end] = ord("-") if classes & DASH else SPACE if classes & WHITE_SPACE else 0
    return end + U(1)


@inlined
def _copy_if_ascii(text: np.ndarray, at: np.uint64, stop: np.uint64, output: np.ndarray, end: np.uint64) -> bool:
    """Copy a row and return True if it is ASCII. It looks up to 15 bytes past `stop`, so it may say no to ASCII."""
    while at < stop:
        first, second = load_word(text, at), load_word(text, at + U(8))
        if (first | second) & HIGH_BITS:
            return False
        store_word(output, end, first)
        store_word(output, end + U(8), second)
        at, end = at + U(16), end + U(16)
    return True


@kernel
def _normalise(
    text: np.ndarray,
    offsets: np.ndarray,
    tables: Tables,
    kept: int,
    points: np.ndarray,
    spare: np.ndarray,
    output: np.ndarray,
    output_offsets: np.ndarray,
) -> int:
    """Map code points one to one. At any that does not, go back to the last boundary and do that segment in full."""
    traits, quick_change, decompositions, foldings, pool, compositions, classes, _ = tables
    end, room = U(0), U(len(output) - 16)
    for row in range(len(offsets) - 1):
        at, stop = U(offsets[row]), U(offsets[row + 1])
        if end + (stop - at) > room:
            return _NEEDS_OUTPUT
        if _copy_if_ascii(text, at, stop, output, end):
            at, end = stop, end + (stop - at)
        in_alone, last_class = False, 0
        segment_at, segment_end, segment_in_alone = at, end, in_alone
        while at < stop:
            if end > room:
                return _NEEDS_OUTPUT
            word = load_word(text, at)
            if not word & U(0x8080) and at + U(8) <= stop and not in_alone:
                # Copy ASCII but for its last character, which a mark may follow.
                while at + U(24) <= stop and end + U(24) <= room:
                    second, third = load_word(text, at + U(8)), load_word(text, at + U(16))
                    if (word | second | third) & HIGH_BITS:
                        break
                    store_word(output, end, word)
                    store_word(output, end + U(8), second)
                    at, end, word = at + U(16), end + U(16), third
                copied = (trailing_zeros(word & HIGH_BITS) >> U(3)) - U(1)
                store_word(output, end, word)
                at, end, word = at + copied, end + copied, word >> U(8) * copied
            point, length = decode(word, stop - at)
            trait = traits[point]
            if trait & BOUNDARY:
                segment_at, segment_end, segment_in_alone, last_class = at, end, in_alone, 0
            at += length
            if trait & QUICK and trait >> CLASS_SHIFT >= last_class:
                point ^= U(quick_change[point])
                if trait & KIND == GAP and point >= U(128):
                    end, in_alone = _emit_gap(output, end, point, classes[point], kept), False
                else:
                    end, in_alone = _emit(output, end, in_alone, point, trait & KIND)
                last_class = trait >> CLASS_SHIFT
            elif not trait & INVISIBLE:
                at, end, in_alone, count = segment_at, segment_end, segment_in_alone, 0
                while at < stop:
                    point, length = decode(load_word(text, at), stop - at)
                    if count and traits[point] & BOUNDARY:
                        break
                    at += length
                    if _GROWTH * np.int64(at - segment_at) + _SLACK > len(points):
                        return _NEEDS_WORK
                    points[count] = point
                    count += not traits[point] & INVISIBLE
                for folding in range(2):
                    count = expand(points, count, foldings if folding else decompositions, pool, spare)
                    reorder(spare, count, traits, points)
                    count = compose(points, count, traits, compositions)
                if end + U(_MOST_BYTES_EMITTED * count) > room:
                    return _NEEDS_OUTPUT
                for position in range(count):
                    point = U(points[position])
                    if traits[point] & KIND == GAP and point >= U(128):
                        end, in_alone = _emit_gap(output, end, point, classes[point], kept), False
                    else:
                        end, in_alone = _emit(output, end, in_alone, point, traits[point] & KIND)
        output_offsets[row + 1] = end
    return _DONE


def without_accents(text: Ragged) -> Ragged:
    """Strip the accents of Latin letters. Marks in other scripts are vowels as often as not, and stay."""
    if text.values.max() < 128:
        return text
    plain = Ragged(np.zeros_like(text.values), np.zeros_like(text.offsets))
    _drop_accents(*text, unicode_tables().traits, unicode_tables().unaccented, *plain)
    return plain


@kernel
def _drop_accents(
    text: np.ndarray,
    offsets: np.ndarray,
    traits: np.ndarray,
    unaccented: np.ndarray,
    plain: np.ndarray,
    plain_offsets: np.ndarray,
) -> None:
    end = U(0)
    for row in range(len(offsets) - 1):
        at, stop, after_latin = U(offsets[row]), U(offsets[row + 1]), False
        while at < stop:
            word = load_word(text, at)
            point, length = decode(word, stop - at)
            at += length
            if after_latin and traits[point] & KIND == MARK:
                continue
            after_latin = unaccented[point] != 0
            if after_latin:
                word, length = _encode(U(unaccented[point]))
            store_word(plain, end, word)
            end += length
        plain_offsets[row + 1] = end
    store_word(plain, end, U(0))
