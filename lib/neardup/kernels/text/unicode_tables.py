"""Unicode's character data, at the version that tools/build_unicode_tables.py pins, whichever Python runs."""

from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import NamedTuple

import numpy as np

FILE = "unicode_tables.npz"

# A code point's traits. The low two bits are its part in a token, and the high byte is its combining class.
GAP, LETTER, MARK, ALONE = range(4)
KIND = 3
INVISIBLE = 4
BOUNDARY = 8  # it never interacts with what precedes it
QUICK = 16  # it becomes one code point and composes with nothing before it
SECOND = 32  # it can compose with a code point before it
CLASS_SHIFT = 8

# A code point's classes, which the punctuation rules ask about.
WHITE_SPACE = 1
DECIMAL = 2
SMALL_LETTER = 4
ALPHANUMERIC = 8
CURRENCY = 16
DASH = 32
PUNCTUATION = 64  # modifier symbols too
MATHS = 128

# An expansion is `start << LENGTH_BITS | length` in the pool, or 0 where a code point stays as it is.
LENGTH_BITS = 5
CODE_POINT_BITS = 21
# Byte b of invalid UTF-8 is read as this surrogate plus b, so that different bytes stay different.
INVALID = 0xDC00


class Tables(NamedTuple):
    traits: np.ndarray  # uint16 a code point
    quick_change: np.ndarray  # uint32 a code point: XOR it with a QUICK one to apply the whole rule
    decompositions: np.ndarray  # uint32 a code point: its NFKD, as an expansion
    foldings: np.ndarray  # uint32 a code point: the NFKD of its case folding, as an expansion
    pool: np.ndarray  # uint32
    compositions: np.ndarray  # int64, sorted: first, second and composite in CODE_POINT_BITS each
    classes: np.ndarray  # uint8 a code point
    unaccented: np.ndarray  # uint32 a code point: a Latin letter without its accents, or 0 for anything else


@cache
def unicode_tables() -> Tables:
    with np.load(BytesIO(files("neardup.kernels.text").joinpath(FILE).read_bytes())) as stored:
        tables = {name: stored[name] for name in Tables._fields}
    # The file leaves out the zeros that end a table.
    for name in ("quick_change", "decompositions", "foldings", "classes", "unaccented"):
        whole = np.zeros(len(tables["traits"]), tables[name].dtype)
        whole[: len(tables[name])] = tables[name]
        tables[name] = whole
    return Tables(**tables)
