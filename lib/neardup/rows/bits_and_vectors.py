"""Columns that hold bit strings or vectors."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.sql.columns import is_whole_decimal, refusal, unless_nan

_ML_VECTOR_FIELDS = ["type", "size", "indices", "values"]
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def bits_of(name: str, column: Column, kind: T.DataType) -> Column | None:
    """Read a column as binary, or give None for a type that holds no bits."""
    if isinstance(kind, T.BinaryType):
        return column
    if isinstance(kind, T.LongType):
        return F.unhex(F.lpad(F.hex(column), 16, "0"))
    fault = "is neither hex digits nor 64 bits"
    if is_whole_decimal(kind):
        digits = F.lpad(F.conv(column.cast("string"), 10, 16), 16, "0")
        is_bad = (column < -(2**63)) | (column >= F.expr(f"{2**64}BD"))
    elif isinstance(kind, T.StringType):
        digits = hex_digits(column)
        is_bad = digits.rlike("[^0-9a-fA-F]")
    elif isinstance(kind, T.ArrayType) and isinstance(kind.elementType, (T.IntegralType, T.BooleanType)):
        # A list of single bits has the same distances when each is taken for a byte.
        numbers, fault = column.cast("array<long>"), "is no list of bytes"
        digits = F.array_join(F.transform(numbers, lambda byte: F.lpad(F.hex(byte.bitwiseAND(255)), 2, "0")), "")
        is_bad = F.exists(numbers, lambda byte: byte.isNull() | ~byte.between(-128, 255))
    else:
        return None
    no_hash = refusal(f'column "{name}" has a value that {fault}. Mend it with --select.')
    return F.when(is_bad, no_hash).otherwise(F.unhex(digits))


def hex_digits(text: Column) -> Column:
    return F.regexp_replace(F.trim(unless_nan(text)), "^0[xX]", "")


def vector_of(name: str, column: Column, kind: T.DataType) -> Column | None:
    """Read a column as an array of floats or doubles, or give None for a type that holds no vector."""
    if isinstance(kind, T.UserDefinedType):
        column, kind = F.unwrap_udt(column), kind.sqlType()
    if isinstance(kind, T.StructType) and kind.names == _ML_VECTOR_FIELDS:
        sparse = F.map_from_arrays(column["indices"], column["values"])
        places = F.sequence(F.lit(0), column["size"] - 1)
        dense = F.transform(places, lambda place: F.coalesce(sparse[place], F.lit(0.0)))
        return F.when(column["type"] == 0, dense).otherwise(column["values"])
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType):
        return column if isinstance(kind.elementType, T.FloatType) else column.cast("array<double>")
    return _vector_in_text(name, column) if isinstance(kind, T.StringType) else None


def _vector_in_text(name: str, text: Column) -> Column:
    """Parse a vector as Python, numpy and Postgres print it: in brackets, with commas or spaces between numbers."""
    no_vector = refusal(
        f'column "{name}" is text, and has a value that is no whole list of numbers such as [0.6, 0.8]. '
        "Name an array of numbers with --column, or mend it with --select."
    )
    inside = F.btrim(unless_nan(text), F.lit("[]{}() \t\r\n"))
    numbers = F.transform(
        F.split(inside, r"\s*,\s*|\s+"),
        lambda number: F.when(number.rlike(rf"\A{_NUMBER}\z"), number).otherwise(no_vector).cast("double"),
    )
    return F.when(inside != "", numbers)
