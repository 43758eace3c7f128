"""Writing one file like another, and writing Parquet from any columnar files."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.io.formats.arrow_types import conformed_table, gathered
from neardup.io.formats.base import Chunk, Parser
from neardup.io.formats.columnar import SPARK_SCHEMA, ArrowParser, ColumnarParser, OrcParser
from neardup.io.formats.plain import WholeFileParser
from neardup.io.formats.streams import CODECS, TextParser, zstd
from neardup.io.writers.copying.edits import Editor

ROW_GROUP_BYTES, FILE_BYTES = 64 << 20, 128 << 20
_COLUMN_METADATA = (SPARK_SCHEMA, b"pandas", b"huggingface")
# At the levels of their command-line tools, but for xz, whose default is ten times as slow.
_COMPRESSORS: dict[str | None, Callable[[Path], Any]] = {
    None: partial(open, mode="wb"),
    "gzip": partial(gzip.GzipFile, mode="wb", compresslevel=6, mtime=0),
    "bz2": partial(bz2.open, mode="wb"),
    "xz": partial(lzma.open, mode="wb", preset=1),
    "zstd": partial(zstd.open, mode="wb"),
    "lz4": partial(pa.output_stream, compression="lz4"),
    "brotli": partial(pa.output_stream, compression="brotli"),
}


def copy_file(parser: Parser, editor: Editor, target: Path, filled: Sequence[pa.Field]) -> None:
    """Write a file's kept rows in its own format. The columns that the edits fill take the types in `filled`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    chunks, file = parser.read(editor.piece, editor.path), editor.piece.path
    first = next(chunks, None)  # By then the parser knows the file's encoding, dialect or schema.
    chunks = chain([first] if first else [], chunks)
    if isinstance(parser, TextParser):
        _copy_text(parser, chunks, editor, target)
        if isinstance(parser, WholeFileParser) and not editor.kept:
            target.unlink()
    elif isinstance(parser, ColumnarParser) and (first or not parser.passed_over):
        schema = _widened(parser.own_schema, filled)
        widened = (rows if schema == rows.schema else conformed_table(rows, schema, file) for rows, _ in chunks)
        tables: Iterator[pa.Table] = map(editor.edit_table, widened)
        # An Arrow file has one dictionary for all its batches, and a new value may add to it.
        is_categorical = (pa.types.is_dictionary(field.type) for field in schema if editor.may_change(field.name))
        if isinstance(parser, ArrowParser) and not parser.is_stream and any(is_categorical):
            tables = iter([pa.concat_tables(tables).unify_dictionaries()] if first else ())
        _copy_tables(parser, tables, with_columns(schema, editor.layout.added_columns), target)


def _widened(schema: pa.Schema, fields: Sequence[pa.Field]) -> pa.Schema:
    """Give a file's schema these fields, where it lacks them or has them in another type."""
    own = {field.name.lower(): field for field in schema}
    for field in fields:
        old = own.get(field.name.lower())
        own[field.name.lower()] = field if old is None else old.with_type(field.type)
    if list(own.values()) == list(schema):
        return schema
    # Other programs' notes of the columns would now be wrong.
    metadata = {key: note for key, note in (schema.metadata or {}).items() if key not in _COLUMN_METADATA}
    return pa.schema(own.values(), metadata or None)


def _copy_text(parser: TextParser, chunks: Iterable[Chunk], editor: Editor, target: Path) -> None:
    def encoded(text: Any) -> Any:
        return text if parser.encoding == "utf-8" else bytes(text).decode().encode(parser.encoding, "replace")

    with _COMPRESSORS[CODECS.get(editor.piece.codec)](target) as file:
        file.write(parser.bom + encoded(parser.opening.encode()))
        between = ""
        for _, records in chunks:
            if len(kept := editor.edit_records(records, parser)):
                as_one = pa.LargeListArray.from_arrays([0, len(kept)], kept.cast(pa.large_string()))
                text = pc.binary_join(as_one, pa.scalar(parser.between, pa.large_string()))[0].as_buffer()
                file.write(encoded(between.encode()))
                file.write(encoded(text))
                between = parser.between
        file.write(encoded(parser.closing.encode()))


def _copy_tables(parser: ColumnarParser, tables: Iterator[pa.Table], schema: pa.Schema, target: Path) -> None:
    if isinstance(parser, ArrowParser):
        options = pa.ipc.IpcWriteOptions(compression=parser.compression)
        writer = (pa.ipc.new_stream if parser.is_stream else pa.ipc.new_file)(str(target), schema, options=options)
    elif isinstance(parser, OrcParser):
        from pyarrow import orc

        writer, tables = orc.ORCWriter(target, compression=parser.compression), chain([schema.empty_table()], tables)
    else:
        codec = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", None: "snappy"}.get(parser.compression, parser.compression)
        writer, tables = pq.ParquetWriter(target, schema, compression=codec), gathered(tables, ROW_GROUP_BYTES)
    with writer:
        for table in tables:
            writer.write(table)


def write_parquet(
    tables: Iterable[pa.Table], schema: pa.Schema, partition_by: Sequence[str], stem: Path
) -> Iterator[None]:
    """Write tables as Parquet files whose names start with `stem`, and yield whenever some are finished."""
    for number, table in enumerate(gathered(tables, FILE_BYTES)):
        table, name = table.replace_schema_metadata(schema.metadata), f"{stem.name}-{number:03}"
        if partition_by:
            many = {"max_partitions": len(table) + 1, "use_threads": False}
            table = table.replace_schema_metadata(with_columns(schema, {}, partition_by).metadata)
            pq.write_to_dataset(table, stem.parent, partition_by, basename_template=f"{name}-{{i}}.parquet", **many)
        elif len(table):
            pq.write_table(table, stem.with_name(f"{name}.parquet"))
        yield


def with_columns(schema: pa.Schema, added: dict[str, pa.DataType], removed: Sequence[str] = ()) -> pa.Schema:
    """Add columns, and update Spark's note of them, which it believes. `removed` ones leave only that note."""
    metadata = dict(schema.metadata or {})
    if SPARK_SCHEMA in metadata and (added or removed):
        old, new = json.loads(metadata[SPARK_SCHEMA]), from_arrow_schema(pa.schema(added)).jsonValue()
        fields = [field for field in old["fields"] + new["fields"] if field["name"] not in removed]
        metadata[SPARK_SCHEMA] = json.dumps({"type": "struct", "fields": fields}).encode()
    return pa.schema([*schema, *added.items()], metadata or None)
