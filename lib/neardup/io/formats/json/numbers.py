"""Finding the JSON numbers that a double does not hold as they are written."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SAFE_DIGITS = 15  # Any decimal of this many digits comes back from a double.
_LARGE_AMOUNT = 1e12
_DIGIT_OR_POINT = bytes(byte in b"0123456789." for byte in range(256))
_FLOAT = re.compile(rb"\d+(\.\d+|(?=[eE]))([eE][-+]?\d+)?(?=[\s,\]}])")


class LongNumber(float):
    """The nearest double to a number, with the `literal` that has all its digits."""

    literal = ""


def parse_float(literal: str) -> float:
    """Parse a float for the json module, as a `LongNumber` where the double would lose some of the number."""
    value = float(literal)
    if (len(literal) <= _SAFE_DIGITS and 1e-300 < abs(value) < 1e300) or _is_spelled_by(value, literal):
        return value
    number = LongNumber(value)
    number.literal = literal
    return number


def _is_spelled_by(value: float, literal: str) -> bool:
    """Whether the literal is the double's shortest spelling, or a longer one such as %.17g prints."""
    if literal == repr(value):
        return True
    try:
        written = Decimal(literal)
    except ArithmeticError:  # an exponent of over 18 digits
        return False
    if written == Decimal(repr(value)):
        return True
    # 900719925474099.25 happens to be a double, but is an amount, which would be shown as 900719925474099.2.
    may_be_printed = abs(value) < _LARGE_AMOUNT or "e" in literal.lower()
    return may_be_printed and written == Decimal(f"{value:.{len(written.as_tuple().digits) - 1}e}")


def may_hold_long_number(buffer: bytes) -> bool:
    """Whether lines of JSON may hold a `LongNumber`. They are not parsed, so digits in a string count too."""
    data = np.frombuffer(buffer, np.uint8)
    edges = np.flatnonzero(np.diff(np.frombuffer(buffer.translate(_DIGIT_OR_POINT), np.bool_), prepend=False))
    starts, ends = edges[::2], edges[1::2]  # of each run of digits. The buffer ends with a line break.
    is_exponent = (ends - starts >= 3) & (data[starts - 1] == ord("-")) & (data[starts - 2] | 32 == ord("e"))
    if np.isin(data[ends[is_exponent]], list(b" \t,]}")).any():
        return True
    is_long = ends - starts > _SAFE_DIGITS
    starts, ends = starts[is_long], ends[is_long]
    is_settled = _are_shortest(buffer, starts, ends) & (data[ends] | 32 != ord("e"))
    literals = (_FLOAT.match(buffer, start) for start in starts[~is_settled].tolist())
    return any(isinstance(parse_float(literal[0].decode()), LongNumber) for literal in literals if literal)


def _are_shortest(buffer: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Test which runs are the shortest spelling of a double. Embeddings have too many to test each in Python."""
    if not len(starts):
        return np.zeros(0, bool)
    offsets = pa.py_buffer(np.column_stack([starts, ends]).astype(np.int64).ravel())
    runs_and_gaps = pa.LargeStringArray.from_buffers(2 * len(starts) - 1, offsets, pa.py_buffer(buffer))
    runs = runs_and_gaps.take(np.arange(0, len(runs_and_gaps), 2))
    numbers = pc.if_else(pc.less_equal(pc.count_substring(runs, "."), 1), runs, "0").cast(pa.float64())
    return pc.equal(runs, numbers.cast(pa.large_string())).to_numpy(zero_copy_only=False)
