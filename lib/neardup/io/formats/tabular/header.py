"""The header of a CSV file or a sheet: which row it is, and the names that it gives."""

import re
from collections.abc import Collection, Sequence
from statistics import median_low
from typing import NamedTuple

from neardup.errors import InputError
from neardup.io.formats.base import ParseError, ReadOptions

SAMPLE_ROWS = 50
TITLE_LINES = "lines of a title above the header"
REPEATED_HEADERS = "rows that repeat the header"
NO_HEADER = "not even a header. Check the export that made it"
_MOST_ALIKE = 3  # More lines of the header's shape than this are a table, and no title.
_NUMBER = re.compile(r"[-+]?\d[-\d.,/: ]*")

Cells = Sequence[str]
FileHeader = tuple[str, list[str]]  # a file's path, and its columns


class Header(NamedTuple):
    place: int  # among the rows that were searched
    names_found: int  # how many of the sought names it has
    is_certain: bool = True


def rows_to_skip(options: ReadOptions) -> int:
    if not options.get("skiprows", "0").isdecimal():
        raise InputError("--read-option skipRows takes the number of lines above the header.")
    return int(options.get("skiprows", "0"))


def may_have_title(options: ReadOptions) -> bool:
    """Whether the options leave it to us to find the header."""
    return options.flag("header", True) and "skiprows" not in options


def find_header(rows: Sequence[Cells], sought: Collection[str]) -> Header:
    """Choose the header among a table's first rows. The first is not blank, and `sought` is in lower case.

    The header is the first row that has a name which the job seeks. A row of data may hold such a word too, so a later
    row than the first is certain only if what stands above it cannot be part of the same table.
    """
    names = [{cell.strip().lower() for cell in row}.intersection(sought) for row in rows]
    widths = list(map(_width, rows))

    def spans_the_rows_below(place: int) -> bool:
        return widths[place] >= median_low([width for width in widths[place + 1 :] if width] or [0])

    # A file need not have an id column, so that word alone shows nothing.
    named = [place for place, found in enumerate(names) if found - {"id"}]
    certain = [place for place in named if not place or _is_below_title(rows, place, len(names[place]))]
    if certain:
        place = next(filter(spans_the_rows_below, certain), certain[0])
        return Header(place, len(names[place]))
    if doubtful := [place for place in named if not _has_number(rows[place])]:
        return Header(doubtful[0], len(names[doubtful[0]]), is_certain=False)
    # No name helps. The first row gives way only if it is too narrow to be the header, and is set apart as a title.
    place = next((place for place, width in enumerate(widths) if width and spans_the_rows_below(place)), 0)
    is_padded = len(rows[0]) == len(rows[place]) and _filled(rows[0]) == 1
    is_set_apart = place > 0 and (is_padded or names[place] or not widths[place - 1])
    if is_set_apart and _is_below_title(rows, place, 0) and not _has_number(rows[place]):
        return Header(place, len(names[place]))
    return Header(0, len(names[0]))


def _is_below_title(rows: Sequence[Cells], place: int, names_found: int) -> bool:
    """Whether the rows above have another shape than this one, or are few and set apart from it in some other way."""
    header, above = rows[place], [row for row in rows[:place] if _width(row)]
    alike = [row for row in above if len(row) == len(header) and _width(row) >= _width(header)]
    follows_a_gap = not _width(rows[place - 1]) and all(map(_width, rows[place + 1 : place + 2]))
    is_below_one_cell = len(above) == 1 and _filled(above[0]) == 1
    # Such as "Printed,2025-10-02", or headings over groups of columns.
    is_below_labels = names_found > 1 and all(_filled(row) < max(3, _filled(header)) for row in alike)
    return not alike or (len(alike) <= _MOST_ALIKE and (follows_a_gap or is_below_one_cell or is_below_labels))


def _width(row: Cells) -> int:
    """Count the cells up to the last that is filled."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_number(row: Cells) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def doubtful_header(line: int) -> ParseError:
    return ParseError(
        line,
        "could be the header, below a title, or be data below an earlier header. Give --read-option "
        f"skipRows={line - 1} if all above it is a title, or else name a column of the earlier header with --column",
    )


def column_names(header: Cells, line: int, least: int = 0) -> list[str]:
    """Name the columns, unnamed ones as Spark does. Those at the end are left out, down to `least` columns."""
    cells = [*header[: _width(header)], *[""] * (least - _width(header))]
    names = [cell.strip() or f"_c{index}" for index, cell in enumerate(cells)]
    first_place: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        if (first := first_place.setdefault(name.lower(), place)) != place:
            remedy = "Rename one, or give --read-option header=false if the file has no header"
            raise ParseError(line, f"gives columns {first} and {place} one name. {remedy}")
    return names


def common_header(one: FileHeader | None, another: FileHeader | None) -> FileHeader | None:
    """Return the header of the file whose name sorts first. Refuse two that differ in more than order and case."""
    if not one or not another:
        return one or another
    (first, names), (other, others) = sorted([one, another])
    if odd := set(map(str.lower, names)) ^ set(map(str.lower, others)):
        missing = [name for name in names if name.lower() in odd]
        fault = f'lacks the column "{missing[0]}" of' if missing else "has more columns than"
        raise InputError(f"the header of {other} {fault} {first}. Give every file the same columns.")
    return first, names
