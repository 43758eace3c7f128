"""Which reader gets the times of ORC files right.

Spark cuts nanoseconds, takes a time without a zone to be in the machine's, and reads dates before 1582 as Julian.
pyarrow holds no time outside 1678 to 2261, and reads all dates as Gregorian, which those written by Java are not.
"""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.io.formats.arrow_types import for_spark, has_leaf, with_times
from neardup.io.formats.columnar import SPARK_VERSION, ColumnarParser
from neardup.io.formats.losses import BY_CLUSTERS, TO_PARQUET, Loss, Losses
from neardup.io.fs.base import Entry, FileSystem
from neardup.io.readers.source import Source
from neardup.names import quoted
from neardup.sql.nested import any_value, holds, with_strings_for

_UTC = re.compile(r"(Etc/)?(UTC|UCT|GMT|Z|Zulu|Universal|Greenwich)([-+]?0+(:00)?)?")
_IN_UTC = "Run Spark in UTC: set TZ=UTC, or on a cluster give Java -Duser.timezone=UTC"


class _Footer(NamedTuple):
    schema: pa.Schema  # with timestamps in microseconds
    is_by_java: bool
    is_by_spark: bool


class _Traits(NamedTuple):
    """For each trait of a time, the columns that have it."""

    nanoseconds: list[str]
    far: list[str]
    julian: list[str]  # before 1583
    early_fraction: list[str]  # a part of a second before 1970, on whose encoding Java and pyarrow disagree


def orc_losses(source: Source, parser: ColumnarParser, schema: T.StructType) -> Losses:
    """Find the losses of files with this Spark schema. The parser learns their Arrow one, if they may be copied."""
    timed = [field for field in schema if holds(field.dataType, T.TimestampType, T.DateType)]
    if not (timed or (source.setting("kept_format") == ["same"] and getattr(source.job, "fill_blanks", False))):
        return Losses()
    with ThreadPoolExecutor(16) as pool:
        read = pool.map(partial(_footer, source.listing.filesystem), source.listing.files)
        footers = {file.path: footer for file, footer in zip(source.listing.files, read) if footer}
    parser.learn({path: footer.schema for path, footer in footers.items()})
    if not timed:
        return Losses()
    traits = _traits(source, timed, any(footer.is_by_java for footer in footers.values()))
    parser.in_nanoseconds = [name.lower() for name in traits.nanoseconds]
    return _losses(source, set(footers.values()), traits, _has_same_types(parser, schema))


def _losses(source: Source, footers: set[_Footer], traits: _Traits, has_same_types: bool) -> Losses:
    zoneless = [(field.name, each) for each in footers for field in each.schema if has_leaf(field.type, _is_zoneless)]
    is_shifted = bool(zoneless) and not _runs_in_utc(source)
    # Spark stores its own timestamps without their zone, and means them to be read in the machine's.
    foreign = sorted(name for name, footer in zoneless if not footer.is_by_spark)
    some_by_java, all_by_java = (which(footer.is_by_java for footer in footers) for which in (any, all))
    is_misread = traits.far or (some_by_java and (traits.julian or traits.early_fraction))
    is_arrow_exact = has_same_types and not is_misread

    in_spark = None
    if altered := _altered_by_spark(traits, all_by_java):
        both = f"both {altered} and the other times of these files, such as any after 2261"
        in_spark = Loss(altered, TO_PARQUET) if is_arrow_exact else Loss(both, BY_CLUSTERS)
    elif foreign and is_shifted:
        in_spark = Loss(f'the times without a zone in column "{foreign[0]}"', _IN_UTC)

    in_table, in_copies = None if is_arrow_exact else in_spark, None
    if traits.early_fraction and not all_by_java and getattr(source.job, "fill_blanks", False):
        values = f'filled values, since Spark cannot read the times before 1970 in column "{traits.early_fraction[0]}"'
        in_table = in_table or Loss(values, "Leave out --fill-blanks")
    if unwritten := traits.far + traits.early_fraction:
        values = f'the times in column "{unwritten[0]}" as ORC: some are after 2261, or before 1970'
        in_copies = in_table or Loss(values, "Give --kept-format parquet, jsonl or csv")
    return Losses(in_spark, in_table, in_copies, is_arrow_exact and bool(in_spark or foreign or is_shifted))


def _altered_by_spark(traits: _Traits, all_by_java: bool) -> str | None:
    columns = {"nanoseconds": traits.nanoseconds}
    if not all_by_java:
        columns |= {"dates before 1583": traits.julian, "fractions of a second before 1970": traits.early_fraction}
    return next((f'the {values} in column "{names[0]}"' for values, names in columns.items() if names), None)


def _traits(source: Source, fields: list[T.StructField], some_by_java: bool) -> _Traits:
    """Find the traits of these columns by reading timestamps as text, which has all their digits in any year."""
    as_text = with_strings_for(T.StructType(fields), T.TimestampType)
    epoch = "1970-01-02" if some_by_java else "1970"  # Java writes in its own zone, which may be ahead of UTC.
    assert isinstance(as_text, T.StructType)
    rows = source.load([file.path for file in source.listing.files], "orc", as_text)

    def traits_of(field: T.StructField) -> Column:
        has_time = partial(any_value, F.col(quoted(field.name)), field.dataType, T.TimestampType)
        has_date = partial(any_value, F.col(quoted(field.name)), field.dataType, T.DateType)
        tests = (
            has_time(lambda text: text.rlike(r"\.\d{7}")),
            has_time(lambda text: ~text.between("1678", "2262")),
            has_time(lambda text: text < "1583") | has_date(lambda day: F.year(day) < 1583),
            has_time(lambda text: (text < epoch) & text.contains(".")),
        )
        return F.array(*map(F.bool_or, tests))

    [found] = rows.agg(*map(traits_of, fields)).collect()
    return _Traits(*([field.name for field, has in zip(fields, column) if has] for column in zip(*found)))


def _is_zoneless(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and not kind.tz


def _runs_in_utc(source: Source) -> bool:
    """Whether Java's zone on the executors is UTC. ORC's reader goes by that, and not by the session's."""
    [(zone,)] = source.spark.range(1).selectExpr("reflect('java.time.ZoneId', 'systemDefault')").collect()
    return bool(_UTC.fullmatch(zone))


def _has_same_types(parser: ColumnarParser, schema: T.StructType) -> bool:
    """Whether pyarrow sees the types that Spark does. To it, intervals are numbers and Hive's CHAR is bytes."""
    in_arrow = from_arrow_schema(for_spark(parser.stored_schema()), prefer_timestamp_ntz=False)
    return {field.simpleString().lower() for field in in_arrow} == {field.simpleString().lower() for field in schema}


def _footer(filesystem: FileSystem, file: Entry) -> _Footer | None:
    """Read a file's footer. Return None for a broken file, which Spark has passed over or will name."""
    from pyarrow import orc

    with suppress(pa.ArrowException, OSError):
        reader = orc.ORCFile(pa.PythonFile(_Ranges(filesystem, file), "r"))
        schema = with_times(reader.schema.remove_metadata(), set(map(str.lower, reader.schema.names)), "us")
        return _Footer(schema, reader.writer != "ORC_CPP", SPARK_VERSION in reader.metadata)
    return None


class _Ranges(io.RawIOBase):
    """A file of which only the ranges that are asked for are fetched."""

    def __init__(self, filesystem: FileSystem, file: Entry) -> None:
        self._filesystem, self._file, self._place = filesystem, file, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._file.size)[whence]
        return self._place

    def read(self, size: int = -1) -> bytes:
        data = self._filesystem.read_bytes(self._file.path, size, self._place) if size else b""
        self._place += len(data)
        return data
