"""The text rule in plain Python, and small helpers for the tests of text methods."""

import unicodedata

import pyarrow as pa
import regex

from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

SPACELESS = "".join(rf"\p{{{name}}}" for name in ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"])
SINGLE = rf"(?:(?=\p{{L}})[{SPACELESS}]|[\p{{Sm}}\p{{Sc}}\p{{So}}\udc80-\udcff])"
WORD = rf"{SINGLE}\p{{M}}*|(?:(?!{SINGLE})[\p{{L}}\p{{M}}\p{{N}}])+"
PIECE = regex.compile(rf"(?P<word>{WORD})|[\p{{P}}\p{{Sk}}]")
IGNORED = regex.compile(r"\p{DI}")


def belongs_to_number(before, mark, after):
    if mark in ".,:":
        starts = mark == "." and not regex.match(r"[\p{L}\p{N}.]", before[-1:])
        return regex.match(r"\d", after) and (starts or regex.match(r"\d", before[-1:]))
    is_hyphen = mark == "-" and regex.search(r"\p{Ll}", before[-1:] + after[:1])
    is_beside = regex.search(r"(?r)\d\s*\Z", before) or regex.match(r"\s*\p{Sc}?\.?\d", after)
    return mark in "-*/%^" and not is_hyphen and is_beside


def tokens(text, punctuation="numbers"):
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    composed = unicodedata.normalize("NFKC", IGNORED.sub("", text or ""))
    text = regex.sub(r"\p{Pd}", "-", unicodedata.normalize("NFKC", composed.casefold()))
    return [
        piece[0]
        for piece in PIECE.finditer(text)
        if piece["word"]
        or punctuation == "all"
        or (punctuation == "numbers" and belongs_to_number(text[: piece.start()], piece[0], text[piece.end() :]))
    ]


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
    return build_method(Comparison.of(**options), shape)


def rows_of(ragged):
    return [ragged.values[start:end].tolist() for start, end in zip(ragged.offsets, ragged.offsets[1:])]
