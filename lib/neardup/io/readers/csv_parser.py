"""Parses CSV files on an executor, each by its own header and separator."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from neardup.errors import InputError
from neardup.io.readers.decoding import ENCODING_OPTIONS, Decoding
from neardup.io.readers.source import ReadOptions

MAX_FIELD_CHARACTERS = 256 << 20
_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 50
_EXCEL_HINT = re.compile(r"sep=(.)\r?\n?")
_NUL_STAND_IN = "\ud800"  # Python 3.10 refuses a NUL in CSV, and no decoded text holds a lone surrogate.
_OPTIONS = (
    *("sep", "quote", "escape", "header", "skipRows", "nullValue", "inferSchema", "mode", "multiLine"),
    *("ignoreLeadingWhiteSpace", *ENCODING_OPTIONS),
)


def by_name(names: Iterable[str]) -> list[str]:
    """The order of a record's values, which is the same whatever the order of a file's columns."""
    return sorted(map(str.lower, names))


@dataclass
class CsvParser:
    options: ReadOptions
    decoding: Decoding
    usual_separator: str
    sought: set[str]
    """Names by which to know a header that is not on the first line."""
    headers: dict[tuple[str, ...], tuple[str, list[str]]] = field(default_factory=dict)
    record_type = pa.list_(pa.string())

    @classmethod
    def of(cls, options: ReadOptions, usual_separator: str, sought: Iterable[str]) -> "CsvParser":
        options.allow_only(*_OPTIONS)
        options = ReadOptions({key: "\t" if value == "\\t" else value for key, value in options.items()})
        marks = [options.get("sep", usual_separator), options.get("quote", '"'), options.get("escape", "")]
        if not marks[0] or marks[0] in marks[1:] or any(len(mark) > 1 or mark in ("\n", "\r") for mark in marks):
            raise InputError("--read-option sep, quote and escape take one character each, and sep one of its own.")
        if not options.get("skiprows", "0").isdecimal():
            raise InputError("--read-option skipRows takes the number of lines above the header.")
        return cls(options, Decoding.of(options), usual_separator, set(map(str.lower, sought)))

    def findings(self) -> list[tuple[str, list[str]]]:
        """The first file with each set of columns, and its header. Two are enough to show that they differ."""
        return sorted(self.headers.values())[:2]

    def records(self, file: str, chunks: Iterable[bytes]) -> Iterator[list[str]]:
        lines = _Lines(self.decoding.texts(file, chunks))
        sample = lines.preamble(int(self.options.get("skiprows", 0)))
        if not sample:
            return
        separator = self.options.get("sep") or lines.declared_separator or self._separator_of(sample)
        self._refuse_title(file, sample, separator, lines.skipped)
        first_cells = next(self._reader(sample[:1], separator), [""])
        padded = len(first_cells) > 1 and all(cell.startswith(" ") for cell in first_cells[1:])
        padded = self.options.flag("ignoreLeadingWhiteSpace", padded and self.options.flag("header", True))
        reader = self._reader(chain(sample, lines.rest), separator, strict=True, skipinitialspace=padded)
        yield from self._table(file, self._rows(file, reader, lines))

    def _table(self, file: str, rows: Iterator[tuple[int, list[str]]]) -> Iterator[list[str]]:
        if not (first := next(rows, None)):
            return
        header = first[1]
        if not self.options.flag("header", True):
            rows, header = chain([first], rows), [f"_c{index}" for index in range(len(header))]
        names = _names(file, header)
        columns = tuple(by_name(names))
        self.headers[columns] = min(self.headers.get(columns, (file, names)), (file, names))
        order = sorted(range(len(names)), key=lambda index: names[index].lower())
        width, drops_malformed = len(names), self.options.drops_malformed()
        for line, cells in rows:
            if len(cells) != width and (not width < len(cells) <= len(header) or "".join(cells[width:]).strip()):
                if drops_malformed:
                    continue
                raise InputError(
                    f"cannot read {file}: line {line} has {len(cells)} fields, but the header on line {first[0]} names "
                    f"{width}. Mend the line, quoting any value that holds the separator; or give --read-option "
                    "skipRows=N for a title above the header, or sep=X for another separator."
                )
            if cells != header or width == 1:  # Files that were joined end to end repeat their header.
                yield [cells[index] for index in order]

    def _rows(self, file: str, reader: Any, lines: "_Lines") -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with the line where it starts."""
        csv.field_size_limit(MAX_FIELD_CHARACTERS)
        quotes_in_doubt = reader.dialect.delimiter == "\t" and "quote" not in self.options
        line = lines.skipped + 1
        try:
            for cells in reader:
                following = lines.skipped + reader.line_num + 1
                if quotes_in_doubt and following > line + 1 and _looks_like_rows(cells):
                    raise InputError(
                        f"cannot read {file}: a quote on line {line} either opens a value of several lines or is just "
                        "text. Give --read-option 'quote=\"' for the first, or --read-option quote= for the second."
                    )
                if cells == [""] or any(map(str.strip, cells)):
                    yield line, [cell.replace(_NUL_STAND_IN, "\0") for cell in cells] if lines.has_nul else cells
                line = following
        except csv.Error as error:
            cause = (
                "has text after a closing quote" if "expected after" in str(error) else "has a quote that never closes"
            )
            raise InputError(
                f"cannot read {file}: the row on line {line} {cause}. Mend it, or restore the file if it is truncated; "
                "or give --read-option 'escape=\\' if quotes are written \\\", or quote= if they are just text."
            ) from None

    def _reader(self, lines: Iterable[str], separator: str, **dialect: Any) -> Any:
        quote, escape = self.options.get("quote", '"').strip("\0"), self.options.get("escape")
        if not quote:
            return csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE, **dialect)
        if escape and escape != quote:
            lines = _with_doubled_quotes(lines, quote, escape)
        return csv.reader(lines, delimiter=separator, quotechar=quote, **dialect)

    def _sample_rows(self, sample: list[str], separator: str) -> list[list[str]]:
        csv.field_size_limit(MAX_FIELD_CHARACTERS)
        return [cells for cells in self._reader(sample, separator, skipinitialspace=True) if "".join(cells).strip()]

    def _separator_of(self, sample: list[str]) -> str:
        """The one that splits the header, and of several, the one that splits the most rows in the same way."""

        def fit(separator: str) -> tuple[bool, int, int]:
            widths = [len(cells) for cells in self._sample_rows(sample, separator)] or [1]
            return (True, widths.count(widths[0]), widths[0]) if widths[0] > 1 else (False, 0, 0)

        return max(self._candidates(), key=fit)

    def _candidates(self) -> list[str]:
        marks = self.options.get("quote"), self.options.get("escape")
        return [mark for mark in dict.fromkeys(self.usual_separator + _SEPARATORS) if mark not in marks]

    def _refuse_title(self, file: str, sample: list[str], separator: str, skipped: int) -> None:
        def names_columns(line: str, separator: str) -> bool:
            cells = {cell.strip().lower() for row in self._sample_rows([line], separator) for cell in row}
            return bool(cells & self.sought)

        if not self.options.flag("header", True) or names_columns(sample[0], separator):
            return
        for above, line in enumerate(sample[1:], skipped + 1):
            if not re.search(r"\b\d+\b", line) and any(names_columns(line, mark) for mark in self._candidates()):
                raise InputError(
                    f"cannot read {file}: the header seems to be on line {above + 1}, below a title. "
                    f"Give --read-option skipRows={above}, or delete the lines above it."
                )


class _Lines:
    def __init__(self, texts: Iterator[str]) -> None:
        self.has_nul = False
        self.skipped = 0
        self.declared_separator: str | None = None
        self.rest: Iterator[str] = chain.from_iterable(map(self._split, texts))

    def _split(self, text: str) -> Iterable[str]:
        if "\0" in text:
            self.has_nul, text = True, text.replace("\0", _NUL_STAND_IN)
        return io.StringIO(text, newline="")

    def preamble(self, skip: int) -> list[str]:
        """Pass over what lies above the header, and take the first lines from there on."""
        for line in self.rest:
            if hint := _EXCEL_HINT.fullmatch(line):
                self.declared_separator = hint[1]
            elif self.skipped >= skip and line.strip(f" \r\n{_SEPARATORS}"):
                return [line, *islice(self.rest, _SAMPLE_LINES)]
            self.skipped += 1
        return []


def _names(file: str, header: list[str]) -> list[str]:
    names = [name.strip() for name in header]
    while names and not names[-1]:  # A separator at the end of each line.
        names.pop()
    names = [name or f"_c{index}" for index, name in enumerate(names)]
    first_place: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        if first_place.setdefault(name.lower(), place) != place:
            raise InputError(
                f"cannot read {file}: columns {first_place[name.lower()]} and {place} of its header have one name. "
                "Rename one, or give --read-option header=false if the file has no header."
            )
    return names


def _looks_like_rows(cells: list[str]) -> bool:
    """Whether each line of a row has as many tabs as a whole row, as when two stray quotes pair up."""
    return len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for line in "\t".join(cells).split("\n"))


def _with_doubled_quotes(lines: Iterable[str], quote: str, escape: str) -> Iterator[str]:
    """As in Spark, and unlike in the csv module, an escape counts only within quotes, before a quote or itself."""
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
