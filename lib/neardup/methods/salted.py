"""Signatures that can be compared without the text, and the method that compares them. See docs/privacy.md."""

import codecs
import hashlib
import math
import struct
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged, from_arrow, to_arrow
from neardup.kernels.hashing.minhash import EMPTY_SLOT, band_keys
from neardup.kernels.hashing.siphash import hash_slots, hash_words
from neardup.kernels.search.measures import AGREEMENT, Measure
from neardup.kernels.text.parts import each_part
from neardup.methods.banding import choose_banding
from neardup.methods.base import Features, Method, Signatures, SketchTest
from neardup.methods.minhash import MinHash
from neardup.methods.superminhash import SuperMinHash
from neardup.methods.text.pieces import shingles_in_pieces
from neardup.methods.text.weights import Weights
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

MAGIC, FORMAT_VERSION = b"NDSG", 3
SLOTS = 256
KEY_STRETCHING = 200_000
_FAMILIES = {"minhash": MinHash, "superminhash": SuperMinHash}
# A header holds each of these as its position here, so only ever append.
_METHODS, _SHAPES, _UNITS = ("minhash", "superminhash"), ("text", "fields", "tags", "parts"), ("word", "char", "byte")
_PUNCTUATION, _RECORD_RULES = ("none", "numbers", "all"), ("joined", "tied")
# The values of one byte. Format 1 has only the first two.
_RULES = [rules[::-1] for rules in product((False, True), _RECORD_RULES, _PUNCTUATION, (False, True))]
_HEADER = struct.Struct("<4sHHBBBBQ12s")


class Scheme(NamedTuple):
    """How a signature was made. It is the header of every one; a row without tokens has nothing after it."""

    ngram: int
    method: str
    shape: str
    unit: str
    numbers_must_match: bool
    punctuation: str
    record_rule: str
    weighted: bool
    seed: int
    salt_check: bytes  # changed by the weights, where there are any

    def header(self) -> bytes:
        codes = _METHODS.index(self.method), _SHAPES.index(self.shape), _UNITS.index(self.unit)
        rules = _RULES.index((self.numbers_must_match, self.punctuation, self.record_rule, self.weighted))
        return _HEADER.pack(MAGIC, _format_of(rules, self.shape), self.ngram, *codes, rules, self.seed, self.salt_check)

    @classmethod
    def read(cls, signature: bytes) -> "Scheme":
        try:
            magic, version, ngram, method, shape, unit, rules, seed, check = _HEADER.unpack_from(signature)
            if magic == MAGIC and version > FORMAT_VERSION:
                raise InputError(f"a signature has format {version}, from a later release: upgrade neardup.")
            is_whole = len(signature) - _HEADER.size in (0, 4 * SLOTS)
            if (magic, version) == (MAGIC, _format_of(rules, _SHAPES[shape])) and is_whole:
                return cls._make([ngram, _METHODS[method], _SHAPES[shape], _UNITS[unit], *_RULES[rules], seed, check])
        except (struct.error, IndexError, TypeError):
            pass
        raise InputError("a value is not a whole neardup signature: give what `neardup sign` wrote, unchanged.")

    def require_same(self, other: "Scheme") -> None:
        checked = "salts or weights" if self.weighted or other.weighted else "salts"
        differences = [
            checked if name == "salt_check" else f"{name.replace('_', '-')} ({ours} and {theirs})"
            for name, ours, theirs in zip(self._fields, self, other)
            if ours != theirs
        ]
        if differences:
            raise InputError(
                f"these signatures were made with different {', '.join(differences)}: "
                "sign all rows with one salt and the same options."
            )


def _format_of(rules: int, shape: str) -> int:
    """Choose the oldest format that can name these rules, so that a party on an older release can still compare."""
    return 3 if shape == "parts" else 1 if rules < 2 else 2


@lru_cache(8)
def _derive(secret: bytes) -> bytes:
    """Stretch the secret into keys. It is slow on purpose, since the salt check lets anyone test a guess."""
    return hashlib.pbkdf2_hmac("sha512", secret, b"neardup signature 1", KEY_STRETCHING)


class Signer:
    """Turns values into signatures. It travels to executors with keys derived from the secret, never the secret."""

    def __init__(
        self, settings: Comparison, shape: Shape, secret: bytes | None, weights: Weights | None = None
    ) -> None:
        if settings.method not in _FAMILIES:
            raise InputError(f"{settings.method} has no signatures: use --method minhash or superminhash.")
        if secret is not None:
            # Editors add a byte-order mark or a final line break, which must not make it another secret.
            secret = secret.removeprefix(codecs.BOM_UTF8).strip()
            if not secret:
                raise InputError("the salt is empty: make one with `openssl rand -hex 32`.")
        derived = _derive(secret) if secret else bytes(64)
        self._shingle_key, self._slot_key = np.frombuffer(derived[:32], "<u8").reshape(2, 2).copy()
        all_slots = settings.model_copy(update={"bands": SLOTS, "rows_per_band": 1})
        family = _FAMILIES[settings.method](all_slots, shape)
        self._family = family.with_weights(weights) if weights else family
        rule, is_tags = family.shingler, shape is Shape.TAGS
        self.scheme = Scheme(
            rule.ngram,
            settings.method,
            rule.shape.value,
            rule.unit,
            rule.numbers_must_match,
            "none" if is_tags else rule.punctuation,
            "joined" if is_tags else rule.record_rule or "joined",
            weights is not None,
            settings.seed,
            hashlib.sha256(derived[-12:] + weights.digest).digest()[:12] if weights else derived[-12:],
        )

    def sign(self, values: pa.Array) -> pa.Array:
        """Give each row a binary signature, which is never null."""
        words, scope = self._family.features(values)
        slots = self._slots_of_parts(words) if self.scheme.shape == "parts" else self._slots(words)
        return self._keyed(slots, scope, words.sizes > 0)

    def sign_pieces(self, pieces: Iterable[bytes]) -> bytes:
        """Sign the text that the pieces make up, without holding it all."""
        scope, present = np.zeros(1, np.uint64), np.zeros(1, bool)
        slots = np.full((1, SLOTS), EMPTY_SLOT, np.uint32)
        for words in shingles_in_pieces(self._family.shingler, pieces, scope):
            slots, present[0] = np.minimum(slots, self._slots(words)), True
        return self._keyed(slots, scope, present)[0].as_py()

    def _slots(self, words: Ragged) -> np.ndarray:
        """Hash the shingles under the key, then take their MinHash, whose own hashes are cheap and can be inverted."""
        slots = [np.empty((0, SLOTS), np.uint32)]
        for items in self._family.items(words):
            hash_words(self._shingle_key, items.values[items.offsets[0] : items.offsets[-1]])
            slots.append(self._family.slots(items)[:, :SLOTS])
        return np.concatenate(slots)

    def _slots_of_parts(self, words: Ragged) -> np.ndarray:
        """Add up the parts' slots. The sum agrees only where all of them do."""
        parts, rows = each_part(words)
        slots = np.zeros((words.rows, SLOTS), np.uint32)
        filled, starts = np.unique(rows, return_index=True)
        slots[filled] = np.add.reduceat(self._slots(parts), starts, dtype=np.uint32)
        return slots

    def _keyed(self, slots: np.ndarray, scope: np.ndarray, present: np.ndarray) -> pa.Array:
        """Hash each slot under the key. A bare minimum would tell the set's size, and which slots share a shingle."""
        hash_slots(self._slot_key, scope, slots)
        header = np.frombuffer(self.scheme.header(), "<u4")
        whole = np.hstack([np.broadcast_to(header, (len(slots), len(header))), slots])
        sizes = len(header) + np.where(present, SLOTS, 0)
        return to_arrow(Ragged(whole[np.arange(whole.shape[1]) < sizes[:, None]], np.append(0, np.cumsum(sizes))))


class SignatureMethod(Method):
    """Compares signatures of one scheme by the share of slots on which they agree."""

    sketch_words = SLOTS // 64

    def __init__(self, settings: Comparison, scheme: Scheme) -> None:
        if settings.method not in _FAMILIES:
            raise InputError(f"signatures estimate Jaccard similarity: leave out --method {settings.method}.")
        self.scheme = scheme
        self.measure = Measure(AGREEMENT, settings.threshold)
        self.bands, self.rows_per_band = choose_banding(settings, settings.threshold)
        if self.bands * self.rows_per_band > SLOTS:
            raise InputError(f"a signature has only {SLOTS} hashes: raise --threshold, or use fewer bands and rows.")
        # The sketch is one bit of each slot, and only a slot that disagrees can differ in it.
        self.sketch_tests = (SketchTest(0, self.sketch_words, SLOTS - math.ceil(SLOTS * settings.threshold)),)

    def features(self, values: pa.Array) -> Features:
        raw, header = from_arrow(values), np.frombuffer(self.scheme.header(), np.uint8)
        present = raw.sizes == len(header) + 4 * SLOTS
        faulty = (raw.sizes > 0) & ~present & (raw.sizes != len(header))
        if not faulty.any():
            header_bytes = raw.offsets[:-1][raw.sizes > 0, None] + np.arange(len(header))
            faulty[raw.sizes > 0] = (raw.values[header_bytes] != header).any(axis=1)
        for row in np.flatnonzero(faulty):
            self.scheme.require_same(Scheme.read(values[int(row)].as_py()))
        slots = np.delete(raw.values.view("<u4"), header_bytes[:, ::4] // 4).astype(np.uint64)
        return Features(
            Ragged(slots, np.append(0, np.cumsum(np.where(present, SLOTS, 0)))), np.zeros(raw.rows, np.uint64)
        )

    def sign(self, words: Ragged) -> Signatures:
        slots = np.zeros((words.rows, SLOTS), np.uint32)
        slots[words.sizes > 0] = words.values[words.offsets[0] : words.offsets[-1]].reshape(-1, SLOTS)
        keys = np.empty((words.rows, self.bands), np.uint64)
        band_keys(slots, self.rows_per_band, keys)
        return Signatures(keys, np.packbits(slots & 1, axis=1).view(np.uint64))

    def chance(self, score: float) -> float:
        """Sum over the bands by inclusion and exclusion. Given how many slots agree, they are a random subset."""
        agreeing, rows = math.ceil(SLOTS * score), self.rows_per_band
        terms = (
            Fraction(math.comb(self.bands, k) * math.perm(agreeing, k * rows), math.perm(SLOTS, k * rows)) * (-1) ** k
            for k in range(self.bands + 1)
        )
        return float(1 - sum(terms))

    @property
    def score_name(self) -> str:
        return "estimate"
