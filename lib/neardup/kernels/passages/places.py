"""Where tokens stand in the text as it was given.

Normalising changes lengths, but never reaches across a boundary between segments. So normalising each segment by itself
tells how many bytes it makes, JOINTs aside, and a count of those bytes leads from a token back to its segments.
"""

import numpy as np

from neardup.kernels.core.bits import popcount
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U, byte_class, load_word, padded, trailing_zeros
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.text.tokens import HIGH_BITS, JOINT, Tokens
from neardup.kernels.text.unicode import decode, normalise
from neardup.kernels.text.unicode_tables import BOUNDARY, GAP, INVISIBLE, KIND, MARK, QUICK, unicode_tables

_SEGMENTS_A_TURN = 1 << 16
_joints_at = byte_class(bytes([JOINT]))


def token_places(raw: Ragged, found: Tokens, keep_punctuation: bool) -> tuple[np.ndarray, np.ndarray]:
    """Find each token's first byte in `raw`, and the byte after its last. Tokens from one character overlap."""
    text, continued = found.text.values, found.continues >> U(1) | np.append(found.continues[1:], U(0)) << U(63)
    firsts = _positions(text, found.starts, found.offsets[-1])
    lasts = _positions(text, (found.starts | found.continues) & ~continued, found.offsets[-1])
    if raw.values.max(initial=0) < 128:
        return firsts, lasts + 1
    source, starts, ends = padded(raw.values), np.empty_like(firsts), np.empty_like(lasts)
    at = made = np.int64(0)
    while at < len(raw.values):
        bounds = _segments(source, raw.offsets, at, unicode_tables().traits, _SEGMENTS_A_TURN)
        normal, offsets = normalise(Ragged(source[at : bounds[-1]], bounds - at), keep_punctuation)
        offsets = made + offsets - np.searchsorted(np.flatnonzero(normal == JOINT), offsets)
        _map_back(source, bounds, offsets, firsts, 0, starts)
        _map_back(source, bounds, offsets, lasts, 1, ends)
        at, made = bounds[-1], offsets[-1]
    return starts, ends


@kernel
def _positions(text: np.ndarray, bitmap: np.ndarray, count: int) -> np.ndarray:
    """List the positions of the marked bytes, among those that are no JOINT."""
    positions, found, before = np.empty(count, np.int32), U(0), 0
    for block in range(len(bitmap)):
        pending, joints = bitmap[block], _joints_at(text, U(64 * block))
        while pending:
            bit = trailing_zeros(pending)
            pending &= pending - U(1)
            positions[found] = before + np.int64(bit) - popcount(joints & (U(1) << bit) - U(1))
            found += U(1)
        before += 64 - popcount(joints)
    return positions


@kernel
def _segments(text: np.ndarray, rows: np.ndarray, at: np.int64, traits: np.ndarray, most: int) -> np.ndarray:
    """Find the bounds of about `most` segments. One is a run of ASCII, a character with its marks, or invisible."""
    bounds, count = np.empty(most + 3, np.int64), 1
    bounds[0], row = at, np.searchsorted(rows, at, "right")
    while count <= most and at < rows[-1]:
        while rows[row] <= at:
            row += 1
        start, stop = at, rows[row]
        while at + 8 < stop and not (load_word(text, U(at)) | load_word(text, U(at + 1))) & HIGH_BITS:
            at += 8
        while at < stop and text[at] | text[at + 1] < 128:  # the last ASCII character may take a mark
            at += 1
        if at == start:
            point, length = decode(load_word(text, U(at)), U(stop - at))
            at = visible_end = at + np.int64(length)
            takes_marks = not (traits[point] & INVISIBLE or traits[point] & (QUICK | KIND) == QUICK | GAP)
            while takes_marks and at < stop:
                point, length = decode(load_word(text, U(at)), U(stop - at))
                if traits[point] & BOUNDARY:
                    break
                at += np.int64(length)
                if not traits[point] & INVISIBLE or traits[point] & KIND == MARK:  # as an emoji's variation selector is
                    visible_end = at
            if visible_end < at:
                bounds[count] = visible_end
                count += 1
        bounds[count] = at
        count += 1
    return bounds[:count]


@kernel
def _map_back(
    text: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, positions: np.ndarray, is_end: int, places: np.ndarray
) -> None:
    """Turn positions in normalised text into places in the given text. Segment `i` made those from `offsets[i]` on."""
    token = np.searchsorted(positions, offsets[0])
    for segment in range(len(bounds) - 1):
        is_ascii = text[bounds[segment + 1] - 1] < 128
        shift, made = bounds[segment] - offsets[segment] + is_end, offsets[segment + 1]
        while token < len(positions) and positions[token] < made:
            places[token] = positions[token] + shift if is_ascii else bounds[segment + is_end]
            token += 1


@kernel
def whole_characters(starts: np.ndarray, ends: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> None:
    """Narrow ranges of tokens, in place, until none shares a character with a token outside it."""
    for cut in range(len(firsts)):
        while 0 < firsts[cut] < stops[cut] and starts[firsts[cut]] < ends[firsts[cut] - 1]:
            firsts[cut] += 1
        while firsts[cut] < stops[cut] < len(starts) and starts[stops[cut]] < ends[stops[cut] - 1]:
            stops[cut] -= 1


@kernel
def code_points(text: np.ndarray, rows: np.ndarray, places: Ragged) -> np.ndarray:
    """Count the code points of its row before each of the ascending places. An invalid byte counts as one."""
    counts = np.empty(len(places.values), np.int64)
    for row in range(len(rows) - 1):
        at, stop, count = U(rows[row]), U(rows[row + 1]), 0
        for place in range(places.offsets[row], places.offsets[row + 1]):
            goal = U(places.values[place])
            while at < goal:
                word = load_word(text, at)
                if at + U(8) <= goal and not word & HIGH_BITS:
                    at, count = at + U(8), count + 8
                else:
                    at, count = at + decode(word, stop - at)[1], count + 1
            counts[place] = count
    return counts
