"""What the table formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame

from neardup.errors import missing_runtime

_SIGNS_OF_NO_RUNTIME = {
    "delta": ("data source: delta", "DELTA_CONFIGURE_SPARK_SESSION", "Syntax error at or near 'LIMIT'"),
    "iceberg": ("data source: iceberg", "': org.apache.iceberg.spark."),
}
OTHER_HISTORY = "its history no longer holds the version of the last run"
OTHER_SCHEMA = "its columns or properties have changed"
MORE_THAN_APPENDS = "rows were changed, deleted or moved since the last run"


class UnprovenError(Exception):
    """A table cannot show that rows were only appended to it. The message says why."""


class Snapshot(ABC):
    """A table at one version: the latest when it was opened, unless the read options choose another."""

    format: str
    rows: DataFrame
    version: int | None  # None for an Iceberg table that was never written to
    identity: str | None  # equal only for the same rows and columns, even after a replace or restore; None if unknown
    properties: dict[str, str]

    @abstractmethod
    def follows(self, version: int | None) -> bool:
        """Whether this version is the next after that one."""

    @abstractmethod
    def appended_since(self, version: int, identity: str) -> DataFrame | None:
        """Read the rows appended since a version, if any. Raise UnprovenError if more may have changed."""


@contextmanager
def explaining_missing_runtime() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        for table_format, signs in _SIGNS_OF_NO_RUNTIME.items():
            if any(sign in str(error) for sign in signs):
                raise missing_runtime(table_format) from None
        raise
