"""Parquet and ORC. Spark reads them wherever it can, since it reads only the columns that a stage needs."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.engine.capabilities import opens_float16
from neardup.engine.settings import set_if_unset
from neardup.errors import InputError
from neardup.io.formats.arrow_types import for_spark, has_leaf, is_nanoseconds, leaves, merged, spark_leaf
from neardup.io.formats.base import TRUNCATED
from neardup.io.formats.columnar import (
    SPARK_SCHEMA,
    SPARK_VERSION,
    ColumnarParser,
    ParquetParser,
    open_parquet,
    schema_of,
)
from neardup.io.fs.base import Entry
from neardup.io.readers.errors import explaining_merge_errors
from neardup.io.readers.parsing import parse
from neardup.io.readers.positions import FILE, ROW, file_name, metadata
from neardup.io.readers.source import Source
from neardup.names import quoted
from neardup.settings.stores import SyncOptions
from neardup.sql.columns import union_of, wall_clock
from neardup.sql.nested import holds

# Past this many files, the executors compare the schemas sooner than the driver can read them.
MAX_LOCAL_FOOTERS, MAX_REMOTE_FOOTERS = 20_000, 64
_TAIL_BYTES = 16 << 10
_NAMING = ("column", "within", "partition_by", "copies_column")
_ENCRYPTED = pa.schema([])
_AS_INT96 = pa.timestamp("us", "UTC")


def read_orc(source: Source, _parser: ColumnarParser) -> DataFrame:
    with explaining_merge_errors(source.listing.base):
        rows = source.load([file.path for file in source.listing.files], "orc", mergeSchema="true")
        columns = rows.columns
    has_times = holds(rows.schema, T.TimestampType, T.DateType)  # which Spark may alter, so that kept/ is copied
    may_be_copied = source.setting("kept_format") == ["same"] or (has_times and _writes_rows(source))
    if not (source.needs_id(columns) or source.asks_for_file_names or may_be_copied):
        return rows.select("*", file_name(rows, source.listing))
    # Spark gives no row index for ORC. The counter's values vary between runs, but not its order within a split.
    place = F.struct(metadata(rows, "file_block_start"), F.monotonically_increasing_id())
    placed = rows.select("*", file_name(rows, source.listing), place.alias(ROW))
    return placed.withColumn(ROW, F.row_number().over(Window.partitionBy(FILE).orderBy(ROW)).cast("long"))


def read_parquet(source: Source, parser: ParquetParser) -> DataFrame:
    set_if_unset(source.spark, "spark.sql.legacy.parquet.nanosAsLong", "true")
    groups = _files_by_schema(source, parser)
    if any(own == _ENCRYPTED for own, _ in groups):  # Only Spark has the keys.
        rows = source.load([file.path for file in source.listing.files], "parquet", mergeSchema="true")
        return rows.select("*", *_positions(source, rows))
    parser.learn({paths[0]: own for own, paths in groups})
    schema = merged(parser.found)
    if source.is_lean:
        named = "\n".join([source.id_column, source.sql, *source.setting(*_NAMING)]).lower()
        parser.wanted = partial(_is_named_in, named)
    shared = [field for field in schema if all(_spark_reads(field, own) for own, _ in groups)]
    has_float16 = any(has_leaf(pa.struct(own), pa.types.is_float16) for own, _ in groups)
    is_refused = has_float16 and not opens_float16(source.spark)
    if is_refused or any(field not in shared and (not parser.wanted or parser.wanted(field.name)) for field in schema):
        return parse(source, parser)
    return union_of(_read_alike(source, paths, own, shared) for own, paths in groups)


def _is_named_in(options: str, column: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(column.lower())}(?!\w)", options))


def _own_type(field: pa.Field, own: pa.Schema) -> pa.DataType:
    return next((other.type for other in own if other.name.lower() == field.name.lower()), pa.null())


def _spark_reads(field: pa.Field, own: pa.Schema) -> bool:
    """Whether Spark can read a column in its merged type from files with this schema."""
    kind, wanted = _own_type(field, own), dict(leaves(field.type))
    return pa.types.is_null(kind) or all(
        path in wanted
        and spark_leaf(leaf) == spark_leaf(wanted[path])
        and (leaf == wanted[path] or not (pa.types.is_integer(leaf) or pa.types.is_time(leaf)))
        and not re.match(r"null|halffloat|time\d|fixed_size_binary|decimal256", str(leaf))
        and not (path and is_nanoseconds(leaf))
        for path, leaf in leaves(kind)
    )


def _read_alike(source: Source, paths: list[str], own: pa.Schema, fields: list[pa.Field]) -> DataFrame:
    stored, columns = [], []
    declared = declared_by_spark(own)
    for field, typed in zip(fields, from_arrow_schema(for_spark(pa.schema(fields)), True)):
        kind, column = _own_type(field, own), F.col(quoted(field.name))
        if pa.types.is_null(kind):
            column = F.lit(None).cast(typed.dataType)
        elif is_nanoseconds(kind):
            stored.append(T.StructField(field.name, T.LongType()))
            microseconds = F.call_function("div", column - F.pmod(column, F.lit(1000)), F.lit(1000))
            column = F.timestamp_micros(microseconds) if kind.tz else wall_clock(microseconds)
        else:
            stored.append(declared.get(field.name, typed) if len(paths) == len(source.listing.files) else typed)
        columns.append(column.alias(field.name))
    rows = source.load(paths, "parquet", T.StructType(stored))
    return rows.select(*columns, *_positions(source, rows))


def _positions(source: Source, rows: DataFrame) -> list[Column]:
    return [file_name(rows, source.listing), (metadata(rows, "row_index") + 1).alias(ROW)]


def declared_by_spark(schema: pa.Schema) -> dict[str, T.StructField]:
    """Find the columns whose types Spark notes because Parquet lacks them, such as vectors and intervals."""
    with suppress(Exception):  # This PySpark may not know them, and then reads them as they are stored.
        declared = T.StructType.fromJson(json.loads(schema.metadata[SPARK_SCHEMA]))
        return {field.name: field for field in declared if re.search('"(udt|variant|interval )', field.json())}
    return {}


def _files_by_schema(source: Source, parser: ParquetParser) -> list[tuple[pa.Schema, list[str]]]:
    """Group the files by their footers' schemas. That finds broken files early, and spares Spark a job."""
    files = source.listing.files
    paths = [file.path for file in files]
    if len(files) > (MAX_LOCAL_FOOTERS if source.listing.is_local else MAX_REMOTE_FOOTERS):
        # Whatever stops this, the footers below resolve it or name the file.
        with suppress(InputError), explaining_merge_errors(source.listing.base):
            first, *others = (_footer_schema(source, parser, file) for file in files[:: len(files) // 16 + 1])
            # Only its own footer tells whether a file's timestamps may have nanoseconds.
            needs_footers = first and _writes_rows(source) and has_leaf(pa.struct(first), _AS_INT96.equals)
            is_enough = not needs_footers and others.count(first) == len(others)
            if first and is_enough and all(_spark_reads(field, first) for field in first):
                schemas = (source.load(some, "parquet", mergeSchema="true").schema for some in (paths[:1], paths))
                if len({schema.simpleString() for schema in schemas}) == 1:
                    return [(first, paths)]
    groups: dict[pa.Schema, tuple[pa.Schema, list[str]]] = {}
    with ThreadPoolExecutor(16) as pool:
        footers = (map if source.listing.is_local else pool.map)(partial(_footer_schema, source, parser), files)
        for path, schema in zip(paths, footers):
            if schema is None:
                parser.passed_over["files that could not be read"] += 1
            else:
                groups.setdefault(schema.remove_metadata(), (schema, []))[1].append(path)
    if not groups:
        raise InputError(f"cannot read any file of {source.listing.base}: {TRUNCATED}.")
    return list(groups.values())


def _writes_rows(source: Source) -> bool:
    return isinstance(source.job, SyncOptions) or getattr(source.job, "writes_kept", False)


def _footer_schema(source: Source, parser: ParquetParser, file: Entry) -> pa.Schema | None:
    read = partial(source.listing.filesystem.read_bytes, file.path)
    tail = read(offset=max(file.size - _TAIL_BYTES, 0))
    if tail.endswith(b"PARE"):
        return _ENCRYPTED
    footer_bytes = int.from_bytes(tail[-8:-4], "little") + 8
    if tail.endswith(b"PAR1") and len(tail) < footer_bytes < file.size:
        tail = read(offset=file.size - footer_bytes)
    with suppress(pa.ArrowException, OSError):
        reader = open_parquet(pa.BufferReader(tail))
        # pyarrow passes on the metadata of a file that it has read, so the writer's name counts too.
        is_by_spark = SPARK_VERSION in (reader.metadata.metadata or ()) and "parquet-mr" in reader.metadata.created_by
        if not is_by_spark and any(column.physical_type == "INT96" for column in reader.schema):
            parser.may_hide_nanoseconds = True
        return schema_of(reader)
    if source.options.flag("ignoreCorruptFiles"):
        return None
    raise InputError(f"cannot read {file.path} as Parquet: {TRUNCATED}.")
