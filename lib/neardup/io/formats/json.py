"""JSON Lines, arrays of objects, and objects one after another in any layout.

Arrow parses each block of lines whose types are known. The json module takes any other block: it finds new types,
reads the other layouts, and names the line of a fault.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from neardup.io.formats import streams
from neardup.io.formats.base import Chunk, Misread, Piece, ReadOptions
from neardup.io.formats.json_types import MAX_KEYS, alike_but_for_case, array_of, fields_of, is_known, widened

_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_REST_OF_LINE = re.compile(r"([ \t\r]*\n)?")
_KEY = re.compile(r'[\s,{]*("(?:[^"\\]|\\.)*")\s*:\s*')


class JsonParser(streams.TextParser):
    takes = ("mode", "primitivesAsString", "allowUnquotedControlChars", "multiLine")

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.found: dict[str, Any] = {}
        self._in_array, self._is_strict = False, not options.flag("allowUnquotedControlChars")
        # No comma stands between these braces, so they are not within an array.
        self.record_end = re.compile(rb"\}\r?\n(?=\{)") if self._is_strict else None

    def schema(self) -> pa.Schema:
        return pa.schema(fields_of(self.found, self.options.flag("primitivesAsString")))

    def learn(self, found: dict[str, Any]) -> None:
        widened(self.found, found)

    def fault(self) -> str | None:
        if len(self.found) > MAX_KEYS:
            return f"over {MAX_KEYS} different keys. Save one object for each row, with the same keys in each"
        clash = alike_but_for_case(self.found)
        return f"the keys {' and '.join(clash)}. Spell each key in one way" if clash else None

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        self._in_array, self.opening, self.between, self.closing = False, "", "", ""
        held, tried = bytearray(), 0
        for block in chain(self.blocks(piece, file, other_end=b"}"), [b""]):
            if not (held or self._in_array) and (chunk := self._by_arrow(block)):
                yield chunk
                continue
            held += block
            # What is held must double, so that a long record is tried only a few times.
            if not block or len(held) >= min(2 * tried, streams.MAX_ROW_BYTES):
                chunk, rest = self._by_python(held.decode(), is_last=not block)
                yield chunk
                held = bytearray(rest.encode())
                if (tried := len(held)) > streams.MAX_ROW_BYTES:
                    raise Misread(self.lines_read + 1 - rest.count("\n"), streams.TOO_LARGE)
        if self._in_array:
            raise Misread(self.lines_read + 1, "ends the file in an array that is never closed. Restore the file")

    def _by_arrow(self, block: bytes) -> Chunk | None:
        if not (self.found and block.endswith(b"\n")):
            return None
        lines = streams.lines_in(block)
        ends = pc.or_(pc.ends_with(lines, "}\n"), pc.ends_with(lines, "}\r\n"))
        if pc.and_(pc.starts_with(lines, "{"), ends).false_count:
            return None
        reading = pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        parsing = pa.json.ParseOptions(explicit_schema=self.schema(), unexpected_field_behavior="error")
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            rows = pa.json.read_json(pa.BufferReader(block), reading, parsing)
            if len(rows) == len(lines) and all(
                is_known(self.found, part.to_struct_array()) for part in rows.to_batches()
            ):
                return Chunk(rows, lines)
        return None

    def _by_python(self, text: str, is_last: bool) -> tuple[Chunk, str]:
        """The whole records in `text`, and the start of one that goes on after it."""
        decode = json.JSONDecoder(strict=self._is_strict).raw_decode
        values, records, end = [], [], 0
        while (start := _end_of(_BETWEEN_RECORDS, text, end)) < len(text):
            if text[start] == ("]" if self._in_array else "["):
                self._in_array, end = not self._in_array, start + 1
                self.opening, self.between, self.closing = "[\n", ",\n", "\n]\n"
                continue
            indented = end + len(text[end:start].rstrip(" \t"))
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
            self.learn(value)
            values.append(value)
            record = text[indented : _end_of(_REST_OF_LINE, text, end)]
            is_ended = record.endswith("\n") or (is_last and end == len(text))
            records.append(text[indented:end] if self._in_array else record if is_ended else f"{record}\n")
        rows = array_of(values, pa.struct(self.schema()))
        return Chunk(pa.Table.from_struct_array(rows), records), text[start:]

    def _refuse_or_skip(self, error: Exception, line: int) -> None:
        cause = "is nested too deeply" if isinstance(error, RecursionError) else str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = "is cut short" if _ran_out(error) else f"is not valid JSON ({error.msg.removesuffix(' at')})"
        if self._in_array:
            raise Misread(line, f"{cause}. Mend it")
        if not self.options.drops_malformed():
            raise Misread(line, f"{cause}. Mend it, or skip such lines with --read-option mode=DROPMALFORMED")
        self.passed_over["malformed lines"] += 1

    def changed(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        for path, value in values.items():
            text = json.dumps(value, ensure_ascii=not self.encoding.startswith("utf"), default=int)
            record = _spliced(record, path, text) if path[0] in self.found else _appended(record, path[0], text)
        return record


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    return match.end() if (match := pattern.match(text, start)) else start


def _ran_out(error: Exception) -> bool:
    """Blocks end after a line or a brace, so never within a number or a word."""
    is_json = isinstance(error, json.JSONDecodeError)
    return is_json and (error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"))  # type: ignore[attr-defined]


def _spliced(record: str, path: tuple[str, ...], value: str) -> str:
    """Every other character stays, since parsing and dumping would respell numbers."""
    decode, end, place = json.JSONDecoder(strict=False).raw_decode, 0, None
    while key := _KEY.match(record, end):
        end = decode(record, key.end())[1]
        place = (key.end(), end) if decode(key[1])[0] == path[0] else place
    if not place:
        return _appended(record, path[0], value)
    start, end = place
    return record[:start] + (_spliced(record[start:end], path[1:], value) if path[1:] else value) + record[end:]


def _appended(record: str, key: str, value: str) -> str:
    end = len(record[: record.rindex("}")].rstrip())
    return f"{record[:end]}{'' if record[end - 1] == '{' else ', '}{json.dumps(key)}: {value}{record[end:]}"
