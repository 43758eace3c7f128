"""The methods that --method can name, and the values that each compares. Checking options needs no compiled code."""

from enum import Enum
from typing import Literal, NamedTuple

# Joins the fields of a record, or the tags of an array, into one value. No UTF-8 text holds this byte.
SEPARATOR = b"\xff"


class Shape(Enum):
    """What a row's value holds."""

    TEXT = "text"
    FIELDS = "fields"  # one text a column, joined by SEPARATOR; a null is empty
    PARTS = "parts"  # as FIELDS, each compared by itself. A field may be a chat: see methods/text/chats.py
    TAGS = "tags"  # the non-null tags, each followed by SEPARATOR
    BITS = "bits"  # binary, or an int64 as 8 big-endian bytes
    VECTOR = "vector"  # a list of numbers
    SIGNATURES = "signatures"  # what `sign` wrote

    @property
    def has_width(self) -> bool:
        """Whether all values must have the form of the first."""
        return self in (Shape.BITS, Shape.VECTOR, Shape.SIGNATURES)


class Declaration(NamedTuple):
    """What is known of a method before it is built."""

    shapes: tuple[Shape, ...]  # what it compares, the usual one first
    score: Literal["similarity", "distance"]
    default_limit: float | None  # of --threshold or --max-distance; None where the user must give one
    counts_bits: bool = False  # its score is a whole number of differing bits

    @property
    def compares_text(self) -> bool:
        return Shape.TEXT in self.shapes

    @property
    def measures_jaccard(self) -> bool:
        """Signatures estimate Jaccard similarity, so these are the methods that take them."""
        return Shape.SIGNATURES in self.shapes


_SHINGLED = (Shape.TEXT, Shape.FIELDS, Shape.PARTS, Shape.TAGS)
METHODS = {
    "minhash": Declaration((*_SHINGLED, Shape.SIGNATURES), "similarity", 0.8),
    "superminhash": Declaration((*_SHINGLED, Shape.SIGNATURES), "similarity", 0.8),
    "simhash": Declaration(_SHINGLED, "distance", 3, counts_bits=True),
    "hamming": Declaration((Shape.BITS,), "distance", None, counts_bits=True),
    "cosine": Declaration((Shape.VECTOR,), "similarity", 0.95),
    "euclidean": Declaration((Shape.VECTOR,), "distance", None),
}
