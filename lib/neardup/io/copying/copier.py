"""Sends each task its files and the changes to their rows. The rows themselves cross no shuffle."""

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.io.copying.delivery import BLOCKS, delivered, drafts_for, write_blocks
from neardup.io.copying.edits import Changes, Edits
from neardup.io.copying.files import copy_file, with_columns, write_parquet
from neardup.io.copying.side_files import Counts, side_files
from neardup.io.filesystem import filesystem_for
from neardup.io.formats.arrow_types import conformed_table, merged
from neardup.io.formats.base import Parser, Piece
from neardup.io.formats.columnar import ColumnarParser
from neardup.io.formats.csv import CsvParser
from neardup.io.readers.listing import HIVE_NULL
from neardup.io.readers.parsing import batch_limits
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source, overriding
from neardup.io.readers.transport import PIECE, Arrival, map_pieces, pieces_of, task_count
from neardup.io.workspace import Workspace

_SENT_BACK = pa.schema([*BLOCKS, ("piece", pa.int64()), ("seen", pa.int64()), ("kept", pa.int64())])


@dataclass
class _Task:
    parser: Parser
    pieces: Sequence[Piece]
    changes: Changes
    folder: str
    schema: pa.Schema | None = None  # of Parquet to write, without the copies column; None for files like the input's
    from_folders: Sequence[str] = ()
    partition_by: Sequence[str] = ()

    def __call__(self, arrivals: Iterable[Arrival]) -> Iterator[pa.RecordBatch]:
        edits: dict[int, Edits] = {}
        with drafts_for(self.folder) as drafts:
            for _ in (self._copy if self.schema is None else self._convert)(iter(arrivals), edits, drafts):
                yield from (pa.RecordBatch.from_pylist([line], _SENT_BACK) for line in delivered(drafts, self.folder))
        counts = [{"piece": number, "seen": done.seen, "kept": done.kept} for number, done in edits.items()]
        yield pa.RecordBatch.from_pylist(counts, _SENT_BACK)

    def _copy(self, arrivals: Iterator[Arrival], edits: dict[int, Edits], drafts: Path) -> Iterator[None]:
        """Pauses whenever `drafts` holds only finished files."""
        for number, path, lines in arrivals:
            piece, edits[number] = self.pieces[number], Edits(lines, self.changes, 0)
            (drafts / piece.name).parent.mkdir(parents=True, exist_ok=True)
            copy_file(self.parser, piece, path, edits[number], drafts / piece.name, self.changes.copies_column)
            yield

    def _convert(self, arrivals: Iterator[Arrival], edits: dict[int, Edits], drafts: Path) -> Iterator[None]:
        def tables(arrivals: Iterable[Arrival]) -> Iterator[pa.Table]:
            for number, path, lines in arrivals:
                piece = self.pieces[number]
                edits[number] = Edits(lines, self.changes, piece.start)
                for rows, _ in self.parser.read(piece, path):
                    rows = conformed_table(self._with_folder_values(rows, piece), self.schema, piece.path)
                    yield edits[number].of_table(rows)

        if first := next(arrivals, None):
            stem = drafts / f"part-{first[0]:05}"
            yield from write_parquet(tables(chain([first], arrivals)), self.kept_schema(), self.partition_by, stem)

    def kept_schema(self) -> pa.Schema:
        added = self.changes.copies_column
        return with_columns(self.schema, {added: pa.int64()} if added else {})

    def _with_folder_values(self, rows: pa.Table, piece: Piece) -> pa.Table:
        pairs = (folder.partition("=") for folder in reversed(piece.name.split("/")[:-1]))
        values = {unquote(key): unquote(value) for key, _, value in pairs if value not in ("", HIVE_NULL)}
        for name in self.from_folders:
            rows = rows.append_column(name, pa.repeat(pa.scalar(values.get(name), pa.string()), len(rows)))
        return rows


def copy_same(
    workspace: Workspace, source: Source, parser: Parser, lines: DataFrame, changes: Changes, folder: str
) -> Counts:
    """A file for each of the input's. `lines` have FILE, and what `changes` describes."""
    counts = _run(workspace, source, _Task(_whole(parser, changes), pieces_of(source), changes, folder), lines)
    for name, content in side_files(source.listing, counts, changes.copies_column):
        filesystem_for(source.spark, folder).write_bytes(f"{folder}/{name}", content)
    return counts


def copy_as_parquet(
    workspace: Workspace,
    source: Source,
    parser: Parser,
    lines: DataFrame,
    changes: Changes,
    folder: str,
    partition_by: Sequence[str],
) -> Counts:
    stored = merged(parser.found)
    taken = set(map(str.lower, stored.names))
    from_folders = {name: kind for name, kind in source.listing.partitions.values() if name.lower() not in taken}
    schema = with_columns(stored, from_folders)
    keys = [name for key in partition_by for name in schema.names if name.lower() == key.lower()]
    task = _Task(_whole(parser, changes), pieces_of(source, parser), changes, folder, schema, list(from_folders), keys)
    counts = _run(workspace, source, task, lines)
    if not any(kept for _, kept in counts.values()):
        pq.write_table(task.kept_schema().empty_table(), empty := pa.BufferOutputStream())
        filesystem_for(source.spark, folder).write_bytes(f"{folder}/part-00000.parquet", empty.getvalue().to_pybytes())
    return counts


def _whole(parser: Parser, changes: Changes) -> Parser:
    parser = deepcopy(parser)
    if isinstance(parser, ColumnarParser):
        parser.wanted = None
    elif isinstance(parser, CsvParser) and changes.copies_column:
        parser.add_column(changes.copies_column)
    return parser


def _run(workspace: Workspace, source: Source, task: _Task, lines: DataFrame) -> Counts:
    spark, pieces = source.spark, task.pieces
    filesystem_for(spark, task.folder).make_folder(task.folder)
    # As one JSON text, since a list would cost calls to the JVM for each file.
    listed = F.lit(json.dumps([{"n": n, "name": p.name, "start": p.start, "end": p.end} for n, p in enumerate(pieces)]))
    ranges = spark.range(1).select(
        F.inline(F.from_json(listed, "array<struct<n:long,name:string,start:long,end:long>>"))
    )
    is_within = (F.col(FILE) == F.col("name")) & (F.col(ROW) > F.col("start")) & (F.col(ROW) <= F.col("end"))
    lines = lines.join(F.broadcast(ranges), is_within, "inner").withColumnRenamed("n", PIECE)
    sent_back = map_pieces(
        source, pieces, task, from_arrow_schema(_SENT_BACK), lines.drop(FILE, "name", "start", "end")
    )
    with overriding(spark, batch_limits(spark)):
        if not task.folder.startswith("file:"):
            sent_back = workspace.save("kept files", sent_back).frame
            blocks = sent_back.where(F.col("name").isNotNull())
            write_blocks(blocks, task_count(source, pieces), f"{task.folder}/_blocks", task.folder)
        found = sent_back.where(F.col("piece").isNotNull()).select("piece", "seen", "kept").collect()
    counts: Counts = {}
    for number, seen, kept in sorted(found):
        before = counts.get(pieces[number].name, (0, 0))
        counts[pieces[number].name] = before[0] + seen, before[1] + kept
    return counts
