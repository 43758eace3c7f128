"""From the user's columns and SQL to the id, value, scope and keep order that the stages work on."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.methods import SEPARATOR, Shape
from neardup.names import quoted
from neardup.settings.likeness import TEXT_METHODS, Likeness
from neardup.settings.rows import Rows
from neardup.sql import wall_clock
from neardup.stages.batches import refusal
from neardup.stages.ordering import Ordering, keep_orderings

MAX_ROW_BYTES = 256 << 20
_NESTED = (T.ArrayType, T.MapType, T.StructType)


class Prepared(NamedTuple):
    rows: DataFrame  # id, value, within, and one column for each ordering
    shape: Shape
    keep_order: tuple[Ordering, ...]
    id_source: tuple[str, str]  # the user's column, and the option that names it


def find_column(rows: DataFrame, name: str, option: str) -> tuple[Column, T.DataType]:
    """A column of this very name, in any letter case, or else the nested field that the name leads to."""
    alike = [column for column in rows.columns if column.lower() == name.lower()]
    column = F.col(quoted(name if name in alike else alike[0]) if alike else name)
    try:
        return column, rows.select(column).schema[0].dataType
    except (AnalysisException, ParseException):
        fault = "more than one column is named" if len(alike) > 1 else "there is no column"
        raise InputError(
            f'{fault} "{name}". The columns are {", ".join(_paths(rows.schema))}: name one with {option}.'
        ) from None


def _paths(schema: T.StructType) -> list[str]:
    return [
        path
        for field in schema
        for path in (
            [f"{field.name}.{inner}" for inner in _paths(field.dataType)]
            if isinstance(field.dataType, T.StructType)
            else [field.name]
        )
    ]


def filtered(rows: DataFrame, where: str | None) -> DataFrame:
    if where is None:
        return rows
    try:
        chosen = rows.where(where)
        _ = chosen.schema  # Spark Connect analyses only when asked
    except (AnalysisException, ParseException) as error:
        raise _bad_sql("--where", where, error, rows) from None
    return chosen


def _bad_sql(option: str, sql: str, error: Exception, rows: DataFrame) -> InputError:
    cause = str(error).strip().splitlines()[0].split(" SQLSTATE")[0].rstrip(".;")
    return InputError(f"{option} {sql!r} is not valid here: {cause}. The columns are {', '.join(_paths(rows.schema))}.")


def id_of(rows: DataFrame, name: str, option: str = "--id-column") -> Column:
    column, kind = find_column(rows, name, option)
    whole_decimal = isinstance(kind, T.DecimalType) and kind.scale == 0  # how Spark reads an unsigned 64-bit integer
    if not (whole_decimal or isinstance(kind, (T.IntegralType, T.StringType, T.BinaryType))):
        raise InputError(
            f'column "{name}" is {kind.simpleString()}. Ids must be integers, strings or binary: '
            f"name another column with {option}."
        )
    # The cast drops a collation, under which joins would take two ids for one.
    return column.cast(T.StringType()) if isinstance(kind, T.StringType) else column


def value_of(rows: DataFrame, names: Sequence[str], method: str, option: str = "--column") -> tuple[Column, Shape]:
    """Text travels as binary, which spares invalid UTF-8 from being decoded."""
    if method in ("minhash", "superminhash") and _holds_signatures(rows, names):
        return F.col("signature"), Shape.SIGNATURES
    columns, kinds = zip(*(find_column(rows, name, option) for name in names))
    column, kind = columns[0], kinds[0]
    element = kind.elementType if isinstance(kind, T.ArrayType) else None
    if method in TEXT_METHODS:
        if len(names) > 1 and not any(isinstance(kind, _NESTED) for kind in kinds):
            return _separated([F.coalesce(text, F.lit("")) for text in map(_as_text, columns, kinds)]), Shape.FIELDS
        if len(names) == 1 and isinstance(kind, (T.StringType, T.BinaryType, T.NullType)):
            return column.cast("binary"), Shape.TEXT
        if len(names) == 1 and isinstance(element, (T.StringType, T.IntegralType)):
            return _separated([column.cast("array<string>"), F.lit("")]), Shape.TAGS
        wanted = "text, several plain columns or an array of tags (for vectors, use --method cosine or euclidean)"
    elif method == "hamming":
        if isinstance(kind, T.LongType):
            return F.unhex(F.lpad(F.hex(column), 16, "0")), Shape.BITS
        if isinstance(kind, T.BinaryType):
            return column, Shape.BITS
        wanted = "an int64 or binary column"
    else:
        if isinstance(element, T.NumericType):
            return column if isinstance(element, T.FloatType) else column.cast("array<double>"), Shape.VECTOR
        wanted = "an array of numbers"
    found = ", ".join(f'"{name}" is {kind.simpleString()}' for name, kind in zip(names, kinds))
    raise InputError(f"column {found}, but {method} compares {wanted}. Name another with {option}.")


def _holds_signatures(rows: DataFrame, names: Sequence[str]) -> bool:
    is_meant = tuple(names) == ("signature",) or (
        tuple(names) == ("text",) and "text" not in map(str.lower, rows.columns)
    )
    return is_meant and ("signature", "binary") in rows.dtypes


def _as_text(column: Column, kind: T.DataType) -> Column:
    """An instant is spelled in UTC, since a store outlives the session and its time zone."""
    return (wall_clock(F.unix_micros(column)) if isinstance(kind, T.TimestampType) else column).cast("string")


def _separated(texts: list[Column]) -> Column:
    separator = F.lit(bytearray(SEPARATOR)).cast("string")
    return F.call_function("concat_ws", separator, *texts).cast("binary")


def _scope_of(rows: DataFrame, names: Sequence[str]) -> Column:
    # As strings, so that the two sides of a match agree where one has int and the other bigint.
    parts = [_as_text(*find_column(rows, name, "--within")) for name in names]
    return F.xxhash64(*parts, *(part.isNull() for part in parts)) if parts else F.lit(0).cast("long")


def _keep_order(rows: DataFrame, keep: str | None) -> dict[Ordering, Column]:
    order = {}
    for ordering, sql in keep_orderings(keep).items():
        try:
            order[ordering] = F.expr(sql).alias(ordering.column)
            _ = rows.select(order[ordering]).orderBy(ordering.column).schema
        except (AnalysisException, ParseException) as error:
            raise _bad_sql("--keep", sql, error, rows) from None
    return order


def prepare(
    rows: DataFrame, likeness: Likeness, naming: Rows, keep: str | None = None, option_prefix: str = "--"
) -> Prepared:
    rows = filtered(rows, naming.where)
    id_source = naming.id_column, f"{option_prefix}id-column"
    row_id = id_of(rows, *id_source)
    value, shape = value_of(rows, likeness.column, likeness.method, f"{option_prefix}column")
    if shape is not Shape.VECTOR:
        too_large = refusal(
            "the row with id ",
            F.hex(row_id) if rows.select(row_id).dtypes[0][1] == "binary" else row_id,
            f" holds more than the limit of {MAX_ROW_BYTES >> 20} MB. Split it, or leave it out with --where.",
        )
        # Text is measured before its cast to binary, which copies it.
        size = F.octet_length(find_column(rows, likeness.column[0], "")[0] if shape is Shape.TEXT else value)
        value = F.when(size > MAX_ROW_BYTES, too_large).otherwise(value)
    order = _keep_order(rows, keep)
    within = _scope_of(rows, likeness.within)
    chosen = rows.select(row_id.alias("id"), value.alias("value"), within.alias("within"), *order.values())
    return Prepared(chosen, shape, tuple(order), id_source)
