"""JSON Lines, arrays of objects, and objects one after another in any layout.

Arrow parses each buffer of lines whose types are known. The json module takes any other buffer: it finds new types,
reads the other layouts, and names the line of a fault.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from neardup.io.formats import streams
from neardup.io.formats.arrow_types import has_leaf
from neardup.io.formats.base import Chunk, ParseError, Piece, ReadOptions, lines_before
from neardup.io.formats.json.numbers import LongNumber, may_hold_long_number, parse_float
from neardup.io.formats.json.records import LONE_SURROGATE, with_new_key, with_value
from neardup.io.formats.json.types import MAX_KEYS, alike_but_for_case, array_of, as_json, fields_of, is_known, widened

_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_REST_OF_LINE = re.compile(r"([ \t\r]*\n)?")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


@dataclass
class Found:
    examples: dict[str, Any] = field(default_factory=dict)  # of each key's values
    losses: dict[str, tuple[str, int]] = field(default_factory=dict)  # what no column holds; its first file and line

    def __bool__(self) -> bool:
        return bool(self.examples)


class JsonParser(streams.TextParser):
    takes = ("mode", "primitivesAsString", "allowUnquotedControlChars", "multiLine")
    keeps_digits = False  # whether a key with a `LongNumber` is text, and not the double that SQL and vectors need

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.found: Found = Found()
        self._in_array, self._is_strict = False, not options.flag("allowUnquotedControlChars")
        # No comma stands between these braces, so they are not within an array.
        self.record_end = re.compile(rb"\}\r?\n(?=\{)") if self._is_strict else None

    def schema(self) -> pa.Schema:
        return self._schema(self.keeps_digits)

    def _schema(self, keeps_digits: bool) -> pa.Schema:
        as_text = (int, float) if self.options.flag("primitivesAsString") else (LongNumber,) if keeps_digits else ()
        return pa.schema(fields_of(self.found.examples, as_text))

    def rounded_keys(self) -> list[str]:
        """List the keys that have a number which a double would round."""
        return [read.name for read, exact in zip(self._schema(False), self._schema(True)) if read != exact]

    def learn(self, found: Found) -> None:
        widened(self.found.examples, found.examples)
        for loss, place in found.losses.items():
            self.found.losses[loss] = min(place, self.found.losses.get(loss, place))

    def fault(self) -> str | None:
        if len(self.found.examples) > MAX_KEYS:
            return f"over {MAX_KEYS} different keys. Save one object for each row, with the same keys in each"
        clash = alike_but_for_case(self.found.examples)
        return f"the keys {' and '.join(clash)}. Spell each key in one way" if clash else None

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        self._in_array, self.opening, self.between, self.closing = False, "", "", ""
        held, tried = bytearray(), 0
        for buffer in chain(self.buffers(piece, file, other_end=b"}"), [b""]):
            if not (held or self._in_array) and (chunk := self._by_arrow(buffer)):
                yield chunk
                continue
            held += buffer
            # What is held must double, so that a long record is tried only a few times.
            if not buffer or len(held) >= min(2 * tried, streams.MAX_ROW_BYTES):
                chunk, rest, losses = self._by_python(held.decode(), is_last=not buffer)
                for loss in losses.keys() - self.found.losses.keys():
                    self.found.losses[loss] = piece.path, lines_before(file, piece.start) + losses[loss]
                yield chunk
                held = bytearray(rest.encode())
                if (tried := len(held)) > streams.MAX_ROW_BYTES:
                    raise ParseError(self.lines_read + 1 - rest.count("\n"), streams.TOO_LARGE)
        if self._in_array:
            raise ParseError(self.lines_read + 1, "ends the file in an array that is never closed. Restore the file")

    def _by_arrow(self, buffer: bytes) -> Chunk | None:
        """Parse a buffer with Arrow, if each line is an object whose types are known. Otherwise return None."""
        if not (self.found and buffer.endswith(b"\n")):
            return None
        lines = streams.lines_in(buffer)
        ends = pc.or_(pc.ends_with(lines, "}\n"), pc.ends_with(lines, "}\r\n"))
        if pc.and_(pc.starts_with(lines, "{"), ends).false_count:
            return None
        schema = self.schema()
        if has_leaf(pa.struct(schema), pa.types.is_float64) and may_hold_long_number(buffer):
            return None
        reading = pa.json.ReadOptions(use_threads=False, block_size=len(buffer) + 1)
        parsing = pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            rows = pa.json.read_json(pa.BufferReader(buffer), reading, parsing)
            records = (batch.to_struct_array() for batch in rows.to_batches())
            if len(rows) == len(lines) and all(is_known(self.found.examples, each) for each in records):
                return Chunk(rows, lines)
        return None

    def _by_python(self, text: str, is_last: bool) -> tuple[Chunk, str, dict[str, int]]:
        """Parse the whole records in `text`. Return them, the unfinished rest, and the first line of each loss."""
        lost: set[str] = set()  # of the record at hand
        hooks: dict[str, Any] = {"parse_float": parse_float, "object_pairs_hook": partial(_object_of, lost)}
        decode = json.JSONDecoder(strict=self._is_strict, **hooks).raw_decode
        losses: dict[str, int] = {}
        values, records, end = [], [], 0
        while (start := _end_of(_BETWEEN_RECORDS, text, end)) < len(text):
            if text[start] == ("]" if self._in_array else "["):
                self._in_array, end = not self._in_array, start + 1
                self.opening, self.between, self.closing = "[\n", ",\n", "\n]\n"
                continue
            indented = end + len(text[end:start].rstrip(" \t"))
            lost.clear()
            try:
                if text[start] != "{":
                    raise ValueError("is not a JSON object")
                value, end = decode(text, start)
            except (ValueError, RecursionError) as error:
                if not is_last and _ran_out(error):
                    start = indented
                    break
                self._refuse_or_skip(error, self.lines_read + 1 - text.count("\n", start))
                end = text.find("\n", start) + 1 or len(text)
                continue
            if end == len(text) and not (is_last or self._in_array):  # Its line break is yet to come.
                start = indented
                break
            widened(self.found.examples, value)
            if _ESCAPED_SURROGATE.search(text, start, end) and LONE_SURROGATE.search(as_json(value)):
                lost.add("half of a surrogate pair")
            for loss in lost - losses.keys():
                losses[loss] = self.lines_read + 1 - text.count("\n", start)
            values.append(value)
            record = text[indented : _end_of(_REST_OF_LINE, text, end)]
            is_ended = record.endswith("\n") or (is_last and end == len(text))
            records.append(text[indented:end] if self._in_array else record if is_ended else f"{record}\n")
        rows = array_of(values, pa.struct(self.schema()))
        return Chunk(pa.Table.from_struct_array(rows), records), text[start:], losses

    def _refuse_or_skip(self, error: Exception, line: int) -> None:
        cause = "is nested too deeply" if isinstance(error, RecursionError) else str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = "is cut short" if _ran_out(error) else f"is not valid JSON ({error.msg.removesuffix(' at')})"
        if self._in_array:
            raise ParseError(line, f"{cause}. Mend it")
        if not self.options.drops_malformed():
            raise ParseError(line, f"{cause}. Mend it, or skip such lines with --read-option mode=DROPMALFORMED")
        self.passed_over["malformed lines"] += 1

    def with_values(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        as_ascii = not self.encoding.startswith("utf")
        for path, value in values.items():
            if path[0] in self.found.examples:
                record = with_value(record, path, value, as_ascii)
            else:
                record = with_new_key(record, path[0], value, as_ascii)
        return record


def _object_of(lost: set[str], members: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object with the last value of each repeated key. If an earlier one differs, note that in `lost`."""
    last = dict(members)
    if len(last) < len(members) and any(
        value is not last[key] and as_json(value) != as_json(last[key]) for key, value in members
    ):
        lost.add("a key with two values")
    return last


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    return match.end() if (match := pattern.match(text, start)) else start


def _ran_out(error: Exception) -> bool:
    """Whether parsing failed for lack of more text. A buffer never ends within a number or a word."""
    is_json = isinstance(error, json.JSONDecodeError)
    return is_json and (error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"))  # type: ignore[attr-defined]
