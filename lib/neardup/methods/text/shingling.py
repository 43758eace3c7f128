"""From text, records, chats or tags to sets of 64-bit hashes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.core.memory import padded
from neardup.kernels.core.ragged import Ragged, from_arrow, to_arrow
from neardup.kernels.text import records, tokens
from neardup.kernels.text.joined_records import FEWEST_SHINGLES, balance
from neardup.kernels.text.parts import tagged_sets
from neardup.kernels.text.punctuation import glued, hash_numbers, marks_in
from neardup.kernels.text.shingles import distinct_shingles
from neardup.kernels.text.unicode import normalise, without_accents
from neardup.methods.base import Features
from neardup.methods.text.chats import CHAT_MARK, MOST_IGNORED_SYSTEM_TOKENS, read_chat
from neardup.methods.text.weights import Weights
from neardup.settings.comparison import Comparison
from neardup.settings.methods import SEPARATOR, Shape


@dataclass(frozen=True)
class Shingler:
    """Turns values into shingles. A text shorter than `ngram` is one shingle, equal to that window of a longer text."""

    shape: Shape = Shape.TEXT
    unit: str = "word"
    ngram: int = 5
    numbers_must_match: bool = False
    punctuation: str = "numbers"
    # --record-rule under a preset for records, else None.
    record_rule: str | None = None
    # For product names, in which "KX-TG10" is "KXTG10" and words come in any order.
    loose_words: bool = False
    weights: Weights | None = None

    @classmethod
    def of(cls, settings: Comparison, shape: Shape) -> "Shingler":
        if shape is Shape.VECTOR:
            raise InputError(
                f"{settings.method} compares text or tags, but was given numbers: for vectors use --method cosine "
                "or euclidean, and for numeric tags cast them to strings."
            )
        if shape is Shape.TAGS and settings.numbers_must_match:
            raise InputError("--numbers-must-match reads numbers in order, and tags have none: leave it out.")
        return cls(
            Shape.TEXT if shape is Shape.BITS else shape,
            settings.unit,
            settings.ngram,
            settings.numbers_must_match,
            settings.punctuation,
            settings.record_rule if settings.compares_records or shape is Shape.FIELDS else None,
            settings.preset == "products",
        )

    def features(self, values: pa.Array, tie: bool = True) -> Features:
        """Hash each row's distinct shingles, in order of first occurrence. Weights are fitted without `tie`."""
        raw = from_arrow(values)
        scope = np.zeros(raw.rows, np.uint64)
        if self.shape is Shape.TAGS:
            words = self._weighed(_tag_sets(raw))
        elif self.shape is Shape.PARTS:
            words = self._weighed(self._part_sets(raw, scope))
        elif self.shape is Shape.FIELDS and self.record_rule == "joined":
            words = self._joined_record_sets(raw, scope)
        elif self.shape is Shape.FIELDS or self.loose_words:
            words = self._record_sets(raw, scope, tie)
        else:
            words = self.shingles(self.units(raw, scope))
        return Features(words, scope)

    def windows(self, values: pa.Array, widths: Iterable[int]) -> list[Ragged]:
        """Shingle plain text at several widths, from one reading of it."""
        raw = from_arrow(values)
        units = self.units(raw, np.zeros(raw.rows, np.uint64))
        # Shingling overwrites its units.
        return [self.shingles(Ragged(units.values.copy(), units.offsets), width) for width in widths]

    def shingles(self, units: Ragged, width: int | None = None) -> Ragged:
        return self._weighed(distinct_shingles(units, width or self.ngram))

    def units(self, raw: Ragged, scope: np.ndarray) -> Ragged:
        """Give each word, character or byte a number. Numbers that must match are folded into `scope`."""
        text = self._normalised(raw)
        self._hash_numbers(text, scope)
        return self._units_of(self._tokens(text))

    def tokens_in(self, raw: Ragged) -> tokens.Tokens:
        return self._tokens(self._normalised(raw))

    def _normalised(self, raw: Ragged) -> Ragged:
        text = normalise(raw, keep_punctuation=self.punctuation == "all")
        return without_accents(text) if self.record_rule == "tied" else text

    def _hash_numbers(self, text: Ragged, scope: np.ndarray) -> None:
        if self.numbers_must_match:
            hash_numbers(text, self.punctuation != "none", scope)

    def _tokens(self, text: Ragged) -> tokens.Tokens:
        if self.loose_words and self.punctuation == "none":
            text = glued(text)
        return tokens.find_tokens(text, marks_in(text, self.punctuation))

    def _units_of(self, found: tokens.Tokens) -> Ragged:
        if self.unit == "word":
            return tokens.word_hashes(found)
        text = tokens.joined_tokens(found)
        return tokens.characters(text) if self.unit == "char" else text

    def _weighed(self, shingles: Ragged) -> Ragged:
        return self.weights.weigh(shingles) if self.weights else shingles

    def _part_sets(self, raw: Ragged, scope: np.ndarray) -> Ragged:
        has_chats = CHAT_MARK[0] in raw.values
        parts, part_offsets = self._parts_of_chats(raw, scope) if has_chats else _fields(raw)
        text = self._normalised(parts)
        self._hash_numbers(Ragged(text.values, text.offsets[part_offsets]), scope)
        return tagged_sets(distinct_shingles(self._units_of(self._tokens(text)), self.ngram), part_offsets)

    def _parts_of_chats(self, raw: Ragged, scope: np.ndarray) -> tuple[Ragged, np.ndarray]:
        """Do as `_fields`, with a row for each part of a chat. What must be equal in one is folded into `scope`."""
        parts: list[bytes] = []
        offsets, systems = [0], []
        for row, value in enumerate(to_arrow(raw).to_pylist()):
            for field in value.split(SEPARATOR):
                if not field.startswith(CHAT_MARK + b"["):
                    parts.append(field + b" ")
                    continue
                chat = read_chat(field[1:])
                parts += (text + b" " for text in chat.texts)
                systems.append(len(parts) - 1)
                if chat.exact:
                    scope[row] = (3 * int(scope[row]) + chat.exact_digest) % 2**64
            offsets.append(len(parts))
        prompts = list({parts[place] for place in systems})
        counts = np.diff(self.tokens_in(from_arrow(pa.array(prompts, pa.large_binary()))).offsets)
        ignored = {prompt for prompt, count in zip(prompts, counts) if count <= MOST_IGNORED_SYSTEM_TOKENS}
        for place in systems:
            parts[place] = b"" if parts[place] in ignored else parts[place]
        return from_arrow(pa.array(parts, pa.large_binary())), np.array(offsets)

    def _record_sets(self, raw: Ragged, scope: np.ndarray, tie: bool) -> Ragged:
        fields, field_offsets = _fields(raw)
        text = self._normalised(fields)
        self._hash_numbers(Ragged(text.values, text.offsets[field_offsets]), scope)
        found = self._tokens(text)
        units = self._units_of(found)
        lengths = (units if self.unit == "char" else tokens.characters(tokens.joined_tokens(found))).sizes
        if self.unit != "word":
            units = records.spaced(units)
        shingles = self._shingles_by_word(units) if self.loose_words and self.unit != "word" else self.shingles(units)
        tied, left_out = np.zeros(fields.rows), np.zeros(raw.rows, bool)
        # A product's name alone does decide, and one shop gives a description where the other has none.
        if tie and not self.loose_words:
            tied = records.tied_shares(lengths, field_offsets)
            left_out = records.lone_short_fields(lengths, field_offsets)
        return records.record_sets(shingles, field_offsets, tied, left_out)

    def _shingles_by_word(self, units: Ragged) -> Ragged:
        """Shingle each word by itself. A row's shingles may repeat."""
        is_letter = units.values != tokens.SPACE
        letters_before = np.append(0, np.cumsum(is_letter))
        ends = np.flatnonzero(is_letter[:-1] & ~is_letter[1:]) + 1
        words = Ragged(units.values[is_letter], np.append(0, letters_before[ends]))
        shingles = self.shingles(records.spaced(words))
        return Ragged(shingles.values, shingles.offsets[np.searchsorted(ends, units.offsets)])

    def _joined_record_sets(self, raw: Ragged, scope: np.ndarray) -> Ragged:
        """Shingle a record as the text of its fields in order, in which an empty field leaves no trace."""
        fields, field_offsets = _fields(raw)
        shingles = distinct_shingles(self.units(Ragged(fields.values, raw.offsets), scope), self.ngram)
        found = self.tokens_in(fields)
        spaces_around, fewest = (0, 0) if self.unit == "word" else (2, FEWEST_SHINGLES)
        windows = self._units_of(found).sizes + spaces_around - self.ngram + 1
        return balance(shingles, tokens.joined_tokens(found), field_offsets, windows, fewest)


def _fields(raw: Ragged) -> tuple[Ragged, np.ndarray]:
    """Split records into a row for each field, with a space for its separator, and give each record's offsets."""
    fields, field_offsets = tokens.split(raw, SEPARATOR[0])
    spaced = np.where(raw.values == SEPARATOR[0], np.uint8(tokens.SPACE), raw.values)
    return Ragged(spaced, fields.offsets), field_offsets


def _tag_sets(raw: Ragged) -> Ragged:
    tags, tag_offsets = tokens.split(raw, SEPARATOR[0])
    hashes = np.empty(tags.rows, np.uint64)
    tokens.exact_hashes(padded(tags.values), tags.offsets, hashes)
    return distinct_shingles(Ragged(hashes, tag_offsets), 1)
