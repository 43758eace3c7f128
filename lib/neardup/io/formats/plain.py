"""Plain text, with a row for each line or for each file."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from neardup.io.formats import streams
from neardup.io.formats.base import Chunk, ParseError, Piece


class LinesParser(streams.TextParser):
    record_end = re.compile(b"\n")

    def schema(self) -> pa.Schema:
        return pa.schema({"text": pa.string()})

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        for lines in map(streams.lines_in, self.buffers(piece, file)):
            yield Chunk(pa.table([pc.ascii_rtrim(lines, "\r\n")], self.schema()), lines)

    def with_values(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        return values["text",].replace("\n", " ") + record[len(record.rstrip("\r\n")) :]


class WholeFileParser(streams.TextParser):
    takes = ("wholetext",)

    def schema(self) -> pa.Schema:
        self.options.choice("wholetext", "true")
        return pa.schema({"text": pa.string()})

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        content = bytearray()
        for buffer in self.buffers(piece, file):
            content += buffer
            if len(content) > streams.MAX_ROW_BYTES:
                raise ParseError(1, f"{streams.TOO_LARGE}. With --format lines, each line is a row")
        text = pa.array([content], pa.string())
        yield Chunk(pa.table([text], ["text"]), text)

    def with_values(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        return values["text",]
