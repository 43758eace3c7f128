"""The text rule in plain Python, and small helpers for the tests of text methods."""

import unicodedata

import pyarrow as pa
import regex

from neardup.methods import Shape, build_method
from neardup.settings.likeness import Likeness

SPACELESS = "".join(rf"\p{{{name}}}" for name in ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"])
SINGLE = rf"(?:(?=\p{{L}})[{SPACELESS}]|[\p{{Sm}}\p{{Sc}}\p{{So}}\udc80-\udcff])"
TOKEN = regex.compile(rf"{SINGLE}\p{{M}}*|(?:(?!{SINGLE})[\p{{L}}\p{{M}}\p{{N}}])+")
IGNORED = regex.compile(r"\p{DI}")


def tokens(text):
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    composed = unicodedata.normalize("NFKC", IGNORED.sub("", text or ""))
    return TOKEN.findall(unicodedata.normalize("NFKC", composed.casefold()))


def shingles(text, unit="word", ngram=5):
    """Distinct, in order of first occurrence."""
    joined = " ".join(tokens(text))
    units = {"word": tuple(tokens(text)), "char": joined, "byte": joined.encode(errors="surrogatepass")}[unit]
    starts = range(max(1, len(units) - ngram + 1)) if units else []
    return list(dict.fromkeys(units[start : start + ngram] for start in starts))


def jaccard(left, right):
    return len(set(left) & set(right)) / max(1, len(set(left) | set(right)))


def words(first, end):
    return " ".join(f"w{number}" for number in range(first, end))


def binary(texts):
    return pa.array(texts, pa.binary())


def method_of(shape=Shape.TEXT, **options):
    return build_method(Likeness.of(**options), shape)


def rows_of(ragged):
    return [ragged.values[start:end].tolist() for start, end in zip(ragged.offsets, ragged.offsets[1:])]
