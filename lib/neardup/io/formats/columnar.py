"""Parquet, Arrow and ORC through pyarrow, which holds every type that they can."""

from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.parquet as pq

from neardup.io.formats.arrow_types import conformed_table, for_spark, leaves, merged, with_leaves, with_times
from neardup.io.formats.base import Chunk, Parser, Piece, ReadOptions
from neardup.io.formats.losses import Losses
from neardup.io.formats.unpacking import LZ4_MAGIC

CHUNK_BYTES = 8 << 20
ARROW_FILE_MAGIC = b"ARROW1"
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
SPARK_VERSION = b"org.apache.spark.version"


class ColumnarParser(Parser):
    """A parser whose chunks have the file's own types. `own_schema` and `compression` are the current file's."""

    own_schema: pa.Schema
    compression: str | None = None

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.found: dict[str, pa.Schema] = {}  # each schema, by the first file that has it
        self.wanted: Callable[[str], bool] | None = None  # by a column's name; None for all
        # INT96 and ORC declare no unit. These columns of theirs, in lower case, need more than microseconds.
        self.in_nanoseconds: Collection[str] = ()
        self.losses: Losses | None = None  # once they have been looked for

    def schema(self) -> pa.Schema:
        return for_spark(pa.schema(field for field in merged(self.found) if not self.wanted or self.wanted(field.name)))

    def stored_schema(self) -> pa.Schema:
        return with_times(merged(self.found), self.in_nanoseconds, "ns")

    def learn(self, found: dict[str, pa.Schema]) -> None:
        known = self.found | found
        firsts = {known[file].remove_metadata(): file for file in sorted(known, reverse=True)}
        self.found = {file: known[file] for file in sorted(firsts.values())}


class ArrowParser(ColumnarParser):
    is_stream = True

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        self.options.allow_only()
        head = file.read_at(min(file.size(), 1 << 16), 0)
        file.seek(0)
        self.is_stream = not head.startswith(ARROW_FILE_MAGIC)
        # The reader does not tell, but a compressed buffer starts with its codec's magic number.
        self.compression = "zstd" if b"\x28\xb5\x2f\xfd" in head else "lz4" if LZ4_MAGIC in head else None
        reader = pa.ipc.open_stream(file) if self.is_stream else pa.ipc.open_file(file)
        list(leaves(pa.struct(reader.schema)))  # a name that is no UTF-8 must fail here, where the file is known
        self.own_schema = reader.schema
        self.learn({piece.path: reader.schema})
        for batch in reader if self.is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            batch.validate(full=True)
            step = _rows_a_chunk(len(batch), batch.get_total_buffer_size())
            yield from (Chunk(pa.table(batch.slice(start, step))) for start in range(0, len(batch), step))


class ParquetParser(ColumnarParser):
    may_hide_nanoseconds = False  # whether a file has INT96, and is not by Spark, which writes whole microseconds

    def split_points(self, path: str, step: int) -> list[int]:
        footer = pq.read_metadata(path)
        groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        starts = accumulate((group.num_rows for group in groups), initial=0)
        pieces = (size // step for size in accumulate((group.total_byte_size for group in groups[:-1]), initial=0))
        return [next(alike)[1] for _, alike in groupby(zip(pieces, starts), itemgetter(0))][1:]

    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        reader = open_parquet(file)
        self.own_schema = schema_of(reader, self.in_nanoseconds)
        names = [name for name in self.own_schema.names if not self.wanted or self.wanted(name)]
        schema = pa.schema(map(self.own_schema.field, names), self.own_schema.metadata)
        precise = [name for name in names if name.lower() in self.in_nanoseconds]
        in_nanoseconds = open_parquet(file, "ns") if precise else reader
        groups = [reader.metadata.row_group(number) for number in range(reader.num_row_groups)]
        for number, (group, start) in enumerate(zip(groups, accumulate((g.num_rows for g in groups), initial=0))):
            self.compression = group.column(0).compression
            if group.num_rows and piece.start <= start < piece.end:
                step = _rows_a_chunk(group.num_rows, group.total_byte_size)
                times = in_nanoseconds.read_row_group(number, precise, use_threads=False)
                for batch in reader.iter_batches(step, [number], names if self.wanted else None, use_threads=False):
                    rows = pa.table(batch)
                    for name in precise:
                        rows = rows.set_column(rows.schema.get_field_index(name), name, times[name][: len(rows)])
                    times = times[len(rows) :]
                    yield Chunk(conformed_table(rows, schema, piece.path))


class OrcParser(ColumnarParser):
    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]:
        from pyarrow import orc

        reader = orc.ORCFile(file)
        self.own_schema, self.compression = reader.schema, reader.compression
        return (Chunk(pa.table(reader.read_stripe(number))) for number in range(reader.nstripes))


def _rows_a_chunk(rows: int, size: int) -> int:
    """Choose a chunk's rows. They are bounded too, since `size` may be that of a dictionary of long texts."""
    return max(1, min(rows * CHUNK_BYTES // (size + 1), 2048))


def open_parquet(file: pa.NativeFile, int96_unit: str = "us") -> pq.ParquetFile:
    """Open a file, by default with INT96 in microseconds, since nanoseconds wrap round after the year 2262."""
    return pq.ParquetFile(file, coerce_int96_timestamp_unit=int96_unit, buffer_size=1 << 20, pre_buffer=False)


def schema_of(reader: pq.ParquetFile, in_nanoseconds: Collection[str] = ()) -> pa.Schema:
    """Return a file's schema with INT96 in UTC. It is an instant, but Arrow reads it as a time without a zone."""
    stored = (column.physical_type == "INT96" for column in reader.schema)
    fields = []
    for field in reader.schema_arrow:
        instants = [next(stored) for _ in leaves(field.type)]
        unit = "ns" if field.name.lower() in in_nanoseconds else "us"
        fields.append(field.with_type(_zoned(field.type, iter(instants), unit)) if any(instants) else field)
    return pa.schema(fields, reader.schema_arrow.metadata)


def _zoned(kind: pa.DataType, instants: Iterator[bool], unit: str) -> pa.DataType:
    return with_leaves(kind, lambda leaf: pa.timestamp(unit, "UTC") if next(instants) else leaf)
