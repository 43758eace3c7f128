"""Spark expressions that readers and stages share."""

from collections.abc import Callable, Iterable
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DecimalType

from neardup.names import NAN_SPELLINGS

EPOCH = "timestamp_ntz'1970-01-01 00:00:00'"


def wall_clock(microseconds: Column) -> Column:
    """A timestamp without a zone. It goes by way of an interval, so that the session's time zone plays no part."""
    return F.expr(EPOCH) + F.expr("interval '0.000001' second") * microseconds


def let(value: Column, body: Callable[[Column], Column]) -> Column:
    """`body(value)`, with the value worked out once however often the body names it."""
    return F.transform(F.array(value), lambda bound: body(bound))[0]


def unless_nan(text: Column) -> Column:
    """pandas marks a missing value as NaN, which reaches a column of text in Java's spelling or in Python's."""
    return F.when(~text.isin(*NAN_SPELLINGS), text)


def is_whole_decimal(kind: DataType) -> bool:
    """This is how Spark reads an unsigned 64-bit integer."""
    return isinstance(kind, DecimalType) and kind.scale == 0


def union_of(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda some, more: some.union(more), frames)
