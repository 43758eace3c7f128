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
    everything = source.options.flag("inferSchema")
    if "inferschema" in source.options and not everything:
        return rows
    ids = [name for name in names if name.lower() == source.id_column.lower()]
    compared = [] if getattr(source.job, "method", None) == "hamming" else by_name(source.compared_columns())
    asked = [name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source.sql(), re.IGNORECASE)]
    if not compared:
        asked += [name for name in names if name.lower() in by_name(source.compared_columns())]
    others = [name for name in (names if everything else asked) if name not in ids and name.lower() not in compared]
    values = {name: named(name) for name in ids} | {name: _number_in(name) for name in others}
    if not values:
        return rows
    counts = rows.agg(*map(_tally, values.values())).collect()[0]
    for (name, value), (filled, whole, decimal, totals) in zip(values.items(), counts):
        if name in ids and totals == 1 and 0 < whole == filled - 1:
            raise InputError(f"{source.listing.label} has a totals row among its numbered rows. Delete that row.")
        if whole == filled or (decimal == filled and name not in ids):
            rows = rows.withColumn(name, value.cast("bigint" if whole == filled else "double"))
    return rows


def _number_in(name: str) -> Column:
    value = F.trim(named(name))
    return F.when(~value.isin(*_NO_NUMBER), value)


def _tally(value: Column) -> Column:
    fits = F.abs(value.cast("decimal(38,0)")) < F.lit(str(2**63)).cast("decimal(38,0)")
    whole = F.when(value.rlike(rf"\A{WHOLE_NUMBER}\z") & (F.length(value) <= 20), fits)
    decimal = value.rlike(rf"\A{_DECIMAL_NUMBER}\z")
    total = value.rlike(r"(?i)\A(grand )?(totals?|sum):?\z")
    return F.array(F.count(value), F.count_if(whole), F.count_if(decimal), F.count_if(total))
