"""JSON Lines, arrays of objects, and objects one after another in any layout."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.io.readers.decoding import ENCODING_OPTIONS, Decoding
from neardup.io.readers.parsing import RECORD, lines_of, parse
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source

MAX_KEYS = 1000
MAX_DEPTH = 100
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_OPTIONS = ("mode", "primitivesAsString", "allowUnquotedControlChars", "multiLine", *ENCODING_OPTIONS)


def read_json(source: Source) -> DataFrame:
    options = source.options
    options.allow_only(*_OPTIONS)
    parser = JsonParser(Decoding.of(options), options.flag("allowUnquotedControlChars"), options.drops_malformed())
    records, examples = parse(source, lines_of(source), parser)
    # With no rows there are no keys, yet the job should find the columns that it looks for.
    example = reduce(widened, examples, {}) or dict.fromkeys(source.compared_columns())
    if len(example) > MAX_KEYS:
        raise InputError(
            f"the objects in {source.listing.label} have over {MAX_KEYS} different keys. "
            "Save one object for each row, with the same keys in each."
        )
    if clash := _alike_but_for_case(example):
        raise InputError(f"{source.listing.label} has the keys {' and '.join(clash)}. Spell each key in one way.")
    schema = _struct_of(example, options.flag("primitivesAsString"))
    strictly = {"mode": "FAILFAST", "maxStringLen": str(2**31 - 1), "allowUnquotedControlChars": "true"}
    strictly["columnNameOfCorruptRecord"] = FILE  # No key has this name, so none is taken for Spark's own.
    return records.select(F.from_json(RECORD, schema, strictly).alias(RECORD), FILE, ROW).select(
        f"{RECORD}.*", FILE, ROW
    )


@dataclass
class JsonParser:
    """Cuts a file into the source text of each object, and learns their types on the way."""

    decoding: Decoding
    allows_control_characters: bool
    drops_malformed: bool
    example: dict[str, Any] = field(default_factory=dict)
    record_type = pa.string()

    def findings(self) -> dict[str, Any]:
        return self.example

    def records(self, file: str, chunks: Iterable[bytes]) -> Iterator[str]:
        decode = json.JSONDecoder(strict=not self.allows_control_characters).raw_decode
        window = _Window(self.decoding.texts(file, chunks))
        in_array = False
        while character := window.next_character():
            text, start = window.text, window.position
            if character == ("]" if in_array else "["):
                in_array = not in_array
                window.position += 1
                continue
            try:
                if character != "{":
                    raise ValueError("is not a JSON object")
                value, window.position = decode(text, start)
                widened(self.example, value)
            except (ValueError, RecursionError) as error:
                cause = "is nested too deeply" if isinstance(error, RecursionError) else str(error)
                if isinstance(error, json.JSONDecodeError):
                    ran_out = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
                    if ran_out and window.extend():
                        continue
                    cause = "is cut short" if ran_out else f"is not valid JSON ({error.msg.removesuffix(' at')})"
                if in_array or not self.drops_malformed:
                    remedy = "" if in_array else ", or skip such lines with --read-option mode=DROPMALFORMED"
                    raise InputError(
                        f"cannot read {file}: the record on line {window.line()} {cause}. Mend it{remedy}."
                    ) from None
                window.position = window.text.find("\n", window.position) + 1 or len(window.text)
            else:
                yield text[start : window.position]
        if in_array:
            raise InputError(f"cannot read {file}: its array is never closed, so it is truncated. Restore the file.")


class _Window:
    """The part of a file's text that is being parsed. It always ends where a line does."""

    def __init__(self, texts: Iterator[str]) -> None:
        self._texts = texts
        self._lines_before = 0
        self.text = ""
        self.position = 0

    def next_character(self) -> str:
        while True:
            self.position = _BETWEEN_RECORDS.match(self.text, self.position).end()  # type: ignore[union-attr]
            if self.position < len(self.text) or not self.extend():
                return self.text[self.position : self.position + 1]

    def extend(self) -> bool:
        """At least doubles what is unparsed, so that a long record is tried only a few times."""
        pieces, wanted = [self.text[self.position :]], len(self.text) - self.position
        for text in filter(None, self._texts):
            pieces.append(text)
            wanted -= len(text)
            if wanted < 0:
                break
        self._lines_before, self.text, self.position = self.line() - 1, "".join(pieces), 0
        return len(pieces) > 1

    def line(self) -> int:
        return self._lines_before + self.text.count("\n", 0, self.position) + 1


def widened(example: Any, value: Any, depth: int = 0) -> Any:
    """One small value whose type holds both `example` and `value` exactly. Where none does, that type is text."""
    kind, known = type(value), type(example)
    if value is None:
        return example
    if kind is str or known is str or depth > MAX_DEPTH:
        return ""
    if kind is not known and example is not None:
        fits_a_double = {kind, known} == {int, float} and abs(value if kind is int else example) <= 2**53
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
        return max(example or 0, value if value >= 0 else ~value)
    return 0.5 if kind is float else True


def _struct_of(example: dict[str, Any], as_strings: bool) -> T.StructType:
    return T.StructType([T.StructField(key, _type_of(example[key], as_strings)) for key in sorted(example)])


def _type_of(example: Any, as_strings: bool) -> T.DataType:
    if isinstance(example, dict):
        if 0 < len(example) <= MAX_KEYS and not _alike_but_for_case(example):
            return _struct_of(example, as_strings)
        return T.MapType(T.StringType(), T.StringType())
    if isinstance(example, list):
        return T.ArrayType(_type_of(example[0], as_strings))
    if as_strings or example is None or isinstance(example, str) or example >= 10**38 - 1:
        return T.StringType()
    if isinstance(example, (bool, float)):
        return T.BooleanType() if example is True else T.DoubleType()
    return T.LongType() if example < 2**63 else T.DecimalType(38, 0)


def _alike_but_for_case(keys: Iterable[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for key in sorted(keys):
        if spellings.setdefault(key.lower(), key) != key:
            return [f'"{spellings[key.lower()]}"', f'"{key}"']
    return []
