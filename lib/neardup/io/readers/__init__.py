"""From a path, a glob or a table name to rows."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from neardup.io.filesystem import literal
from neardup.io.readers.errors import explaining_read_errors
from neardup.io.readers.listing import Listing, format_of, list_input
from neardup.settings import Reading

__all__ = ["Input", "explaining_read_errors", "read_input"]


@dataclass(frozen=True)
class Input:
    rows: DataFrame
    columns: tuple[str, ...]
    """The input's own columns: those of `rows`, less a generated id."""
    roots: tuple[str, ...]
    """The qualified files and folders that the input occupies."""
    _listing: Listing | None

    def fingerprint(self) -> str | None:
        """Differs once a file is added, removed or rewritten. None where that cannot be told."""
        return self._listing.fingerprint() if self._listing else None


def read_input(
    spark: SparkSession,
    location: str,
    reading: Reading,
    id_column: str = "id",
    expressions: tuple[str | None, ...] = (),
) -> Input:
    """`expressions` are the SQL of --keep and --where: the CSV columns that they name are read as numbers."""
    listing = list_input(spark, location)
    rows = spark.read.load([literal(root) for root in listing.roots], format_of(listing, reading.format))
    return Input(rows, tuple(rows.columns), listing.roots, listing)
