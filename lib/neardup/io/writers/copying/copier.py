"""Sends each task its files and the changes to their rows. The rows themselves cross no shuffle."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.engine.settings import small_batch_settings, temporary_settings
from neardup.io.formats.arrow_types import conformed_table
from neardup.io.formats.base import Parser, Piece
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.tabular.csv import CsvParser
from neardup.io.fs import filesystem_for
from neardup.io.readers.source import Source
from neardup.io.readers.transport import Arrival, map_pieces, pieces_of, task_count
from neardup.io.workspace import Workspace
from neardup.io.writers.copying.delivery import BLOCKS, delivered, drafts_for, write_blocks
from neardup.io.writers.copying.donors import columns_filled_by_file
from neardup.io.writers.copying.edits import Changes, Edits
from neardup.io.writers.copying.files import copy_file, with_columns, write_parquet
from neardup.io.writers.copying.json_lines import append_json_lines, with_keys
from neardup.io.writers.copying.pieces import folder_values, in_pieces, pieces_by_row, stored_schema
from neardup.io.writers.copying.side_files import Counts, side_files

_SENT_BACK = pa.schema([*BLOCKS, ("piece", pa.int64()), ("seen", pa.int64()), ("kept", pa.int64())])


class _Edited(NamedTuple):
    number: int
    piece: Piece
    path: str  # local
    edits: Edits


@dataclass
class _Task(ABC):
    parser: Parser
    pieces: Sequence[Piece]
    changes: Changes
    folder: str

    def __call__(self, arrivals: Iterable[Arrival]) -> Iterator[pa.RecordBatch]:
        edits: dict[int, Edits] = {}

        def edited() -> Iterator[_Edited]:
            for number, path, lines in arrivals:
                edits[number] = Edits(lines, self.changes, self.pieces[number].start)
                yield _Edited(number, self.pieces[number], path, edits[number])

        with drafts_for(self.folder) as drafts:
            for _ in self.write(edited(), drafts):
                yield from (pa.RecordBatch.from_pylist([line], _SENT_BACK) for line in delivered(drafts, self.folder))
        counts = [{"piece": number, "seen": done.seen, "kept": done.kept} for number, done in edits.items()]
        yield pa.RecordBatch.from_pylist(counts, _SENT_BACK)

    @abstractmethod
    def write(self, pieces: Iterator[_Edited], drafts: Path) -> Iterator[None]:
        """Pauses whenever `drafts` holds only finished files."""


@dataclass
class _Same(_Task):
    filled: Mapping[str, Sequence[pa.Field]]  # by file

    def write(self, pieces: Iterator[_Edited], drafts: Path) -> Iterator[None]:
        for _, piece, path, edits in pieces:
            (target := drafts / piece.name).parent.mkdir(parents=True, exist_ok=True)
            copy_file(
                self.parser, piece, path, edits, target, self.changes.copies_column, self.filled.get(piece.name, ())
            )
            yield


@dataclass
class _JsonLines(_Task):
    from_folders: Mapping[str, pa.DataType]
    partition_by: Sequence[str]

    def write(self, pieces: Iterator[_Edited], drafts: Path) -> Iterator[None]:
        assert isinstance(self.parser, JsonParser)
        # Known as keys, they take a filled value in place of the folder's.
        self.parser.found.examples |= dict.fromkeys(self.from_folders, "")
        name = ""
        for number, piece, path, edits in pieces:
            name = name or f"part-{number:05}.jsonl"
            values = {key: value.as_py() for key, value in folder_values(piece, self.from_folders).items()}
            for _, records in self.parser.read(piece, path):
                kept = edits.of_records(with_keys(records, values), self.parser)
                append_json_lines(kept, self.partition_by, drafts, name)
        yield


@dataclass
class _Parquet(_Task):
    schema: pa.Schema  # of the rows, without the copies column
    written: pa.Schema
    from_folders: Mapping[str, pa.DataType]
    partition_by: Sequence[str]

    def write(self, pieces: Iterator[_Edited], drafts: Path) -> Iterator[None]:
        if first := next(pieces, None):
            tables = chain.from_iterable(map(self._tables, chain([first], pieces)))
            yield from write_parquet(tables, self.written, self.partition_by, drafts / f"part-{first.number:05}")

    def _tables(self, edited: _Edited) -> Iterator[pa.Table]:
        _, piece, path, edits = edited
        values = folder_values(piece, self.from_folders)
        for rows, _ in self.parser.read(piece, path):
            for name, value in values.items():
                rows = rows.append_column(name, pa.repeat(value, len(rows)))
            yield conformed_table(
                edits.of_table(conformed_table(rows, self.schema, piece.path)), self.written, piece.path
            )


@dataclass(frozen=True)
class Copier:
    """Each method writes the kept rows to a folder."""

    workspace: Workspace
    source: Source
    parser: Parser
    """From `exact_parser`."""
    lines: DataFrame
    """FILE, and what `changes` describes."""
    changes: Changes

    def as_same(self, folder: str) -> Counts:
        """A file for each of the input's."""
        parser, added = deepcopy(self.parser), self.changes.copies_column
        if isinstance(parser, CsvParser) and added:
            parser.add_column(added)
        filled = columns_filled_by_file(parser, self.lines, self.changes)
        counts = self._run(_Same(parser, pieces_of(self.source), self.changes, folder, filled))
        for name, content in side_files(self.source.listing, counts, added):
            filesystem_for(self.source.spark, folder).write_bytes(f"{folder}/{name}", content)
        return counts

    def as_json_lines(self, folder: str, partition_by: Sequence[str]) -> Counts:
        """The objects of JSON files, each on a line."""
        keys = _as_spelled(partition_by, [*self.parser.schema().names, *self._from_folders()])
        pieces = pieces_by_row(self.source, self.parser)
        counts = self._run(_JsonLines(self.parser, pieces, self.changes, folder, self._from_folders(), keys))
        if not any(kept for _, kept in counts.values()):
            filesystem_for(self.source.spark, folder).write_bytes(f"{folder}/part-00000.jsonl", b"")
        return counts

    def as_parquet(self, folder: str, partition_by: Sequence[str], written: pa.Schema | None = None) -> Counts:
        """`written` has other types for the columns of `kept_schema`."""
        schema, written = self._schema(), written or self.kept_schema()
        pieces, keys = pieces_by_row(self.source, self.parser), _as_spelled(partition_by, schema.names)
        counts = self._run(
            _Parquet(self.parser, pieces, self.changes, folder, schema, written, self._from_folders(), keys)
        )
        if not any(kept for _, kept in counts.values()):
            pq.write_table(written.empty_table(), empty := pa.BufferOutputStream())
            files = filesystem_for(self.source.spark, folder)
            files.write_bytes(f"{folder}/part-00000.parquet", empty.getvalue().to_pybytes())
        return counts

    def kept_schema(self) -> pa.Schema:
        added = self.changes.copies_column
        return with_columns(self._schema(), {added: pa.int64()} if added else {})

    def _schema(self) -> pa.Schema:
        return with_columns(stored_schema(self.parser), self._from_folders())

    def _from_folders(self) -> dict[str, pa.DataType]:
        taken = set(map(str.lower, stored_schema(self.parser).names))
        return {name: kind for name, kind in self.source.listing.partitions.values() if name.lower() not in taken}

    def _run(self, task: _Task) -> Counts:
        source, spark, pieces = self.source, self.source.spark, task.pieces
        filesystem_for(spark, task.folder).make_folder(task.folder)
        sent_back = map_pieces(source, pieces, task, from_arrow_schema(_SENT_BACK), in_pieces(self.lines, pieces))
        with temporary_settings(spark, small_batch_settings(spark), overriding=True):
            if not task.folder.startswith("file:"):
                sent_back = self.workspace.save("kept files", sent_back).frame
                blocks = sent_back.where(F.col("name").isNotNull())
                write_blocks(blocks, task_count(source, pieces), f"{task.folder}/_blocks", task.folder)
            found = sent_back.where(F.col("piece").isNotNull()).select("piece", "seen", "kept").collect()
        counts: Counts = {}
        for number, seen, kept in sorted(found):
            before = counts.get(pieces[number].name, (0, 0))
            counts[pieces[number].name] = before[0] + seen, before[1] + kept
        return counts


def _as_spelled(keys: Sequence[str], names: Sequence[str]) -> list[str]:
    return [name for key in keys for name in names if name.lower() == key.lower()]
