"""One file a method. Each has `build(settings, shape)`, which returns its `Method`."""

from enum import Enum
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neardup.methods.base import Method
    from neardup.settings.likeness import Likeness

# Joins the fields of a record, or the tags of an array, into one value. No UTF-8 text holds this byte.
SEPARATOR = b"\xff"


class Shape(Enum):
    """What a row's value holds."""

    TEXT = "text"
    FIELDS = "fields"  # one text a column, joined by SEPARATOR; a null is empty
    TAGS = "tags"  # the non-null tags, each followed by SEPARATOR
    BITS = "bits"  # binary, or an int64 as 8 big-endian bytes
    VECTOR = "vector"  # a list of numbers
    SIGNATURES = "signatures"  # what `sign` wrote

    @property
    def has_width(self) -> bool:
        """Whether all values must have the form of the first."""
        return self in (Shape.BITS, Shape.VECTOR, Shape.SIGNATURES)


_USUAL_SHAPES = {"hamming": Shape.BITS, "cosine": Shape.VECTOR, "euclidean": Shape.VECTOR}


def build_method(settings: "Likeness", shape: Shape | None = None) -> "Method":
    """Without a shape, for the values that the method usually takes."""
    shape = shape or _USUAL_SHAPES.get(settings.method, Shape.TEXT)
    return import_module(f"neardup.methods.{settings.method}").build(settings, shape)
