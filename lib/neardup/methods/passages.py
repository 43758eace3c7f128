"""What `trim` compares, and what it cuts: windows of tokens, or whole lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels import tokens
from neardup.kernels.memory import padded
from neardup.kernels.places import code_points, token_places, whole_characters
from neardup.kernels.ragged import Ragged, from_arrow
from neardup.kernels.stretches import Stretches, find_stretches
from neardup.methods.shingling import Shingler

# Work on this much text stays within the processor's cache.
SLICE_BYTES = 1 << 19


class Reading(NamedTuple):
    """A unit is a token, or a line."""

    tokens: np.ndarray  # how many each row has
    windows: Ragged  # for each unit, the hash of the window that it starts
    stretches: Stretches

    @property
    def stretch_offsets(self) -> np.ndarray:
        return np.searchsorted(self.stretches.starts, self.windows.offsets)


class Located(NamedTuple):
    """Cuts in the text as it was given. Places count from their row's start, and ends are exclusive."""

    tokens: np.ndarray  # how many each row has
    offsets: np.ndarray  # of each row's cuts
    byte_ranges: np.ndarray  # a start and an end for each cut
    point_ranges: np.ndarray  # the same in code points
    tokens_cut: np.ndarray
    sources: np.ndarray


@dataclass(frozen=True)
class Passages:
    min_tokens: int = 50
    lines: bool = False
    punctuation: str = "numbers"

    @property
    def width(self) -> int:
        """The units in a window."""
        return 1 if self.lines else self.min_tokens

    def read(self, values: pa.Array, scopes: np.ndarray) -> Iterator[tuple[slice, Reading]]:
        """Yields some rows at a time."""
        read = self._read_lines if self.lines else self._read_tokens
        return ((rows, read(raw, scopes[rows])) for rows, raw in _slices(values))

    def locate(self, values: pa.Array, cuts: Ragged) -> Iterator[tuple[slice, Located]]:
        """`cuts` are as `find_cuts` gives them. Yields some rows at a time."""
        for rows, raw in _slices(values):
            bounds = cuts.offsets[rows.start : rows.stop + 1]
            first_units, stop_units, sources = cuts.values[bounds[0] : bounds[-1]].reshape(-1, 3).T
            owners = np.repeat(np.arange(raw.rows), np.diff(bounds) // 3)
            if self.lines:
                lines, unit_offsets = tokens.split(raw, ord("\n"))
                starts, ends, tokens_before = lines.offsets[:-1], lines.offsets[1:], self._tokens(lines).offsets
                firsts, stops = unit_offsets[owners] + first_units, unit_offsets[owners] + stop_units
                counts, tokens_cut = np.diff(tokens_before[unit_offsets]), tokens_before[stops] - tokens_before[firsts]
            else:
                found = self._tokens(raw)
                starts, ends = token_places(raw, found, self.punctuation == "all")
                firsts, stops = found.offsets[owners] + first_units, found.offsets[owners] + stop_units
                whole_characters(starts, ends, firsts, stops)
                counts, tokens_cut = np.diff(found.offsets), stops - firsts
            left = np.flatnonzero(tokens_cut)
            places = np.stack([starts[firsts[left]], ends[stops[left] - 1]], axis=1).astype(np.int64)
            offsets = np.searchsorted(owners[left], np.arange(raw.rows + 1))
            points = code_points(padded(raw.values), raw.offsets, Ragged(places.reshape(-1), 2 * offsets))
            places -= raw.offsets[owners[left], None]
            yield rows, Located(counts, offsets, places, points.reshape(-1, 2), tokens_cut[left], sources[left])

    def _tokens(self, raw: Ragged) -> tokens.Tokens:
        return Shingler(punctuation=self.punctuation).tokens_in(raw)

    def _read_tokens(self, raw: Ragged, scopes: np.ndarray) -> Reading:
        units = tokens.word_hashes(self._tokens(raw))
        return Reading(units.sizes, units, find_stretches(units, scopes, self.width))

    def _read_lines(self, raw: Ragged, scopes: np.ndarray) -> Reading:
        """Each line is split into tokens by itself, so that its neighbours play no part."""
        lines, offsets = tokens.split(raw, ord("\n"))
        words, units = tokens.word_hashes(self._tokens(lines)), Ragged(np.empty(lines.rows, np.uint64), offsets)
        tokens.exact_hashes(words.values.view(np.uint8), 8 * words.offsets, units.values)
        stretches = find_stretches(units, scopes, self.width)
        long_enough = words.sizes >= self.min_tokens
        return Reading(np.diff(words.offsets[offsets]), units, stretches.where(long_enough))


def _slices(values: pa.Array) -> Iterator[tuple[slice, Ragged]]:
    first = 0
    for text, offsets in from_arrow(values).slices(SLICE_BYTES):
        yield slice(first, first + len(offsets) - 1), Ragged(text[offsets[0] : offsets[-1]], offsets - offsets[0])
        first += len(offsets) - 1
