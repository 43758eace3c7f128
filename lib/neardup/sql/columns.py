"""Spark expressions and small DataFrame operations that several layers share."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import compress

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DecimalType

from neardup.errors import CLOSE, OPEN
from neardup.names import HIVE_NULL, NAN_SPELLINGS, quoted

EPOCH = "timestamp_ntz'1970-01-01 00:00:00'"


def wall_clock(microseconds: Column) -> Column:
    """Build a timestamp without a zone, by way of an interval, so that the session's time zone plays no part."""
    return F.expr(EPOCH) + F.expr("interval '0.000001' second") * microseconds


def let(value: Column, body: Callable[[Column], Column]) -> Column:
    """Build `body(value)`, with the value worked out once however often the body names it."""
    return F.transform(F.array(value), lambda bound: body(bound))[0]


def unless_nan(text: Column) -> Column:
    """Turn NaN into null. pandas marks a missing value so, and it reaches text in Java's spelling or in Python's."""
    return F.when(~text.isin(*NAN_SPELLINGS), text)


def is_whole_decimal(kind: DataType) -> bool:
    """Whether a type is a decimal without fraction, which is how Spark reads an unsigned 64-bit integer."""
    return isinstance(kind, DecimalType) and kind.scale == 0


def union_of(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda some, more: some.union(more), frames)


def refusal(*parts: str | Column) -> Column:
    """Build an expression that fails its task with an InputError, whose message is the `parts` joined."""
    words = [F.lit(part) if isinstance(part, str) else part.cast("string") for part in (OPEN, *parts, CLOSE)]
    return F.raise_error(F.concat(*words))


def union_by_name(frames: Iterable[DataFrame]) -> DataFrame:
    """Stack frames, with nulls in the columns that one lacks."""
    return reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), frames)


def with_unnamed_values(rows: DataFrame, names: Sequence[str]) -> list[str]:
    """Find the columns with a value that a partition's folder cannot name, and that would be read back as null."""
    texts = [name for name, kind in rows.dtypes if name in names and kind in ("string", "binary")]
    tests = [F.bool_or(F.col(quoted(name)).cast("string").isin("", HIVE_NULL)) for name in texts]
    return list(compress(texts, rows.agg(*tests).collect()[0])) if texts else []
