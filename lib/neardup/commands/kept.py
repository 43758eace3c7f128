"""Writing kept/. Spark writes it where it holds every value as it is. Otherwise the input's files are copied."""

import uuid
from functools import partial, reduce
from operator import or_

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.engine.metrics import Observed
from neardup.engine.settings import temporary_settings
from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.formats.arrow_types import for_spark, has_leaf, is_nanoseconds, with_times, without_views
from neardup.io.formats.columnar import SPARK_SCHEMA, ColumnarParser, OrcParser
from neardup.io.formats.streams import BY_HADOOP
from neardup.io.parquet import read_parquet
from neardup.io.readers import Input
from neardup.io.readers.columnar import declared_by_spark
from neardup.io.readers.errors import explaining_read_errors
from neardup.io.readers.losses import losses_of
from neardup.io.readers.positions import FILE, ROW
from neardup.io.workspace import Workspace
from neardup.io.writers.copying.copier import Copier, exact_parser
from neardup.io.writers.copying.donors import with_donated_values
from neardup.io.writers.copying.edits import EditLayout
from neardup.io.writers.copying.side_files import Counts
from neardup.io.writers.output import Output
from neardup.io.writers.text import write_text
from neardup.names import OURS, quoted
from neardup.rows.expressions import chosen_rows, explaining_failed_sql
from neardup.rows.kept import DIGEST, DROPPED, KeptRows
from neardup.rows.prepare import digest_sum
from neardup.settings.rows import KeptLayout, Rows
from neardup.sql.columns import with_unnamed_values

# Past this, dropped ids may be too many to broadcast, and Spark would shuffle whole rows to meet them.
MOST_DROPPED_BY_SPARK = 500_000


def kept_tables(source: Input, options: KeptLayout) -> list[str]:
    """Return ["kept"] if that is wanted. Refuse, before any work, a kept/ that could not be written."""
    if missing := [name for name in options.partition_by if name.lower() not in map(str.lower, source.columns)]:
        raise InputError(
            f'--partition-by names no column: "{missing[0]}". The columns are {", ".join(source.columns)}.'
        )
    if len(set(options.partition_by)) == len(source.columns):
        raise InputError("--partition-by names every column, which leaves none to write. Name fewer.")
    if options.kept_format == "same" and (obstacle := _obstacle_to_copying(source, options)):
        raise InputError(f"--kept-format same cannot {obstacle}. Give --kept-format parquet, jsonl or csv.")
    if not options.writes_kept:
        return []
    losses = losses_of(source)
    if loss := losses.in_copies if _copies_records(source, options) else losses.in_table:
        raise loss.refusal("kept/")
    _require_named_partitions(source, options)
    return ["kept"]


def _copies_records(source: Input, options: KeptLayout) -> bool:
    """Whether kept/ has the rows in their own format, and not as columns of one table."""
    is_json = source.files is not None and source.files[0].listing.format == "json"
    return options.kept_format == "same" or (is_json and options.kept_format == "jsonl")


def _require_named_partitions(source: Input, options: KeptLayout) -> None:
    """Refuse to partition by empty strings, which would be read back as null. In CSV, the two are the same."""
    wanted = set(map(str.lower, options.partition_by))
    names = [name for name, kind in source.rows.dtypes if name.lower() in wanted and kind in ("string", "binary")]
    if not names or (source.files and source.files[0].listing.format in ("csv", "tsv")):
        return
    assert isinstance(options, Rows)
    copies = {f"{OURS}partition_{number}": name for number, name in enumerate(names)}  # a --select may hide a column
    rows = chosen_rows(source.rows.withColumns({copy: F.col(quoted(name)) for copy, name in copies.items()}), options)
    with explaining_failed_sql(options), explaining_read_errors():
        unnamed = with_unnamed_values(rows, list(copies))
    for name in map(copies.get, unnamed):
        raise InputError(
            f'--partition-by "{name}" has empty strings, which would be read back from their folder as null. '
            "Partition by another column, or by none."
        )


def _obstacle_to_copying(source: Input, options: KeptLayout) -> str | None:
    if not source.files:
        return "copy a table"
    listing, parser = source.files[0].listing, source.files[1]
    if listing.format == "parquet" and not parser.found:
        return "copy encrypted files"
    if listing.format in ("text", "lines") and getattr(options, "copies_column", None):
        return "add --copies-column to plain text"
    if any(piece.codec in (BY_HADOOP, "deflate") for piece in listing.pieces()):
        return "write Hadoop's own kinds of compression"
    return None


def stage_kept(
    output: Output, workspace: Workspace, kept_rows: KeptRows, source: Input, options: KeptLayout
) -> int | None:
    """Write kept/ if it is wanted, and return the number of its rows. This is the last read of the input."""
    written = None
    if options.writes_kept:
        source.require_unchanged()  # for the clearer message
        is_copied = _is_copied(output, kept_rows, source, options)
        write = partial(_copy, workspace) if is_copied else _write_by_spark
        with workspace.stage("write", Size(whole_rows=kept_rows.input_rows)):
            written = write(output, kept_rows, source, options)
    source.require_unchanged()
    return written


def _is_copied(output: Output, kept_rows: KeptRows, source: Input, options: KeptLayout) -> bool:
    if _copies_records(source, options) or losses_of(source).needs_arrow:
        return True
    parser = source.files[1] if source.files else None
    if options.kept_format != "parquet" or not isinstance(parser, ColumnarParser) or isinstance(parser, OrcParser):
        return False
    own = set(map(str.lower, source.columns))
    spark_holds_all = all(
        own.issuperset(map(str.lower, schema.names))
        and not has_leaf(pa.struct(schema), is_nanoseconds)
        and (SPARK_SCHEMA in schema.metadata if schema.metadata else schema == for_spark(schema))
        for schema in parser.found.values()
    )
    # To reach a remote OUTPUT or to take trimmed text, a copy needs a shuffle as well.
    spares_a_shuffle = bool(parser.found) and output.folder.startswith("file:") and not kept_rows.rewrite
    return not spark_holds_all or (spares_a_shuffle and kept_rows.dropped.rows > MOST_DROPPED_BY_SPARK)


def _copy(workspace: Workspace, output: Output, kept_rows: KeptRows, source: Input, options: KeptLayout) -> int:
    left_out, folder = kept_rows.left_out(), output.folder_for("kept")
    copier = _copier(workspace, kept_rows, source, options, left_out)
    if options.kept_format == "same":
        counts = copier.as_same(folder)
    elif _copies_records(source, options):
        counts = copier.as_json_lines(folder, options.partition_by)
    elif options.kept_format == "parquet":
        counts = copier.as_parquet(folder, options.partition_by, copier.kept_schema())
    else:
        counts = _copy_through_spark(copier, folder, options)
    seen, kept = (sum(numbers) for numbers in zip(*counts.values()))
    kept_rows.require_decided(seen - (0 if left_out is None else left_out.count()), kept_rows.input_digest)
    return kept


def _copier(
    workspace: Workspace, kept_rows: KeptRows, source: Input, options: KeptLayout, left_out: DataFrame | None
) -> Copier:
    """Make a copier with an edit for each row that is dropped or changed, by its place in its file."""
    assert source.files
    files, parser = source.files[0], exact_parser(source.files[1])
    stored = [name for name in source.columns if name not in source.partition_columns]
    donated = dict.fromkeys(stored if getattr(options, "fill_blanks", False) else (), F.struct(FILE, ROW))
    marked = kept_rows.marked(stored if options.kept_format == "same" else source.columns, donated)
    new = dict(marked.new)
    added = getattr(kept_rows.options, "copies_column", None)
    copies = new.pop((added,)) if added else F.lit(1).cast("long")
    is_changed = reduce(or_, (value.isNotNull() for value in new.values()), F.col(DROPPED) | (copies > 1))
    values = (value.alias(f"v{number}") for number, value in enumerate(new.values()))
    changed = marked.rows.where(is_changed)
    edits = changed.select(FILE, ROW, F.col(DROPPED).alias("dropped"), copies.alias("copies"), *values)
    is_literal = files.listing.format == "json" and _copies_records(source, options)
    kinds = {field.name.lower(): None if is_literal else without_views(field.type) for field in parser.stored_schema()}
    layout = EditLayout(list(new), added, {(name,): kinds.get(name.lower()) for name in donated if (name,) in new})
    if layout.packed:
        edits = with_donated_values(workspace, files, parser, edits, layout)
    if left_out is not None:
        gone = left_out.select(FILE, ROW, F.lit(True).alias("dropped"), F.lit(1).alias("copies"))
        edits = edits.unionByName(gone, allowMissingColumns=True)
    return Copier(workspace, files, parser, edits, layout)


def _copy_through_spark(copier: Copier, folder: str, options: KeptLayout) -> Counts:
    """Copy to scratch, with the values that Spark cannot hold as text, for Spark to write as JSON Lines or CSV."""
    workspace, parser = copier.workspace, copier.parser
    workspace.files.make_private_folder(workspace.folder)
    scratch = f"{workspace.folder}/kept-{uuid.uuid4().hex[:8]}"
    schema = for_spark(with_times(copier.kept_schema(), getattr(parser, "in_nanoseconds", ()), None))
    counts = copier.as_parquet(scratch, (), schema)
    declared = declared_by_spark(copier.kept_schema())
    typed = T.StructType([declared.get(field.name, field) for field in from_arrow_schema(schema, True)])
    write_text(read_parquet(workspace.spark, typed, scratch), folder, options.kept_format, options.partition_by)
    return counts


def _write_by_spark(output: Output, kept_rows: KeptRows, source: Input, options: KeptLayout) -> int:
    marked = kept_rows.marked(source.columns)
    metrics = {"rows": F.count(F.lit(1)), "digest": digest_sum(F.col(DIGEST)), "kept": F.count_if(~F.col(DROPPED))}
    observed = Observed(marked.rows, metrics)
    kept = observed.frame.where(~F.col(DROPPED)).select(*marked.as_kept())
    if options.kept_format == "parquet":
        # Spark's default, INT96, is read in nanoseconds by pyarrow, which then holds no date after 2262.
        in_microseconds = {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}
        with temporary_settings(output.spark, in_microseconds, overriding=True):
            output.stage("kept", kept, None, options.partition_by)
    else:
        write_text(kept, output.folder_for("kept"), options.kept_format, options.partition_by)
    seen = observed.metrics()
    kept_rows.require_decided(seen["rows"], seen["digest"])
    return seen["kept"]
