"""What `trim` compares, and what it cuts: windows of tokens, or whole lines."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.core.memory import padded
from neardup.kernels.core.ragged import Ragged, from_arrow
from neardup.kernels.passages.places import code_points, token_places, whole_characters
from neardup.kernels.passages.super_kmers import SuperKmers, find_super_kmers
from neardup.kernels.passages.words import MOST_TOKENS_GIVEN_UP, whole_words
from neardup.kernels.text import tokens
from neardup.kernels.text.unicode_tables import unicode_tables
from neardup.methods.text.shingling import Shingler
from neardup.passages.sentences import sentence_bounds, without_outer_space

# Work on this much text stays within the processor's cache.
SLICE_BYTES = 1 << 19


class Windows(NamedTuple):
    """The windows of some rows. A unit is a token, or under --lines a line."""

    tokens: np.ndarray  # how many each row has
    windows: Ragged  # for each unit, the hash of the window that it starts
    super_kmers: SuperKmers

    @property
    def super_kmer_offsets(self) -> np.ndarray:
        return np.searchsorted(self.super_kmers.starts, self.windows.offsets)


class Located(NamedTuple):
    """Cuts in the text as it was given. Places count from their row's start, and ends are exclusive."""

    tokens: np.ndarray  # how many each row has
    is_dropped: np.ndarray  # for each row
    offsets: np.ndarray  # of each row's cuts
    byte_ranges: np.ndarray  # a start and an end for each cut
    point_ranges: np.ndarray  # the same in code points
    tokens_cut: np.ndarray
    sources: np.ndarray


class _Units(NamedTuple):
    """The tokens, or the lines, of some rows."""

    offsets: np.ndarray  # of each row's units
    starts: np.ndarray  # each unit's first byte
    ends: np.ndarray  # the byte after its last
    line_offsets: np.ndarray | None = None  # for lines, of each one's tokens

    def tokens_between(self, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return stops - firsts if self.line_offsets is None else self.line_offsets[stops] - self.line_offsets[firsts]

    def tokens_by_row(self, owners: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return np.bincount(owners, self.tokens_between(firsts, stops), len(self.offsets) - 1)


@dataclass(frozen=True)
class Passages:
    """The options of `trim`, as its tasks use them."""

    min_tokens: int = 50
    lines: bool = False
    punctuation: str = "numbers"
    sentences: bool = False
    drop_over: float = 1
    min_remaining: int = 0

    @property
    def width(self) -> int:
        """The units in a window."""
        return 1 if self.lines else self.min_tokens

    @property
    def most_given_up(self) -> int:
        """How many units after the start of a repeat its cut may start."""
        return 0 if self.lines else sys.maxsize if self.sentences else MOST_TOKENS_GIVEN_UP

    def read(self, values: pa.Array, scopes: np.ndarray) -> Iterator[tuple[slice, Windows]]:
        """Hash the windows and find their super-k-mers, some rows at a time."""
        read = self._read_lines if self.lines else self._read_tokens
        return ((rows, read(raw, scopes[rows])) for rows, raw in _slices(values))

    def locate(self, values: pa.Array, cuts: Ragged) -> Iterator[tuple[slice, Located]]:
        """Place `cuts`, as `find_cuts` gives them, in the text, some rows at a time."""
        for rows, raw in _slices(values):
            bounds = cuts.offsets[rows.start : rows.stop + 1]
            yield rows, self._locate(raw, np.diff(bounds) // 3, cuts.values[bounds[0] : bounds[-1]].reshape(-1, 3))

    def _locate(self, raw: Ragged, counts: np.ndarray, repeats: np.ndarray) -> Located:
        """Join each row's repeats into cuts, narrow those to whole words or sentences, and decide which rows go."""
        units, owners = self._units(raw), np.repeat(np.arange(raw.rows), counts)
        repeat_firsts, repeat_stops = units.offsets[owners] + repeats[:, :2].T
        owners, firsts, stops = _joined(owners, repeat_firsts, repeat_stops)
        totals = units.tokens_between(units.offsets[:-1], units.offsets[1:])
        share = units.tokens_by_row(owners, firsts, stops) / np.maximum(totals, 1)
        is_dropped = (share == 1) | (share > self.drop_over)

        text, places = padded(raw.values), _places_of(units, firsts, stops)
        if not self.lines:
            # The repeats of a dropped row stay as they were found, to show why it went.
            own = np.flatnonzero(~is_dropped[owners])
            narrowed = _to_sentences if self.sentences else _to_words
            firsts[own], stops[own], places[own] = narrowed(Ragged(text, raw.offsets), units, firsts[own], stops[own])
        owners, firsts, stops, places = (each[firsts < stops] for each in (owners, firsts, stops, places))
        lost = units.tokens_by_row(owners, firsts, stops)
        is_dropped |= (lost > 0) & (totals - lost < self.min_remaining)

        offsets = np.searchsorted(owners, np.arange(raw.rows + 1))
        points = code_points(text, raw.offsets, Ragged(places.reshape(-1), 2 * offsets)).reshape(-1, 2)
        sources = repeats[np.searchsorted(repeat_firsts, firsts, "right") - 1, 2]
        places -= raw.offsets[owners, None]
        return Located(totals, is_dropped, offsets, places, points, units.tokens_between(firsts, stops), sources)

    def _units(self, raw: Ragged) -> _Units:
        if self.lines:
            lines, offsets = tokens.split(raw, ord("\n"))
            return _Units(offsets, lines.offsets[:-1], lines.offsets[1:], self._tokens(lines).offsets)
        found = self._tokens(raw)
        return _Units(found.offsets, *token_places(raw, found, self.punctuation == "all"))

    def _tokens(self, raw: Ragged) -> tokens.Tokens:
        return Shingler(punctuation=self.punctuation).tokens_in(raw)

    def _read_tokens(self, raw: Ragged, scopes: np.ndarray) -> Windows:
        units = tokens.word_hashes(self._tokens(raw))
        return Windows(units.sizes, units, find_super_kmers(units, scopes, self.width))

    def _read_lines(self, raw: Ragged, scopes: np.ndarray) -> Windows:
        """Hash each line's tokens. It is split into tokens by itself, so that its neighbours play no part."""
        lines, offsets = tokens.split(raw, ord("\n"))
        words, units = tokens.word_hashes(self._tokens(lines)), Ragged(np.empty(lines.rows, np.uint64), offsets)
        tokens.exact_hashes(words.values.view(np.uint8), 8 * words.offsets, units.values)
        super_kmers = find_super_kmers(units, scopes, self.width)
        long_enough = words.sizes >= self.min_tokens
        return Windows(np.diff(words.offsets[offsets]), units, super_kmers.where(long_enough))


def _joined(owners: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, ...]:
    """Make one range of those that overlap or touch within a row."""
    is_first = np.ones(len(owners), bool)
    is_first[1:] = (owners[1:] != owners[:-1]) | (firsts[1:] > stops[:-1])
    return owners[is_first], firsts[is_first], stops[np.roll(is_first, -1)]


def _places_of(units: _Units, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Find the first byte and the end of each range of units. Those of an empty range mean nothing."""
    return np.stack([units.starts.take(firsts, mode="clip"), units.ends[stops - 1]], axis=1).astype(np.int64)


def _to_words(text: Ragged, units: _Units, firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, ...]:
    """Narrow ranges of tokens to whole words, and add their places. A range may come to nothing."""
    whole_words(text.values, units.offsets, units.starts, units.ends, unicode_tables(), firsts, stops)
    whole_characters(units.starts, units.ends, firsts, stops)
    return firsts, stops, _places_of(units, firsts, stops)


def _to_sentences(text: Ragged, units: _Units, firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, ...]:
    """Narrow ranges of tokens to whole sentences, and add their places, which take in quotes and stops."""
    bounds = sentence_bounds(text)
    tokens_before = np.searchsorted(units.starts, bounds)
    firsts = tokens_before[np.searchsorted(tokens_before, firsts)]
    stops = tokens_before[np.searchsorted(tokens_before, stops, "right") - 1]
    # Lines without tokens, such as a rule, give several bounds between two tokens. The innermost are taken.
    starts = bounds[np.searchsorted(tokens_before, firsts, "right") - 1]
    ends = bounds[np.searchsorted(tokens_before, stops)]
    places = [without_outer_space(text.values, start, end) for start, end in zip(starts, ends)]
    return firsts, stops, np.array(places, np.int64).reshape(-1, 2)


def _slices(values: pa.Array) -> Iterator[tuple[slice, Ragged]]:
    first = 0
    for text, offsets in from_arrow(values).slices(SLICE_BYTES):
        yield slice(first, first + len(offsets) - 1), Ragged(text[offsets[0] : offsets[-1]], offsets - offsets[0])
        first += len(offsets) - 1
