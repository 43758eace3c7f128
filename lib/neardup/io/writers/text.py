"""Writes a DataFrame as JSON Lines or CSV, in spellings from which every value can be read back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.engine.metrics import Observed
from neardup.errors import InputError
from neardup.io.formats.arrow_types import for_spark, with_leaves
from neardup.io.fs import filesystem_for
from neardup.io.parquet import data_files
from neardup.names import quoted
from neardup.sql.nested import any_value, parts_of

_WALL_CLOCK = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
# Five Xs add an offset's seconds, which zones had before about 1900.
_TIMES = {"timestampFormat": f"{_WALL_CLOCK}XXXXX", "timestampNTZFormat": _WALL_CLOCK}
_AS_JSON = {"ignoreNullFields": "false", **_TIMES}
_AS_CSV = {"header": "true", "escape": '"', "ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false"}
_NESTED = (T.ArrayType, T.MapType, T.StructType)


def readable_by_spark(schema: pa.Schema, in_nanoseconds: Collection[str]) -> pa.Schema:
    """Spark's types for the columns, but text for the times in those that are named, in lower case."""

    def text_for_times(kind: pa.DataType) -> pa.DataType:
        return with_leaves(kind, lambda leaf: pa.string() if pa.types.is_timestamp(leaf) else leaf)

    fields = (f.with_type(text_for_times(f.type)) if f.name.lower() in in_nanoseconds else f for f in schema)
    return for_spark(pa.schema(fields))


def write_json_lines(rows: DataFrame, folder: str, partition_by: Sequence[str]) -> None:
    columns = (_with_text_keys(F.col(quoted(field.name)), field.dataType).alias(field.name) for field in rows.schema)
    with _refusing_bad_bytes(rows) as checked:
        checked.select(*columns).write.options(**_AS_JSON).partitionBy(*partition_by).json(folder)
    files = filesystem_for(rows.sparkSession, folder)
    for name in data_files(files, folder):
        files.move(f"{folder}/{name}", f"{folder}/{name}l")
        files.delete("/.".join(f"{folder}/{name}.crc".rsplit("/", 1)))


def write_csv(rows: DataFrame, folder: str, partition_by: Sequence[str]) -> None:
    in_folders = set(map(str.lower, partition_by))

    def cell(field: T.StructField) -> Column:
        column = F.col(quoted(field.name))
        # Spark writes no line at all for a lone null.
        if len(rows.columns) - len(in_folders) == 1 and field.name.lower() not in in_folders:
            return F.coalesce(_as_text(column, field.dataType), F.lit(""))
        return _as_text(column, field.dataType) if isinstance(field.dataType, (*_NESTED, T.BinaryType)) else column

    with _refusing_bad_bytes(rows) as checked:
        cells = checked.select(*(cell(field).alias(field.name) for field in rows.schema))
        cells.write.options(**_AS_CSV, **_TIMES).partitionBy(*partition_by).csv(folder)


@contextmanager
def _refusing_bad_bytes(rows: DataFrame) -> Iterator[DataFrame]:
    """Yields the rows to write, and fails afterwards if a string was not UTF-8, as one from Parquet or ORC may be."""

    def is_changed_by_decoding(text: Column) -> Column:
        return F.format_string("%s", text).cast("binary") != text.cast("binary")

    tests = (any_value(F.col(quoted(f.name)), f.dataType, T.StringType, is_changed_by_decoding) for f in rows.schema)
    first_bad = F.min(F.coalesce(*(F.when(test, name) for test, name in zip(tests, rows.columns))))
    observed = Observed(rows, {"name": first_bad})
    yield observed.frame
    if name := observed.metrics()["name"]:
        raise InputError(
            f'column "{name}" has bytes that are not UTF-8, which JSON and CSV cannot hold. Give --kept-format parquet.'
        )


def _as_text(column: Column, kind: T.DataType) -> Column:
    if isinstance(kind, _NESTED):
        return F.to_json(_with_text_keys(column, kind), _AS_JSON)
    if isinstance(kind, T.BinaryType):
        return F.regexp_replace(F.base64(column), r"\s", "")
    if isinstance(kind, (T.TimestampType, T.TimestampNTZType)):  # A cast would leave out the zone.
        return F.get_json_object(F.to_json(F.array(column), _AS_JSON), "$[0]")
    return column.cast("string")


def _with_text_keys(column: Column, kind: T.DataType) -> Column:
    """Spark would write a map's binary or nested keys as Java's addresses, and its dates as numbers."""
    if all(isinstance(part.keyType, T.StringType) for part in parts_of(kind) if isinstance(part, T.MapType)):
        return column
    if isinstance(kind, T.MapType):
        values = F.transform_values(column, lambda _, value: _with_text_keys(value, kind.valueType))
        return F.transform_keys(values, lambda key, _: _as_text(key, kind.keyType))
    if isinstance(kind, T.ArrayType):
        return F.transform(column, lambda element: _with_text_keys(element, kind.elementType))
    assert isinstance(kind, T.StructType)
    fields = (_with_text_keys(column[field.name], field.dataType).alias(field.name) for field in kind)
    return F.when(column.isNotNull(), F.struct(*fields))
