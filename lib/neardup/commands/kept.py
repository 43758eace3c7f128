"""Writing kept/. Spark writes it where it holds every value as it is. Otherwise the input's files are copied."""

from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.api.kept import USUAL_ROW_BYTES
from neardup.errors import InputError
from neardup.io.copying.copier import copy_as_parquet, copy_same
from neardup.io.copying.edits import Changes
from neardup.io.formats.arrow_types import for_spark
from neardup.io.formats.columnar import SPARK_SCHEMA, ColumnarParser
from neardup.io.output import Output
from neardup.io.readers import Input
from neardup.io.readers.listing import BY_HADOOP
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import overriding
from neardup.io.workspace import Workspace, data_files
from neardup.names import quoted
from neardup.settings.rows import KeptLayout
from neardup.stages.columns import digest_sum
from neardup.stages.kept import DIGEST, DROPPED, Survivors

# Past this, dropped ids may be too many to broadcast, and Spark would shuffle whole rows to meet them.
MOST_DROPPED_BY_SPARK = 500_000
_TIMES = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}
_AS_JSON = {"ignoreNullFields": "false", **_TIMES}
_AS_CSV = {"header": "true", "escape": '"', "ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false"}


def kept_tables(source: Input, options: KeptLayout) -> list[str]:
    """Refuses, before any work, a kept/ that could not be written."""
    if missing := [name for name in options.partition_by if name.lower() not in map(str.lower, source.columns)]:
        raise InputError(
            f'--partition-by names no column: "{missing[0]}". The columns are {", ".join(source.columns)}.'
        )
    if len(set(options.partition_by)) == len(source.columns):
        raise InputError("--partition-by names every column, which leaves none to write. Name fewer.")
    if options.kept_format == "same" and (obstacle := _obstacle_to_copying(source, options)):
        raise InputError(f"--kept-format same cannot {obstacle}. Give --kept-format parquet, jsonl or csv.")
    return ["kept"] if options.writes_kept else []


def _obstacle_to_copying(source: Input, options: KeptLayout) -> str | None:
    if not source.files:
        return "copy a table"
    listing, parser = source.files[0].listing, source.files[1]
    if listing.format == "parquet" and not parser.found:
        return "copy encrypted files"
    if listing.format == "orc" and any("timestamp" in kind for _, kind in source.rows.dtypes):
        return "copy ORC's timestamps exactly"
    if listing.format in ("text", "lines") and getattr(options, "copies_column", None):
        return "add --copies-column to plain text"
    if any(piece.codec in (BY_HADOOP, "deflate") for piece in listing.pieces()):
        return "write Hadoop's own kinds of compression"
    return None


def stage_kept(
    output: Output, workspace: Workspace, survivors: Survivors, source: Input, options: KeptLayout
) -> int | None:
    """Returns the number of rows, if kept/ is wanted. Either way, this is the last read of the input."""
    written = None
    if options.writes_kept:
        source.require_unchanged()  # for the clearer message
        write = _copy if _is_copied(output, survivors, source, options) else _write_by_spark
        with workspace.stage("write", workspace.partitions(survivors.input_rows * USUAL_ROW_BYTES)):
            written = write(output, workspace, survivors, source, options)
    source.require_unchanged()
    return written


def _is_copied(output: Output, survivors: Survivors, source: Input, options: KeptLayout) -> bool:
    parser = source.files[1] if source.files else None
    if options.kept_format != "parquet" or not (isinstance(parser, ColumnarParser) and parser.found):
        return options.kept_format == "same"
    own = set(map(str.lower, source.columns))
    spark_holds_all = all(
        own.issuperset(map(str.lower, schema.names))
        and (SPARK_SCHEMA in schema.metadata if schema.metadata else schema == for_spark(schema))
        for schema in parser.found.values()
    )
    # To reach a remote OUTPUT or to take trimmed text, a copy needs a shuffle as well.
    spares_a_shuffle = output.folder.startswith("file:") and not survivors.rewrite
    return not spark_holds_all or (spares_a_shuffle and survivors.most_dropped > MOST_DROPPED_BY_SPARK)


def _copy(output: Output, workspace: Workspace, survivors: Survivors, source: Input, options: KeptLayout) -> int:
    assert source.files
    (files, parser), is_same = source.files, options.kept_format == "same"
    marked = survivors.marked([name for name in source.columns if not (is_same and name in source.partition_columns)])
    new = dict(marked.new)
    added = getattr(survivors.options, "copies_column", None)
    copies = new.pop((added,)) if added else F.lit(1).cast("long")
    is_changed = reduce(or_, (value.isNotNull() for value in new.values()), F.col(DROPPED) | (copies > 1))
    values = (value.alias(f"v{number}") for number, value in enumerate(new.values()))
    lines = marked.rows.where(is_changed).select(
        FILE, ROW, F.col(DROPPED).alias("dropped"), copies.alias("copies"), *values
    )
    if (left_out := survivors.left_out()) is not None:
        gone = left_out.select(FILE, ROW, F.lit(True).alias("dropped"), F.lit(1).alias("copies"))
        lines = lines.unionByName(gone, allowMissingColumns=True)
    job = workspace, files, parser, lines, Changes(list(new), added), output.folder_for("kept")
    counts = copy_same(*job) if is_same else copy_as_parquet(*job, options.partition_by)
    seen, kept = (sum(numbers) for numbers in zip(*counts.values()))
    survivors.require_decided(seen - (0 if left_out is None else left_out.count()), survivors.input_digest)
    return kept


def _write_by_spark(
    output: Output, _workspace: Workspace, survivors: Survivors, source: Input, options: KeptLayout
) -> int:
    marked, observation = survivors.marked(source.columns), Observation()
    figures = {"rows": F.count(F.lit(1)), "digest": digest_sum(F.col(DIGEST)), "kept": F.count_if(~F.col(DROPPED))}
    named = [figure.alias(name) for name, figure in figures.items()]
    rows = marked.rows.observe(observation, *named)
    kept, folder = rows.where(~F.col(DROPPED)).select(*marked.as_kept()), output.folder_for("kept")
    if options.kept_format == "parquet":
        # Spark's default, INT96, is read in nanoseconds by pyarrow, which then holds no date after 2262.
        with overriding(output.spark, {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}):
            output.stage("kept", kept, None, options.partition_by)
    elif options.kept_format == "csv":
        cells = kept.select(*(_as_cell(kept, field, options).alias(field.name) for field in kept.schema))
        cells.write.options(**_AS_CSV, **_TIMES).partitionBy(*options.partition_by).csv(folder)
    else:
        kept.write.options(**_AS_JSON).partitionBy(*options.partition_by).json(folder)
        for name in data_files(output.files, folder):
            output.files.move(f"{folder}/{name}", f"{folder}/{name}l")
            output.files.delete("/.".join(f"{folder}/{name}.crc".rsplit("/", 1)))
    # A busy Spark Connect server sends no observation.
    seen = observation.get or marked.rows.agg(*named).collect()[0].asDict()
    survivors.require_decided(seen["rows"], seen["digest"])
    return seen["kept"]


def _as_cell(rows: DataFrame, field: T.StructField, options: KeptLayout) -> Column:
    column = F.col(quoted(field.name))
    if isinstance(field.dataType, (T.ArrayType, T.MapType, T.StructType)):
        column = F.to_json(column, _AS_JSON)
    elif isinstance(field.dataType, T.BinaryType):
        column = F.regexp_replace(F.base64(column), r"\s", "")
    if len(rows.columns) - len(options.partition_by) == 1:  # Spark writes no line at all for a lone null.
        return F.coalesce(column.cast("string"), F.lit(""))
    return column
