"""From a path, a glob or a table name to rows. A file is read exactly, or refused by name with the cause."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.formats.base import Parser, ReadOptions
from neardup.io.formats.columnar import ArrowParser, OrcParser, ParquetParser
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.plain import LinesParser, WholeFileParser
from neardup.io.formats.tabular.csv import CsvParser
from neardup.io.formats.tabular.workbook import WorkbookParser, require_small
from neardup.io.readers.columnar import read_orc, read_parquet
from neardup.io.readers.csv import read_csv
from neardup.io.readers.errors import explaining_read_errors, headline
from neardup.io.readers.listing import list_input
from neardup.io.readers.parsing import parse
from neardup.io.readers.positions import FILE, ROW, file_metadata, generated_id, with_partition_columns
from neardup.io.readers.source import Source
from neardup.io.readers.table import Table, open_table
from neardup.names import ADDED, GENERATED_ID, OURS

_PARSERS: dict[str, Callable[[ReadOptions], Parser]] = {
    "parquet": ParquetParser,
    "orc": OrcParser,
    "arrow": ArrowParser,
    "json": JsonParser,
    "lines": LinesParser,
    "text": WholeFileParser,
}
_READERS: dict[str, Callable[[Source, Any], DataFrame]] = {
    "parquet": read_parquet,
    "orc": read_orc,
    "csv": read_csv,
    "tsv": read_csv,
    "excel": read_csv,
}
_FILES_NAMED = 10


@dataclass(frozen=True)
class Input:
    rows: DataFrame
    columns: tuple[str, ...]  # the input's own; `rows` may have more, such as a generated id
    roots: tuple[str, ...]  # the qualified files and folders that the input occupies
    fingerprint: Callable[[], str | None]  # changes with any file; None where that cannot be told, as for a view
    table: Table | None = None
    files: tuple[Source, Parser] | None = None
    partition_columns: tuple[str, ...] = ()  # from folders named key=value
    notes: tuple[str, ...] = ()  # for the summary: what was passed over
    generated_ids: bool = False

    @property
    def snapshot(self) -> dict[str, Any] | None:
        return self.table.snapshot if self.table else None

    def with_id_prefix(self, prefix: str) -> "Input":
        """Put a prefix before generated ids. Ids that the input brought stay as they are."""
        if not self.generated_ids:
            return self
        name = GENERATED_ID if GENERATED_ID in self.rows.columns else "id"
        prefixed = self.rows.withColumn(name, F.concat(F.lit(prefix), name))
        return replace(self, rows=prefixed.withMetadata(name, self.rows.schema[name].metadata))

    def require_unchanged(self) -> None:
        """Fail if a file has changed. Call it after the last read of `rows`, before publishing or committing."""
        if self.files:
            self.files[0].listing.require_unchanged()


def read_input(spark: SparkSession, location: str, job: Any, id_column: str = "id", lean: bool = False) -> Input:
    """Open an input by a job's `Reading` options, in a session whose settings and cache are ours to use.

    With `lean`, the rows may lack a Parquet column that Spark cannot read, unless the job's other options need it.
    """
    options = ReadOptions.of(job.read_option)
    if job.generate_ids and id_column != "id":
        raise InputError(f'--generate-ids makes ids, and the id column "{id_column}" names others. Give one of them.')
    try:
        with explaining_read_errors():
            if table := open_table(spark, location, options):
                if job.generate_ids:
                    raise InputError(f"{location} is a table, whose rows have no fixed place. Give it an id column.")
                return Input(table.rows, tuple(table.rows.columns), table.roots(), table.fingerprint, table)
            listing = list_input(spark, location, job.format, options)
            if listing.format == "excel" and getattr(job, "kept_format", None) == "same":
                raise InputError("--kept-format same cannot write workbooks. Give --kept-format csv, parquet or jsonl.")
            lean &= getattr(job, "kept_format", "same") in ("parquet", "same")
            lean &= not getattr(job, "fill_blanks", False)
            return _read_files(Source(spark, listing, options, job, id_column, lean))
    except (AnalysisException, IllegalArgumentException) as error:
        raise InputError(f"cannot read {location}: {headline(error)}.") from None


def read_reference(spark: SparkSession, location: str, job: Any, lean: bool = False) -> Input:
    """Open a job's second input, by its `Referring` and `ReadingReference` options."""
    own = {
        "format": job.reference_format,
        "column": job.reference_column or job.column,
        "select": job.reference_select,
        "generate_ids": job.generate_ids and not job.reference_id_column,
        "kept_format": "parquet",
        "where": None,
        "keep": None,
    }
    return read_input(spark, location, job.model_copy(update=own), job.reference_id_column or job.id_column, lean)


def _parser_for(source: Source) -> Parser:
    kind = source.listing.format
    if kind == "excel":
        for file in source.listing.files:  # before a remote one is fetched
            require_small(file.path, file.size)
        return WorkbookParser(source.options, source.sought_names)
    if hasattr(source.job, "reference_format"):  # Both inputs get the read options, and one may be a workbook.
        source.options.pop("sheet", None)
    if kind in ("csv", "tsv"):
        return CsvParser(source.options, "," if kind == "csv" else "\t", source.sought_names)
    return _PARSERS[kind](source.options)


def _read_files(source: Source) -> Input:
    listing, compared, parser = source.listing, source.setting("column") or ["text"], _parser_for(source)
    rows = _READERS.get(listing.format, parse)(source, parser)
    if listing.format == "text":
        rows = rows.select(F.col(FILE).alias("id"), "*")
    elif listing.format == "json" and not parser.found:  # With no keys, the job should still find what it looks for.
        rows = rows.withColumns(dict.fromkeys(compared, F.lit(None).cast("string")))
    stored = rows.columns
    rows = with_partition_columns(rows, listing)
    columns = tuple(name for name in rows.columns if not name.startswith(OURS))
    from_folders = tuple(name for name in columns if name not in stored)
    if source.asks_for_file_names and "_metadata" not in columns:
        rows = rows.withColumn("_metadata", file_metadata(listing)).withMetadata("_metadata", {ADDED: True})
    if source.needs_id(columns):
        name = GENERATED_ID if "id" in map(str.lower, columns) else "id"
        rows = rows.select(generated_id().alias(name, metadata={ADDED: True}), "*")
    return Input(
        rows if getattr(source.job, "writes_kept", False) else rows.drop(FILE, ROW),
        columns,
        listing.occupied(),
        listing.fingerprint,
        files=(source, parser),
        partition_columns=from_folders,
        notes=_notes(source, parser),
        generated_ids=source.needs_id(columns) or (listing.format, source.id_column) == ("text", "id"),
    )


def _notes(source: Source, parser: Parser) -> tuple[str, ...]:
    notes = [f"Passed over {what}: {count:,}." for what, count in sorted(parser.passed_over.items())]
    if files := source.listing.passed_over:
        more = f" and {len(files) - _FILES_NAMED:,} more" if len(files) > _FILES_NAMED else ""
        notes.append(f"Passed over, as not data: {', '.join(map(source.listing.name_of, files[:_FILES_NAMED]))}{more}.")
    return tuple(notes)
