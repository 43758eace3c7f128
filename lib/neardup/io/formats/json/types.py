"""Types for JSON values. Arrow's own inference rounds large integers, takes text for dates and refuses mixed values.

A type is held as an example: one small value that stands for all that were seen.
"""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from neardup.io.formats.json.numbers import LongNumber

MAX_KEYS = 1000
MAX_DEPTH = 100
_EXACT_IN_A_DOUBLE = 2**53
_LONG_NUMBER = LongNumber(0.5)
_dumps = json.JSONEncoder(ensure_ascii=False).encode


def widened(example: Any, value: Any, depth: int = 0) -> Any:
    """Return an example whose type holds both `example` and `value`. Where none does, that type is text."""
    kind, known = type(value), type(example)
    if value is None:
        return example
    if kind is str or known is str or depth > MAX_DEPTH:
        return ""
    if LongNumber in (kind, known):
        return _LONG_NUMBER if type(widened(0.5, _plain(value))) is type(widened(0.5, _plain(example))) is float else ""
    if kind is not known and example is not None:
        fits_a_double = {kind, known} == {int, float} and abs(value if kind is int else example) <= _EXACT_IN_A_DOUBLE
        return 0.5 if fits_a_double else ""
    if kind is dict:
        example = {} if example is None else example
        for key, inner in value.items():
            if key in example or len(example) <= MAX_KEYS:
                example[key] = widened(example.get(key), inner, depth + 1)
        return example
    if kind is list:
        element = example[0] if example else None
        for inner in value[:1] if set(map(type, value)) == {float} else value:
            element = widened(element, inner, depth + 1)
        return [element]
    if kind is int:
        return max(example or 0, ~value if value == -(2**63) else abs(value))  # An int64 holds the least one too.
    return 0.5 if kind is float else True


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, LongNumber) else value


def fields_of(example: dict[str, Any], as_text: tuple[type, ...]) -> list[pa.Field]:
    """Derive Arrow fields. Values of the types `as_text` are strings, and any other `LongNumber` is a double."""
    return [pa.field(_valid(key), _type_of(example[key], as_text)) for key in sorted(example)]


def _type_of(example: Any, as_text: tuple[type, ...]) -> pa.DataType:
    if isinstance(example, dict):
        is_struct = 0 < len(example) <= MAX_KEYS and not alike_but_for_case(example)
        return pa.struct(fields_of(example, as_text)) if is_struct else pa.map_(pa.string(), pa.string())
    if isinstance(example, list):
        return pa.list_(_type_of(example[0], as_text))
    if example is None or isinstance(example, (str, *as_text)) or example >= 10**38 - 1:
        return pa.string()
    if isinstance(example, (bool, float)):
        return pa.bool_() if example is True else pa.float64()
    return pa.int64() if example < 2**63 else pa.decimal128(38, 0)


def alike_but_for_case(keys: Iterable[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for key in sorted(keys):
        if spellings.setdefault(key.lower(), key) != key:
            return [f'"{spellings[key.lower()]}"', f'"{key}"']
    return []


def array_of(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Convert parsed values to Arrow. The example behind `kind` must have been `widened` by each of them."""
    if pa.types.is_string(kind):
        return pa.array([None if value is None else _as_text(value) for value in values], kind)
    if not pa.types.is_nested(kind):
        return pa.array(values, kind)
    nulls = pa.array([value is None for value in values], pa.bool_())
    if pa.types.is_struct(kind):
        members = [{_valid(key): inner for key, inner in (value or {}).items()} for value in values]
        fields = [array_of([member.get(field.name) for member in members], field.type) for field in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
    offsets = pc.cumulative_sum(pa.array([0, *(len(value or ()) for value in values)], pa.int32()))
    elements = [element for value in values for element in value or ()]
    if pa.types.is_map(kind):
        items = array_of([item for value in values for item in (value or {}).values()], pa.string())
        return pa.MapArray.from_arrays(offsets, array_of(elements, pa.string()), items, mask=nulls)
    return pa.ListArray.from_arrays(offsets, array_of(elements, kind.value_type), mask=nulls)


def is_known(example: Any, values: pa.Array) -> bool:
    """Whether values that Arrow has parsed as the example's type would have left the example's type as it is."""
    if isinstance(example, dict):
        return all(is_known(example[key], field) for key, field in zip(sorted(example), values.flatten()))
    if isinstance(example, list):
        return is_known(example[0], values.flatten())
    if example is None:
        return values.null_count == len(values)
    if type(example) in (int, float, LongNumber) and example <= _EXACT_IN_A_DOUBLE and values.type != pa.string():
        return all(abs(bound or 0) < _EXACT_IN_A_DOUBLE for bound in pc.min_max(values).as_py().values())
    return isinstance(example, str) or values.type in (pa.int64(), pa.bool_())


def _as_text(value: Any) -> str:
    return _valid(value if type(value) is str else as_json(value))


def as_json(value: Any) -> str:
    """Serialise a value as `json.dumps` does without spaces, but with all the digits of a `LongNumber`."""
    written, pending = [], [(False, value)]  # A loop, since a value may be nested as deeply as Python can recurse.
    while pending:
        is_written, value = pending.pop()
        if is_written or isinstance(value, LongNumber):
            written.append(value if is_written else value.literal)
        elif isinstance(value, (dict, list)):
            if isinstance(value, dict):
                brackets, members = "{}", [(f"{_dumps(key)}:", inner) for key, inner in value.items()]
            else:
                brackets, members = "[]", [("", inner) for inner in value]
            written.append(brackets[0])
            pending.append((True, brackets[1]))
            for place, (label, inner) in reversed(list(enumerate(members))):
                pending += [(False, inner), (True, f",{label}" if place else label)]
        else:
            written.append(_dumps(value))
    return "".join(written)


def _valid(text: str) -> str:
    """UTF-8 cannot hold the lone surrogates that JSON can."""
    return text if text.isascii() else text.encode(errors="replace").decode()
