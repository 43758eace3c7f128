"""Python values as the Arrow arrays that methods take."""

import base64
import json
import re
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.io.weights import read_weights
from neardup.methods.text.chats import CHAT_MARK, require_few_parts
from neardup.methods.text.weights import Weights
from neardup.names import WHOLE_WITH_POINT
from neardup.settings.comparison import Comparison, UnfittedComparison
from neardup.settings.methods import SEPARATOR, Shape


def settings_of(options: dict[str, Any]) -> tuple[Comparison, Weights | None]:
    """Validate the options, and read the weights that they name."""
    settings = UnfittedComparison.of(**options)
    return settings, None if settings.weights == "none" else read_weights(None, settings.weights)


def is_missing(value: Any) -> bool:
    """Whether a value is None, or what pandas and numpy put in its place: NaN, NaT or NA."""
    if isinstance(value, (float, Decimal, np.generic)):
        return bool(value != value)
    # By name, which spares importing pandas.
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def shape_of(value: Any, settings: Comparison) -> Shape:
    """Tell the shape of a value that is not missing."""
    compares_text = settings.declared.compares_text
    if isinstance(value, str):
        return Shape.TEXT
    if isinstance(value, (bytes, bytearray)):
        return Shape.TEXT if compares_text else Shape.BITS
    if isinstance(value, Integral) and not compares_text:
        return Shape.BITS
    several = Shape.PARTS if settings.preset == "texts" else Shape.FIELDS
    if isinstance(value, Mapping):
        return several
    if compares_text and _is_chat(value):
        return Shape.PARTS
    if isinstance(value, (Sequence, Set)) or (isinstance(value, np.ndarray) and value.ndim == 1):
        if not settings.preset or isinstance(value, Set):
            is_tags = compares_text and all(isinstance(item, (str, bytes)) for item in value if not is_missing(item))
            return Shape.TAGS if is_tags else Shape.VECTOR
        if len(value) > 1:
            return several
    raise InputError(
        f"{settings.method} cannot compare this {type(value).__name__}: give text, a chat, tags, a record of "
        "several fields, bits or a vector, as the method needs, or None for a missing value."
    )


def _is_chat(value: Any) -> bool:
    """Whether a value is a list of turns, which pandas holds as an array."""
    return isinstance(value, (list, tuple, np.ndarray)) and len(value) > 0 and isinstance(value[0], Mapping)


def common_shape(values: Sequence[Any], settings: Comparison, known: Shape | None = None) -> Shape | None:
    """Find the one shape that the values have, or None if every value is missing."""
    if set(map(type, values)) == {str}:
        shapes = {Shape.TEXT}
    else:
        shapes = {shape_of(value, settings) for value in values if not is_missing(value)}
    shapes |= {known} if known else set()
    if len(shapes) > 1:
        kinds = " with ".join(sorted(shape.value for shape in shapes))
        raise InputError(f"cannot compare {kinds}: give values of one kind.")
    return shapes.pop() if shapes else None


def utf8(text: Any) -> bytes:
    if isinstance(text, (bytes, bytearray)):
        return bytes(text)
    return b"" if is_missing(text) else str(text).encode(errors="surrogatepass")


def _field(value: Any, shape: Shape, settings: Comparison) -> bytes:
    """Encode a record's field as the Spark jobs do."""
    if _is_chat(value):
        if shape is not Shape.PARTS or settings.joins_chats:
            raise InputError('a chat is compared part by part: give preset="texts" or none, or join it into a text.')
        return CHAT_MARK + json.dumps(list(value), default=_as_json).encode()
    if settings.number_rule == "value" and not is_missing(value):
        if isinstance(value, (float, Decimal, np.floating)) and 1e-3 <= abs(float(value)) < 2**63:
            value = f"{Decimal(str(value)).normalize():f}"
        if isinstance(value, (str, float)) and re.fullmatch(WHOLE_WITH_POINT, str(value)):
            value = str(value).partition(".")[0]
    return utf8(value)


def _as_json(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode()
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else str(value)


def _encode(value: Any, shape: Shape, settings: Comparison) -> bytes:
    if shape is Shape.TAGS:
        return b"".join(utf8(tag) + SEPARATOR for tag in value if not is_missing(tag))
    if _is_chat(value):
        return _field(value, shape, settings)
    if shape in (Shape.FIELDS, Shape.PARTS):
        if isinstance(value, Mapping):
            if len(settings.column) < 2:
                raise InputError('name the fields of a record to compare, as in column=["name", "address"].')
            value = [value.get(name) for name in settings.column]
        if shape is Shape.PARTS:
            require_few_parts(map(_is_chat, value))
        return SEPARATOR.join(_field(field, shape, settings) for field in value)
    if isinstance(value, Integral):
        if not -(2**63) <= int(value) < 2**64:
            raise InputError("an integer has over 64 bits: give longer bit strings as bytes.")
        return (int(value) % 2**64).to_bytes(8, "big")
    return utf8(value)


def to_array(values: Sequence[Any], shape: Shape, settings: Comparison) -> pa.Array:
    if shape is Shape.VECTOR:
        try:
            vectors = [None if is_missing(value) else np.asarray(value, np.float64) for value in values]
            return pa.array(vectors, pa.list_(pa.float64()))
        except (TypeError, ValueError):
            raise InputError("a vector holds something other than numbers: give a flat list of them.") from None
    if shape is Shape.TEXT:
        try:
            return pa.array(values, pa.large_binary())
        except (UnicodeError, pa.ArrowTypeError):
            pass  # Arrow refuses NaN, and a lone surrogate, which `utf8` lets through
    encoded = [None if is_missing(value) else _encode(value, shape, settings) for value in values]
    return pa.array(encoded, pa.large_binary())


def width_of(array: pa.Array) -> int | None:
    """Count the numbers or bytes in the first value that has any."""
    return next((len(value.as_py()) for value in array if value.as_py()), None)
