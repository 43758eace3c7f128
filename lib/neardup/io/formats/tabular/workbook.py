"""Excel and OpenDocument workbooks, through calamine. One sheet of each file is read."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import repeat
from types import NoneType
from typing import Any, NamedTuple

import pyarrow as pa

from neardup.errors import InputError
from neardup.io.formats.base import Chunk, ParseError, Parser, Piece, ReadOptions
from neardup.io.formats.tabular import header, xlsx

MAX_BYTES = 512 << 20
_CHUNK_ROWS = 2048
_USE_CSV = "Save the sheet as CSV"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the name of a stream in the wrapper around such an .xlsx
_EXACT_INTEGERS = 2**53
# By the kinds of value in a column. Any other mixture is text.
_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({bool}): pa.bool_(),
    frozenset({date}): pa.date32(),
    frozenset({datetime}): pa.timestamp("us"),
    frozenset({date, datetime}): pa.timestamp("us"),
}
_VALUE_KINDS = (str, NoneType, int, float, date, time, timedelta)

Row = tuple[int, list[Any]]  # its number in the sheet, and its cells


class Columns(NamedTuple):
    first: header.FileHeader
    kinds: dict[str, frozenset[type]]  # by a column's name in lower case


class WorkbookParser(Parser):
    """A parser of one sheet. It knows a header below a title by the `sought` column names."""

    line_word = "row"
    damage = "it is truncated, corrupt, encrypted or of another format. If Excel opens it, save it again as .xlsx"

    def __init__(self, options: ReadOptions, sought: Iterable[str]) -> None:
        super().__init__(options)
        options.allow_only("sheet", "header", "skipRows", "inferSchema")
        self.found: Columns | None = None
        self._sought, self._rows_to_skip = set(map(str.lower, sought)), header.rows_to_skip(options)
        self._keeps_types = options.flag("inferSchema", True)

    def schema(self) -> pa.Schema:
        if not self.found:
            return pa.schema([])
        (_, names), kinds = self.found
        return pa.schema({name: _TYPES.get(kinds.get(name.lower(), frozenset()), pa.string()) for name in names})

    def learn(self, found: Columns | None) -> None:
        if found and self.found:
            known, new = self.found.kinds, found.kinds
            kinds = {name: known.get(name, frozenset()) | new.get(name, frozenset()) for name in known | new}
            found = Columns(header.common_header(self.found.first, found.first) or found.first, kinds)
        self.found = found or self.found

    def fault(self) -> str | None:
        return None if self.found else header.NO_HEADER

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        if not (rows := self._filled_rows(piece.path, file)):
            return
        columns = self._columns(rows)
        kinds = {name.lower(): frozenset(map(type, cells)) - {NoneType} for name, cells in columns.items()}
        self.learn(Columns((piece.path, list(columns)), kinds if self._keeps_types else {}))
        schema, by_name = self.schema(), {name.lower(): cells for name, cells in columns.items()}
        for start in range(0, max(map(len, columns.values())), _CHUNK_ROWS):
            arrays = [_array(by_name[field.name.lower()][start : start + _CHUNK_ROWS], field.type) for field in schema]
            yield Chunk(pa.table(arrays, schema))

    def _filled_rows(self, path: str, file: pa.NativeFile) -> list[Row]:
        """Read the chosen sheet's rows that are neither blank nor skipped, with cells as calamine gives them."""
        require_small(path, file.size())
        content = file.read()
        if not content.startswith(b"PK") and _ENCRYPTED in content:
            raise InputError(f"cannot read {path}: it is encrypted. Save a copy without a password.")
        with _explaining_damage(path):
            archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
            if archive:
                require_small(path, xlsx.unpacked_size(archive))
                if archive.testzip():  # calamine stops reading a member before it reaches the checksum
                    raise zipfile.BadZipFile
            if not (sheet := self._sheet_of(path, content)):
                return []
            numbered = enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1)
            rows = [(number, cells) for number, cells in numbered if number > self._rows_to_skip and _is_filled(cells)]
            if archive:
                _refuse_lost_values(archive, sheet.name, rows, first_column=sheet.start[1] + 1)
            return rows

    def _sheet_of(self, path: str, content: bytes) -> Any:
        """Open the sheet that was named, or else the only one with data. Return None if that is empty."""
        try:
            import python_calamine as calamine
        except ModuleNotFoundError:
            raise InputError(f"reading {path} takes python-calamine, on Python 3.11 or later. {_USE_CSV}.") from None
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        chosen = names
        if (wanted := self.options.get("sheet")) is not None:
            chosen = [name for name in names if name.strip().lower() == wanted.strip().lower()]
            if not chosen:
                raise InputError(f'{path} has no sheet "{wanted}". Its sheets are {_listed(names)}: name one of those.')
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen)
        filled = (
            sheet for sheet in sheets if sheet.height and any(map(_is_filled, sheet.iter_rows(preserve_errors=True)))
        )
        first, others = next(filled, None), [sheet.name for sheet in filled]
        if first and others:
            raise InputError(
                f"{path} has several sheets with data: {_listed([first.name, *others])}. Name one, as in "
                f"--read-option 'sheet={first.name}'."
            )
        return first

    def _columns(self, rows: list[Row]) -> dict[str, list[Any]]:
        """Gather the values below the header by column name. A column with neither name nor value is left out."""
        line, heading = 1, [None] * len(rows[0][1])
        if self.options.flag("header", True):
            place = self._header_place(rows) if header.may_have_title(self.options) else 0
            (line, heading), rows = rows[place], rows[place + 1 :]
            self.passed_over += Counter({header.TITLE_LINES: place})
        is_repeatable = sum(cell is not None for cell in heading) > 1
        data = [cells for _, cells in rows if not (is_repeatable and cells == heading)]
        self.passed_over += Counter({header.REPEATED_HEADERS: len(rows) - len(data)})
        columns = zip(_texts(heading), zip(*data) if data else repeat(()))
        used = [(name, cells) for name, cells in columns if name.strip() or _is_filled(cells)]
        names = header.column_names([name for name, _ in used], line, least=len(used))
        return {name: list(map(self._value, cells)) for name, (_, cells) in zip(names, used)}

    def _header_place(self, rows: list[Row]) -> int:
        """Count the `rows` above the header."""
        top, (first, _) = dict(rows[: header.SAMPLE_ROWS]), rows[0]
        sample = [_texts(top.get(number, ())) for number in range(first, min(max(top), first + header.SAMPLE_ROWS) + 1)]
        place, _, is_certain = header.find_header(sample, self._sought)
        if not is_certain:
            raise header.doubtful_header(first + place)
        return list(top).index(first + place)

    def _value(self, cell: Any) -> Any:
        """Convert a cell: a whole double to an integer, and an error such as #N/A to null, lest rows match by it."""
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() and abs(cell) <= _EXACT_INTEGERS else cell
        if isinstance(cell, _VALUE_KINDS):
            return None if cell == "" else cell
        self.passed_over["error cells, such as #N/A, which are read as null"] += 1
        return None


def require_small(path: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES >> 20} MB for a workbook. {_USE_CSV}.")


def _refuse_lost_values(archive: zipfile.ZipFile, sheet: str, rows: list[Row], first_column: int) -> None:
    if cell := xlsx.first_uncalculated_cell(archive, sheet):
        remedy = "Open the workbook in Excel or LibreOffice, and save it again"
        raise ParseError(cell[0], f"has a formula with no saved result in column {cell[1]}. {remedy}")
    times = {
        (number, column)
        for number, cells in rows
        for column, value in enumerate(cells, first_column)
        if isinstance(value, time)
    }
    if times and (cell := min(times & xlsx.negative_cells(archive, sheet), default=None)):
        raise ParseError(cell[0], f"has a date before 1900 or a negative time in column {cell[1]}. Write it as text")


@contextmanager
def _explaining_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (InputError, ParseError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage can make calamine panic, and a panic is no Exception.
        if str(error).startswith("Cell limit exceeded"):
            remedy = "Delete the stray cells far below or to the right of the table"
            raise InputError(f"{path} has a sheet that spans over 100 million cells. {remedy}.") from None
        raise OSError from error


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind):
        values = [None if value is None else _text(value) for value in values]
    elif pa.types.is_timestamp(kind):
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    return pa.array(values, kind)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):  # in hours, as Excel shows it
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value < timedelta() else ''}{hours}{str(rest)[1:]}"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _texts(cells: Iterable[Any]) -> list[str]:
    return [_text(cell) if cell is not None and isinstance(cell, _VALUE_KINDS) else "" for cell in cells]


def _is_filled(cells: Iterable[Any]) -> bool:
    return any(cell.strip() if isinstance(cell, str) else cell is not None for cell in cells)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
