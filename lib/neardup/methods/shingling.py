"""From text, records or tags to sets of 64-bit hashes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels import tokens
from neardup.kernels.memory import padded
from neardup.kernels.ragged import Ragged, from_arrow, from_matrix
from neardup.kernels.records import balance
from neardup.kernels.shingles import distinct_shingles
from neardup.kernels.unicode import hash_numbers, normalise
from neardup.kernels.unicode_tables import unicode_tables
from neardup.methods import SEPARATOR, Shape
from neardup.methods.base import Features

if TYPE_CHECKING:
    from neardup.settings.likeness import Likeness

# Among fewer runs of characters than this, "Tim, NY" would pass for "Kim, NY".
FEWEST_RECORD_SHINGLES = 10
PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Shingler:
    """A text shorter than `ngram` is one shingle, equal to that window of a longer text (see `windows`)."""

    shape: Shape = Shape.TEXT
    unit: str = "word"
    ngram: int = 5
    numbers_must_match: bool = False

    @classmethod
    def of(cls, settings: "Likeness", shape: Shape) -> "Shingler":
        if shape is Shape.VECTOR:
            raise InputError(
                f"{settings.method} compares text or tags, but was given numbers: for vectors use --method cosine "
                "or euclidean, and for numeric tags cast them to strings."
            )
        if shape is Shape.TAGS and settings.numbers_must_match:
            raise InputError("--numbers-must-match reads numbers in order, and tags have none: leave it out.")
        shape = Shape.TEXT if shape is Shape.BITS else shape
        return cls(shape, settings.unit, settings.ngram, settings.numbers_must_match)

    def features(self, values: pa.Array) -> Features:
        """Each row's distinct shingles, in order of first occurrence."""
        raw = from_arrow(values)
        scope = np.zeros(raw.rows, np.uint64)
        if self.shape is Shape.TAGS:
            return Features(_tag_sets(raw), scope)
        if self.shape is Shape.FIELDS:
            return Features(self._record_sets(raw, scope), scope)
        return Features(distinct_shingles(self.units(raw, scope), self.ngram), scope)

    def windows(self, values: pa.Array, widths: Iterable[int]) -> list[Ragged]:
        """The shingles of plain text at several widths, for one reading of it."""
        raw = from_arrow(values)
        units = self.units(raw, np.zeros(raw.rows, np.uint64))
        # Shingling overwrites its units.
        return [distinct_shingles(Ragged(units.values.copy(), units.offsets), width) for width in widths]

    def units(self, raw: Ragged, scope: np.ndarray) -> Ragged:
        """A number for each word, character or byte. Numbers that must match are folded into `scope`."""
        text = normalise(raw)
        if self.numbers_must_match:
            hash_numbers(*text, unicode_tables().traits, scope)
        if self.unit == "word":
            return tokens.word_hashes(text)
        text = tokens.joined_tokens(text)
        return tokens.characters(text) if self.unit == "char" else text

    def in_pieces(self, pieces: Iterable[bytes], scope: np.ndarray) -> Iterator[Ragged]:
        """Sets whose union is the shingles of one text, which may be cut anywhere. `scope` is as in `units`."""
        between = np.array([] if self.unit == "word" else [tokens.SPACE], np.uint8)
        carried, reached_a_window = np.empty(0, np.uint8), False
        for text in _cut_at_spaces(pieces):
            units = self.units(from_arrow(pa.array([text], pa.large_binary())), scope).values
            if not len(units):
                continue
            if reached_a_window or len(carried):
                units = np.concatenate([carried, between, units])
            carried = units[max(0, len(units) - self.ngram + 1) :].copy()
            if len(units) >= self.ngram:
                reached_a_window = True
                yield distinct_shingles(from_matrix(units[None]), self.ngram)
        if len(carried) and not reached_a_window:
            yield distinct_shingles(from_matrix(carried[None]), self.ngram)

    def _record_sets(self, raw: Ragged, scope: np.ndarray) -> Ragged:
        """A record is the text of its fields in order, so an empty field leaves no trace."""
        fields, field_offsets = tokens.split(raw, SEPARATOR[0])
        spaced = np.where(raw.values == SEPARATOR[0], np.uint8(tokens.SPACE), raw.values)
        shingles = distinct_shingles(self.units(Ragged(spaced, raw.offsets), scope), self.ngram)
        fields = Ragged(spaced, fields.offsets)
        spaces_around, fewest = (0, 0) if self.unit == "word" else (2, FEWEST_RECORD_SHINGLES)
        windows = self.units(fields, np.zeros(fields.rows, np.uint64)).sizes + spaces_around - self.ngram + 1
        return balance(shingles, tokens.joined_tokens(normalise(fields)), field_offsets, windows, fewest)


def _cut_at_spaces(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """No token, and no step of normalisation, reaches across a space or a line break."""
    held = bytearray()
    for piece in pieces:
        held += piece
        cut = max(piece.rfind(b" "), piece.rfind(b"\n"))
        if cut >= 0 and len(held) >= PIECE_BYTES:
            yield bytes(held[: len(held) - len(piece) + cut])
            held = bytearray(piece[cut:])
    yield bytes(held)


def _tag_sets(raw: Ragged) -> Ragged:
    tags, tag_offsets = tokens.split(raw, SEPARATOR[0])
    hashes = np.empty(tags.rows, np.uint64)
    tokens.exact_hashes(padded(tags.values), tags.offsets, hashes)
    return distinct_shingles(Ragged(hashes, tag_offsets), 1)
