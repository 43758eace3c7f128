"""Writing a DataFrame as JSON Lines or CSV, in spellings from which every value can be read back."""

from collections.abc import Iterator, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.engine.metrics import Observed
from neardup.errors import InputError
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


def write_text(rows: DataFrame, folder: str, format: str, partition_by: Sequence[str]) -> None:
    """Write csv or jsonl, and then fail if a string was not UTF-8, as one from Parquet or ORC may be."""
    observed = Observed(rows, {"name": _column_with_bad_bytes(rows)})
    if format == "csv":
        writer = observed.frame.select(*_cells(rows.schema, partition_by)).write.format("csv").options(**_AS_CSV)
    else:
        columns = (_with_text_keys(F.col(quoted(f.name)), f.dataType).alias(f.name) for f in rows.schema)
        writer = observed.frame.select(*columns).write.format("json").options(**_AS_JSON)
    writer.options(**_TIMES).partitionBy(*partition_by).save(folder)
    if name := observed.metrics()["name"]:
        raise InputError(
            f'column "{name}" has bytes that are not UTF-8, which JSON and CSV cannot hold. Give --kept-format parquet.'
        )
    files = filesystem_for(rows.sparkSession, folder)
    for name in data_files(files, folder) if format == "jsonl" else ():  # Spark names them .json.
        files.move(f"{folder}/{name}", f"{folder}/{name}l")
        files.delete("/.".join(f"{folder}/{name}.crc".rsplit("/", 1)))


def _cells(schema: T.StructType, partition_by: Sequence[str]) -> Iterator[Column]:
    """Select each column for CSV, as text where Spark could not write it."""
    in_folders = set(map(str.lower, partition_by))
    for field in schema:
        column = F.col(quoted(field.name))
        if len(schema) - len(in_folders) == 1 and field.name.lower() not in in_folders:
            column = F.coalesce(_as_text(column, field.dataType), F.lit(""))  # Spark writes no line for a lone null.
        elif isinstance(field.dataType, (*_NESTED, T.BinaryType)):
            column = _as_text(column, field.dataType)
        yield column.alias(field.name)


def _column_with_bad_bytes(rows: DataFrame) -> Column:
    def is_changed_by_decoding(text: Column) -> Column:
        return F.format_string("%s", text).cast("binary") != text.cast("binary")

    tests = (any_value(F.col(quoted(f.name)), f.dataType, T.StringType, is_changed_by_decoding) for f in rows.schema)
    return F.min(F.coalesce(*(F.when(test, name) for test, name in zip(tests, rows.columns))))


def _as_text(column: Column, kind: T.DataType) -> Column:
    if isinstance(kind, _NESTED):
        return F.to_json(_with_text_keys(column, kind), _AS_JSON)
    if isinstance(kind, T.BinaryType):
        return F.regexp_replace(F.base64(column), r"\s", "")
    if isinstance(kind, (T.TimestampType, T.TimestampNTZType)):  # A cast would leave out the zone.
        return F.get_json_object(F.to_json(F.array(column), _AS_JSON), "$[0]")
    return column.cast("string")


def _with_text_keys(column: Column, kind: T.DataType) -> Column:
    """Turn map keys into text. Spark would write binary or nested keys as Java's addresses, and dates as numbers."""
    if all(isinstance(each.keyType, T.StringType) for each in parts_of(kind) if isinstance(each, T.MapType)):
        return column
    if isinstance(kind, T.MapType):
        values = F.transform_values(column, lambda _, value: _with_text_keys(value, kind.valueType))
        return F.transform_keys(values, lambda key, _: _as_text(key, kind.keyType))
    if isinstance(kind, T.ArrayType):
        return F.transform(column, lambda element: _with_text_keys(element, kind.elementType))
    assert isinstance(kind, T.StructType)
    fields = (_with_text_keys(column[field.name], field.dataType).alias(field.name) for field in kind)
    return F.when(column.isNotNull(), F.struct(*fields))
