"""Spark expressions that readers and stages share."""

from collections.abc import Iterable
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def wall_clock(microseconds: Column) -> Column:
    """A timestamp without a zone. It goes by way of an interval, so that the session's time zone plays no part."""
    return F.expr("timestamp_ntz'1970-01-01 00:00:00'") + F.expr("interval '0.000001' second") * microseconds


def union_of(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda some, more: some.union(more), frames)
