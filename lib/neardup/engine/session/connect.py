"""A session on a Spark Connect server."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def connected(builder: "SparkSession.Builder", settings: Mapping[str, str]) -> Iterator["SparkSession"]:
    """Open a Spark Connect session, and stop it afterwards. It is a context manager itself only from PySpark 4.3."""
    spark = builder.config(map=dict(settings)).getOrCreate()
    try:
        yield spark
    finally:
        with suppress(Exception):  # the server may be what failed
            spark.stop()
