"""CSV and TSV, each file by its own header and separator.

The csv module parses them. Arrow's parser and Spark's let a quote that never closes swallow the rows after it.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from neardup.errors import InputError
from neardup.io.formats import streams
from neardup.io.formats.base import Chunk, ParseError, Piece, ReadOptions
from neardup.io.formats.tabular import header
from neardup.wording import counted

_SEPARATORS = ",;\t|"
_CHUNK_ROWS, _CHUNK_CHARACTERS = 10_000, 2 << 20
_EXCEL_HINT = re.compile(r"sep=(.)\r?\n?")
_NUL_STAND_IN = "\ud800"  # Python 3.10 refuses a NUL in CSV, and no decoded text holds a lone surrogate.
_QUOTE_REMEDY = (
    "Mend it, or restore the file if it is truncated; or give --read-option 'escape=\\' if quotes are written \\\", "
    "or quote= if they are just text"
)

Row = tuple[int, list[str], str]  # the line where it starts, its cells, and its text


class _Layout(NamedTuple):
    separator: str
    title_lines: int
    is_certain: bool
    fit: tuple[int, int, int]  # the sought names in the header, the rows that split like it, and its width


class CsvParser(streams.TextParser):
    """A parser of separated values. It knows a header below a title by the `sought` column names."""

    takes = ("sep", "quote", "escape", "header", "skipRows", "nullValue", "inferSchema", "mode", "multiLine")
    takes += ("ignoreLeadingWhiteSpace",)  # type: ignore[assignment]
    added_column: str | None = None  # a name to add to the header in each file's `opening`

    def __init__(self, options: ReadOptions, usual_separator: str, sought: Iterable[str]) -> None:
        super().__init__(ReadOptions({key: "\t" if value == "\\t" else value for key, value in options.items()}))
        self.found: header.FileHeader | None = None  # of the first file
        self._sought = set(map(str.lower, sought))
        self._quote, self._escape = self.options.get("quote", '"').strip("\0"), self.options.get("escape", "")
        self._separator, self._is_padded = self.options.get("sep", usual_separator), False
        marks = [self._separator, self._quote, self._escape]
        if not marks[0] or marks[0] in marks[1:] or any(len(mark) > 1 or mark in ("\n", "\r") for mark in marks):
            raise InputError("--read-option sep, quote and escape take one character each, and sep one of its own.")
        self._lines_to_skip = header.rows_to_skip(options)
        self._candidates = [mark for mark in dict.fromkeys(usual_separator + _SEPARATORS) if mark not in marks[1:]]

    def schema(self) -> pa.Schema:
        return pa.schema(dict.fromkeys(self.found[1] if self.found else (), pa.string()))

    def learn(self, found: header.FileHeader | None) -> None:
        self.found = header.common_header(self.found, found)

    def fault(self) -> str | None:
        return None if self.found else header.NO_HEADER

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        csv.field_size_limit(streams.MAX_ROW_BYTES)
        texts = map(bytes.decode, self.buffers(piece, file, b"\r"))
        lines = chain.from_iterable(io.StringIO(text, newline="") for text in texts)
        above, sample = self._find_dialect(lines)
        rows = self._rows(chain(sample, lines), len(above))
        self.opening = "".join(above)
        if not (first := next(rows, None)):
            return
        header_line, heading, text = first
        if not self.options.flag("header", True):
            rows, heading, text = chain([first], rows), [f"_c{index}" for index in range(len(heading))], ""
        names = header.column_names(heading, header_line)
        self.learn((piece.path, names))
        self._places = {name.lower(): place for place, name in enumerate(names)}
        added = self.added_column
        self.opening += self.with_values(text, {(added,): added}) if text and added else text
        held: list[Row] = []
        size = 0
        for row in rows:
            if self._is_data(row, heading, header_line):
                held.append(row)
                size += len(row[2])
            if len(held) == _CHUNK_ROWS or size > _CHUNK_CHARACTERS:
                yield self._chunk(held)
                held, size = [], 0
        yield self._chunk(held)

    def _chunk(self, rows: list[Row]) -> Chunk:
        places = (self._places[name.lower()] for name in self.schema().names)
        columns = [[cells[place] for _, cells, _ in rows] for place in places]
        return Chunk(pa.table(columns, self.schema()), [text for _, _, text in rows])

    def _is_data(self, row: Row, heading: list[str], header_line: int) -> bool:
        (line, cells, _), width = row, len(self._places)
        if cells == heading and width > 1:  # Files that were joined end to end repeat their header.
            self.passed_over[header.REPEATED_HEADERS] += 1
        elif len(cells) == width or (width < len(cells) <= len(heading) and not "".join(cells[width:]).strip()):
            return True
        elif self.options.drops_malformed():
            self.passed_over["malformed rows"] += 1
        else:
            raise ParseError(
                line,
                f"has {counted(len(cells), 'field')}, but the header on line {header_line} names {width}. "
                "Mend the line, quoting any value that holds the separator; or give --read-option skipRows=N for a "
                "title above the header, or sep=X for another separator",
            )
        return False

    def _rows(self, lines: Iterable[str], lines_above: int) -> Iterator[Row]:
        """Yield the rows that are not blank."""
        taken: list[str] = []

        def noted(line: str) -> str:
            taken.append(line)
            return line

        quotes_in_doubt = self._separator == "\t" and "quote" not in self.options
        line = lines_above + 1
        try:
            for cells in self._cells(map(noted, lines), self._separator, strict=True, skipinitialspace=self._is_padded):
                if quotes_in_doubt and len(taken) > 1 and _looks_like_rows(cells):
                    raise ParseError(
                        line,
                        "has a quote that either opens a value of several lines or is just text. Give --read-option "
                        "'quote=\"' for the first, or --read-option quote= for the second",
                    )
                text = "".join(taken)
                if cells == [""] or any(map(str.strip, cells)):
                    yield line, [cell.replace(_NUL_STAND_IN, "\0") for cell in cells] if "\0" in text else cells, text
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            cause = "text after a closing quote" if "expected after" in str(error) else "a quote that never closes"
            too_large = f"{streams.TOO_LARGE}; or it " if "field limit" in str(error) else ""
            raise ParseError(line, f"{too_large}has {cause}. {_QUOTE_REMEDY}") from None

    def _cells(self, lines: Iterable[str], separator: str, **dialect: Any) -> Iterator[list[str]]:
        lines = (line.replace("\0", _NUL_STAND_IN) for line in lines)
        if not self._quote:
            return csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE, **dialect)
        if self._escape not in ("", self._quote):
            lines = _with_doubled_quotes(lines, self._quote, self._escape)
        return csv.reader(lines, delimiter=separator, quotechar=self._quote, **dialect)

    def _find_dialect(self, lines: Iterator[str]) -> tuple[list[str], list[str]]:
        """Find the separator and the header. Return the lines above the header, and those taken from there on."""
        above: list[str] = []
        for first in lines:
            is_skipped = len(above) < self._lines_to_skip or _EXCEL_HINT.fullmatch(first)
            if not is_skipped and not _is_blank(first):
                break
            above.append(first)
        else:
            return above, []
        sample = [first, *islice(lines, header.SAMPLE_ROWS)]
        hinted = next((hint[1] for hint in map(_EXCEL_HINT.fullmatch, above) if hint), None)
        given = self.options.get("sep") or hinted
        layouts = (self._layout(sample, separator) for separator in ([given] if given else self._candidates))
        self._separator, title_lines, is_certain, _ = max(layouts, key=lambda layout: layout.fit)
        if not is_certain:
            raise header.doubtful_header(len(above) + title_lines + 1)
        title, sample = sample[:title_lines], sample[title_lines:]
        self.passed_over.update(header.TITLE_LINES for line in title if not _is_blank(line))
        has_header, cells = self.options.flag("header", True), next(self._cells(sample[:1], self._separator))
        is_padded = has_header and len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
        self._is_padded = self.options.flag("ignoreLeadingWhiteSpace", is_padded)
        return above + title, sample

    def _layout(self, sample: list[str], separator: str) -> _Layout:
        """Find the header, and score how well the sample splits, if this is the separator."""
        reader: Any = self._cells(sample, separator, skipinitialspace=True)
        rows, ends = zip(*((cells, reader.line_num) for cells in reader))
        found = header.find_header(rows, self._sought) if header.may_have_title(self.options) else header.Header(0, 0)
        widths = [len(cells) for cells in rows[found.place :] if "".join(cells).strip()] or [1]
        evenness = (widths.count(widths[0]), widths[0]) if widths[0] > 1 else (0, 0)
        return _Layout(separator, (0, *ends)[found.place], found.is_certain, (found.names_found, *evenness))

    def with_values(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        width = len(self._places)
        cells = next(self._cells(io.StringIO(record, newline=""), self._separator, skipinitialspace=self._is_padded))
        placed = dict(enumerate(cells[:width])) | {
            self._places.get(name.lower(), width): str(value) for (name,), value in values.items()
        }
        text = self._separator.join(map(self._spelled, placed.values())) or self._quote * 2
        return text.replace(_NUL_STAND_IN, "\0") + record[len(record.rstrip("\r\n")) :]

    def _spelled(self, cell: str) -> str:
        quote, escape = self._quote, self._escape or self._quote
        if not quote:
            return cell.replace("\n", " ")
        if not cell.startswith(" ") and not any(mark in cell for mark in (quote, self._separator, "\r", "\n")):
            return cell
        return quote + re.sub(f"[{re.escape(escape + quote)}]", lambda mark: escape + mark[0], cell) + quote


def _is_blank(line: str) -> bool:
    return not line.strip(f" \r\n{_SEPARATORS}")


def _looks_like_rows(cells: list[str]) -> bool:
    """Whether each line of a row has as many tabs as a whole row, as when two stray quotes pair up."""
    return len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for line in "\t".join(cells).split("\n"))


def _with_doubled_quotes(lines: Iterable[str], quote: str, escape: str) -> Iterator[str]:
    """Double each escaped quote. As in Spark, an escape counts only within quotes, before a quote or itself."""
    marks = re.compile(f"{re.escape(escape)}[{re.escape(escape + quote)}]|{re.escape(quote)}")
    quoted = False

    def rewritten(mark: re.Match[str]) -> str:
        nonlocal quoted
        if mark[0] == quote:
            quoted = not quoted
        elif quoted:
            return escape if mark[0][1] == escape else quote * 2
        return mark[0]

    return (marks.sub(rewritten, line) for line in lines)
