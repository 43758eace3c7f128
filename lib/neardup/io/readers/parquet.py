"""Parquet, through Spark's reader. The driver reads the footers first, which finds broken files and differing
schemas before any work is done, and for plain columns spares the Spark job that infers a schema."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.io.filesystem import Entry, FileSystem
from neardup.io.readers.errors import TRUNCATED, explaining_merge_errors
from neardup.io.readers.listing import Listing
from neardup.io.readers.positions import FILE, ROW, metadata, partitions_of
from neardup.io.readers.source import Source, named
from neardup.io.readers.union import union_losslessly
from neardup.io.tuning import set_if_unset
from neardup.sql import wall_clock

# Past this many files, the executors merge the schemas sooner than the driver can read them.
MAX_LOCAL_FOOTERS, MAX_REMOTE_FOOTERS = 20_000, 64
_MAGIC = b"PAR1"
_TAIL_BYTES = 16 << 10
_PLAIN_TYPES = {
    pa.string(): T.StringType(),
    pa.large_string(): T.StringType(),
    pa.bool_(): T.BooleanType(),
    pa.int32(): T.IntegerType(),
    pa.int64(): T.LongType(),
    pa.float32(): T.FloatType(),
    pa.float64(): T.DoubleType(),
    pa.date32(): T.DateType(),
}


def read_parquet(source: Source) -> DataFrame:
    listing = source.listing
    skips_corrupt = source.options.flag("ignoreCorruptFiles")
    if len(listing.files) > (MAX_LOCAL_FOOTERS if listing.is_local else MAX_REMOTE_FOOTERS):
        # Whatever stops the merge, the footers below resolve it or name the file.
        with suppress(InputError), explaining_merge_errors(listing.base):
            return _read_alike(source, listing, _schema_of(listing.filesystem, listing.files[0]), merge=True)
    groups: dict[pa.Schema, list[Entry]] = {}
    for file, schema in _schemas(listing, skips_corrupt):
        groups.setdefault(schema, []).append(file)
    if not groups:
        raise InputError(f"cannot read any file of {listing.base}: {TRUNCATED}.")
    parts = {files[0].path: _read_alike(source, listing.only(files), schema) for schema, files in groups.items()}
    return union_losslessly(parts)


def _schemas(listing: Listing, skips_corrupt: bool) -> Iterator[tuple[Entry, pa.Schema]]:
    def read(filesystem: FileSystem, file: Entry) -> pa.Schema | None:
        with suppress(*[InputError] * skips_corrupt):
            return _schema_of(filesystem, file)
        return None

    with ThreadPoolExecutor(16) as pool:
        schemas = (map if listing.is_local else pool.map)(partial(read, listing.filesystem), listing.files)
        yield from ((file, schema) for file, schema in zip(listing.files, schemas) if schema is not None)


def _schema_of(filesystem: FileSystem, file: Entry) -> pa.Schema:
    tail = filesystem.read_bytes(file.path, offset=max(file.size - _TAIL_BYTES, 0))
    if tail.endswith(b"PARE"):  # Only Spark has the keys to an encrypted footer.
        return pa.schema([])
    footer_bytes = int.from_bytes(tail[-8:-4], "little") + 8
    if tail.endswith(_MAGIC) and len(tail) < footer_bytes < file.size:
        tail = filesystem.read_bytes(file.path, offset=file.size - footer_bytes)
    try:
        return pq.read_metadata(pa.BufferReader(tail)).schema.to_arrow_schema().remove_metadata()
    except (pa.ArrowException, OSError):
        raise InputError(f"cannot read {file.path} as Parquet: {TRUNCATED}.") from None


def _read_alike(source: Source, listing: Listing, stored: pa.Schema, merge: bool = False) -> DataFrame:
    plain = None if merge else _plain_schema(stored)
    if plain is None:
        set_if_unset(source.spark, "spark.sql.legacy.parquet.nanosAsLong", "true")
    rows = source.load(listing, "parquet", plain, mergeSchema=str(merge))
    schema = plain or rows.schema
    positions = []
    if source.needs_id(schema.names) or partitions_of(source.listing):
        positions = [metadata(rows, "file_path").alias(FILE), (metadata(rows, "row_index") + 1).alias(ROW)]
    if plain:
        return rows.select("*", *positions) if positions else rows
    stored_types = dict(zip(stored.names, stored.types))
    columns = {
        field.name: _restored(named(field.name), field.dataType, stored_types.get(field.name)) for field in schema
    }
    return rows.select(*(column.alias(name) for name, column in columns.items()), *positions)


def _plain_schema(stored: pa.Schema) -> T.StructType | None:
    fields = []
    for field in stored:
        is_list = pa.types.is_list(field.type)
        kind = _PLAIN_TYPES.get(field.type.value_type if is_list else field.type)
        if kind is None:
            return None
        fields.append(T.StructField(field.name, T.ArrayType(kind) if is_list else kind))
    return T.StructType(fields) if fields else None


def _restored(column: Column, read: T.DataType, stored: pa.DataType | None) -> Column:
    """Spark reads nanosecond timestamps, and columns that pandas found to be all null, as integers."""
    if stored is None or not _misread(read, stored):
        return column
    if isinstance(read, T.StructType):
        fields = [_restored(column[field.name], field.dataType, inner.type) for field, inner in zip(read, stored)]
        return F.when(column.isNotNull(), F.struct(*(field.alias(name) for field, name in zip(fields, read.names))))
    if isinstance(read, T.MapType):
        return F.transform_values(column, lambda _, value: _restored(value, read.valueType, stored.item_type))
    if isinstance(read, T.ArrayType):
        return F.transform(column, lambda element: _restored(element, read.elementType, stored.value_type))
    if pa.types.is_null(stored):
        return F.lit(None)
    microseconds = F.call_function("div", column - F.pmod(column, F.lit(1000)), F.lit(1000))
    return F.timestamp_micros(microseconds) if stored.tz else wall_clock(microseconds)


def _misread(read: T.DataType, stored: pa.DataType) -> bool:
    if isinstance(read, T.StructType) and pa.types.is_struct(stored):
        return any(_misread(field.dataType, inner.type) for field, inner in zip(read, stored))
    if isinstance(read, T.MapType) and pa.types.is_map(stored):
        return _misread(read.valueType, stored.item_type)
    if isinstance(read, T.ArrayType) and hasattr(stored, "value_type"):
        return _misread(read.elementType, stored.value_type)
    return pa.types.is_null(stored) or (pa.types.is_timestamp(stored) and isinstance(read, T.LongType))
