"""What the table formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

from neardup.errors import missing_runtime

_SIGNS_OF_NO_RUNTIME = {
    "delta": ("data source: delta", "DELTA_CONFIGURE_SPARK_SESSION", "Syntax error at or near 'LIMIT'"),
    "iceberg": ("data source: iceberg", "': org.apache.iceberg.spark."),
}


class Feed(NamedTuple):
    """The rows that some commits wrote and took away, or None for none. A row that was only moved is in both."""

    added: DataFrame | None = None
    removed: DataFrame | None = None


class Snapshot(ABC):
    """A table at one version: the latest when it was opened, unless the read options choose another."""

    format: str
    rows: DataFrame
    version: int | None  # None for an Iceberg table that was never written to

    def __init__(self, spark: SparkSession, name: str) -> None:
        """`name` is as SQL takes it."""
        self.spark, self.name = spark, name

    def named(self) -> dict[str, Any]:
        return {"format": self.format, "version": self.version}

    @property
    @abstractmethod
    def identity(self) -> str:
        """With the version, this tells a table from another that has taken its name."""

    @property
    @abstractmethod
    def properties(self) -> dict[str, str]: ...

    @abstractmethod
    def writes_since(self, version: int | None) -> int | None:
        """How many commits after `version` changed rows. None where the table no longer has that history."""

    @abstractmethod
    def feed_since(self, version: int | None) -> Feed | None:
        """None where the table cannot tell."""


@contextmanager
def explaining_missing_runtime() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        for table_format, signs in _SIGNS_OF_NO_RUNTIME.items():
            if any(sign in str(error) for sign in signs):
                raise missing_runtime(table_format) from None
        raise
