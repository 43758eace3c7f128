"""CSV and TSV. Columns are matched by name between files, and stay text unless the job needs them as numbers."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.readers.csv_parser import CsvParser, by_name
from neardup.io.readers.parsing import RECORD, lines_of, parse
from neardup.io.readers.positions import FILE, ROW, WHOLE_NUMBER
from neardup.io.readers.source import Source, named

# No leading zero, and no more digits before the point than a double holds.
_DECIMAL_NUMBER = r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"
_NO_NUMBER = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "\\N")


def read_csv(source: Source) -> DataFrame:
    sought = (source.id_column, *source.compared_columns())
    parser = CsvParser.of(source.options, "\t" if source.listing.format == "tsv" else ",", sought)
    records, findings = parse(source, lines_of(source), parser)
    names = _shared_header(source, sorted(header for headers in findings for header in headers))
    place = {name: index for index, name in enumerate(by_name(names))}
    columns = []
    for name in names:
        value = F.col(RECORD)[place[name.lower()]]
        null = source.options.get("nullvalue", "" if name.lower() == source.id_column.lower() else None)
        columns.append((value if null is None else F.when(value != null, value)).alias(name))
    return _with_numbers(source, records.select(*columns, FILE, ROW), names)


def _shared_header(source: Source, headers: list[tuple[str, list[str]]]) -> list[str]:
    if not headers:
        raise InputError(f"{source.listing.label} is empty: it has not even a header. Check the export that made it.")
    first_file, names = headers[0]
    for file, others in headers:
        if by_name(others) != by_name(names):
            missing = [name for name in names if name.lower() not in by_name(others)]
            fault = f'lacks the column "{missing[0]}" of' if missing else "has more columns than"
            raise InputError(f"the header of {file} {fault} {first_file}. Give every file the same columns.")
    return names


def _with_numbers(source: Source, rows: DataFrame, names: list[str]) -> DataFrame:
    """Ids, and the columns that --keep and --where name, must order as numbers where they are: 9 before 10."""
    infers_all = source.options.flag("inferSchema")
    if "inferschema" in source.options and not infers_all:
        return rows
    ids = [name for name in names if name.lower() == source.id_column.lower()]
    compared = [name for name in names if name.lower() in by_name(source.compared_columns())]
    others = [name for name in names if name not in ids + compared]
    needed = [name for name in others if _may_be_a_number_in(source.sql(), name)]
    if getattr(source.job, "method", None) == "hamming":
        needed += compared
    values = {name: _number_in(name) for name in needed + others * infers_all} | {name: named(name) for name in ids}
    tallies = rows.agg(*map(_tally, values.values())).collect()[0] if values else []
    for (name, value), tally in zip(values.items(), tallies):
        if tally.whole == tally.filled:
            rows = rows.withColumn(name, value.cast("bigint"))
        elif name in ids:
            if tally.totals == 1 and 0 < tally.whole == tally.filled - 1:
                raise InputError(f"{source.listing.label} has a totals row among its numbered rows. Delete that row.")
        elif tally.decimal == tally.filled:
            rows = rows.withColumn(name, value.cast("double"))
        elif name in needed and tally.digits < tally.filled < 2 * tally.number_like:
            raise InputError(
                f'column "{name}" of {source.listing.label} looks like numbers, but {tally.filled - tally.decimal:,} '
                "of its values are not written like 1234.5. Mend them, or give --read-option inferSchema=false to "
                "compare it as text."
            )
    return rows


def _may_be_a_number_in(sql: str, name: str) -> bool:
    """Whether the SQL names the column, other than to compare it with a quoted value."""
    with_text = r"""`?\s*([=!<>]+|(not\s+)?(in|r?like))\s*\(?\s*['"]"""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w|{with_text})", sql, re.IGNORECASE))


def _number_in(name: str) -> Column:
    value = F.trim(named(name))
    return F.when(~value.isin(*_NO_NUMBER), value)


def _tally(value: Column) -> Column:
    fits = F.abs(value.cast("decimal(38,0)")) < F.lit(str(2**63)).cast("decimal(38,0)")
    whole = F.when(value.rlike(rf"\A{WHOLE_NUMBER}\z") & (F.length(value) <= 20), fits)
    patterns = {
        "decimal": _DECIMAL_NUMBER,
        "digits": "[0-9]+",
        "number_like": r"[-+]?[0-9][0-9., \u00a0\u202f]*",
        "totals": "(?i)(grand )?(totals?|sum):?",
    }
    counts = [F.count_if(value.rlike(rf"\A{pattern}\z")).alias(name) for name, pattern in patterns.items()]
    return F.struct(F.count(value).alias("filled"), F.count_if(whole).alias("whole"), *counts)
