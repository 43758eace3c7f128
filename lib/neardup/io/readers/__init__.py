"""From a path, a glob or a table name to rows. A file is read exactly, or refused by name with the cause."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.readers.csv import read_csv
from neardup.io.readers.errors import explaining_read_errors, headline
from neardup.io.readers.json import read_json
from neardup.io.readers.listing import list_input
from neardup.io.readers.orc import read_orc
from neardup.io.readers.parquet import read_parquet
from neardup.io.readers.positions import FILE, ROW, partitions_of, with_generated_id, with_partition_columns
from neardup.io.readers.source import Source, parse_options
from neardup.io.readers.table import Table, open_table
from neardup.io.readers.text import read_text
from neardup.names import GENERATED_ID
from neardup.settings.rows import Reading

__all__ = ["Input", "explaining_read_errors", "read_input", "read_reference"]

READERS: dict[str, Callable[[Source], DataFrame]] = {
    "parquet": read_parquet,
    "orc": read_orc,
    "json": read_json,
    "csv": read_csv,
    "tsv": read_csv,
    "text": read_text,
}


@dataclass(frozen=True)
class Input:
    rows: DataFrame
    columns: tuple[str, ...]
    """The input's own columns: those of `rows`, less a generated id."""
    roots: tuple[str, ...]
    """The qualified files and folders that the input occupies."""
    fingerprint: Callable[[], str | None]
    """Differs once a file is added, removed or rewritten. None where that cannot be told, as for a view."""
    notes: tuple[str, ...] = ()
    """For the summary: what was passed over."""
    snapshot: dict[str, Any] | None = None
    """The version of a table that `rows` are pinned to."""
    generated_ids: bool = False
    table: Table | None = None
    partition_columns: tuple[str, ...] = ()

    def with_id_prefix(self, prefix: str) -> "Input":
        """Ids that the input brought stay as they are."""
        name = GENERATED_ID if GENERATED_ID in self.rows.columns else "id"
        rows = self.rows.withColumn(name, F.concat(F.lit(prefix), name)) if self.generated_ids else self.rows
        return replace(self, rows=rows)

    def require_unchanged(self) -> None:
        """Call it after the last read of `rows`, and before anything is published or committed."""


def read_reference(spark: SparkSession, location: str, job: Any) -> Input:
    """Open a job's second input, by its `Referring` and `ReadingReference` options."""
    own = {
        "format": job.reference_format,
        "column": job.reference_column or job.column,
        "select": getattr(job, "reference_select", ()),
        "generate_ids": job.generate_ids and not job.reference_id_column,
        "where": None,
        "keep": None,
    }
    id_column = job.reference_id_column or job.id_column
    return read_input(spark, location, job.model_copy(update=own), id_column)


def read_input(spark: SparkSession, location: str, reading: Reading, id_column: str = "id") -> Input:
    """Open an input, in a session whose settings and cache are ours to use.

    Where `reading` is a whole job's options, the columns that they name help to read a CSV file.
    """
    options = parse_options(reading.read_option)
    try:
        with explaining_read_errors():
            if found := open_table(spark, location, options):
                columns = tuple(found.rows.columns)
                return Input(found.rows, columns, found.roots(), found.fingerprint, (), found.snapshot, table=found)
            listing = list_input(spark, location, reading.format, options.pop("pathglobfilter", "*"))
            source = Source(spark, listing, options, reading, id_column)
            rows = with_partition_columns(READERS[listing.format](source), listing)
            columns = tuple(name for name in rows.columns if name not in (FILE, ROW))
            generated = source.needs_id(columns) or listing.format == "text"
            if source.needs_id(columns):
                rows = with_generated_id(rows, listing)
            read = Input(rows.drop(FILE, ROW), columns, listing.occupied(), listing.fingerprint, (), None, generated)
            return replace(read, partition_columns=tuple(key for key in partitions_of(listing) if key in columns))
    except (AnalysisException, IllegalArgumentException) as error:
        raise InputError(f"cannot read {location}: {headline(error)}.") from None
