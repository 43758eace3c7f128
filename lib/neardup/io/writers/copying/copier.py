"""Copying the kept rows. Each task gets its files and the edits to their rows; the rows themselves cross no shuffle."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import chain, tee
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches
from neardup.engine.settings import small_batch_settings, temporary_settings
from neardup.io.formats.arrow_types import conformed_table
from neardup.io.formats.base import Parser, Piece
from neardup.io.formats.columnar import ColumnarParser
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.tabular.csv import CsvParser
from neardup.io.fs import filesystem_for
from neardup.io.readers.source import Source
from neardup.io.readers.transport import Arrival, map_pieces, pieces_by_row, pieces_of, task_count
from neardup.io.workspace import Workspace
from neardup.io.writers.copying.delivery import FRAGMENTS, delivered, drafts_for, write_fragments
from neardup.io.writers.copying.donors import columns_filled_by_file
from neardup.io.writers.copying.edits import EditLayout, Editor
from neardup.io.writers.copying.files import copy_file, with_columns, write_parquet
from neardup.io.writers.copying.json_lines import append_json_lines, with_keys
from neardup.io.writers.copying.side_files import Counts, side_files
from neardup.names import HIVE_NULL

_SENT_BACK = pa.schema([*FRAGMENTS, ("piece", pa.int64()), ("seen", pa.int64()), ("kept", pa.int64())])
# Writes a task's pieces to a folder of drafts, and yields whenever that holds only finished files.
# It is pickled for the executors, so it must not refer to the `Copier`.
_Writer = Callable[[Iterator[Editor], Path], Iterator[None]]


def exact_parser(parser: Parser) -> Parser:
    """Copy an input's parser, so that it reads the columns and digits that were left out for Spark's sake."""
    parser = deepcopy(parser)
    if isinstance(parser, ColumnarParser):
        parser.wanted = None
    elif isinstance(parser, JsonParser):
        parser.keeps_digits = True
    return parser


@dataclass(frozen=True)
class Copier:
    """A writer of an input's kept rows to a folder, with a method for each format."""

    workspace: Workspace
    source: Source
    parser: Parser  # from `exact_parser`
    edits: DataFrame  # FILE, and what `layout` describes
    layout: EditLayout

    def as_same(self, folder: str) -> Counts:
        """Write a file for each of the input's, in its own format, and bring the side files along."""
        parser, added = deepcopy(self.parser), self.layout.copies_column
        if isinstance(parser, CsvParser):
            parser.added_column = added
        filled = columns_filled_by_file(parser, self.edits, self.layout)

        def write(editors: Iterator[Editor], drafts: Path) -> Iterator[None]:
            for editor in editors:
                copy_file(parser, editor, drafts / editor.piece.name, filled.get(editor.piece.name, ()))
                yield

        counts = self._run(write, pieces_of(self.source), folder)
        for name, content in side_files(self.source.listing, counts, added):
            filesystem_for(self.source.spark, folder).write_bytes(f"{folder}/{name}", content)
        return counts

    def as_json_lines(self, folder: str, partition_by: Sequence[str]) -> Counts:
        """Write the objects of JSON files, each on a line."""
        parser, from_folders = self.parser, self._from_folders()
        keys = _as_spelled(partition_by, [*parser.schema().names, *from_folders])

        def write(editors: Iterator[Editor], drafts: Path) -> Iterator[None]:
            assert isinstance(parser, JsonParser)
            # As known keys, these take a filled value in place of the folder's.
            parser.found.examples |= dict.fromkeys(from_folders, "")
            name = ""
            for editor in editors:
                name = name or f"part-{editor.number:05}.jsonl"
                values = {key: value.as_py() for key, value in _folder_values(editor.piece, from_folders).items()}
                for _, records in parser.read(editor.piece, editor.path):
                    append_json_lines(editor.edit_records(with_keys(records, values), parser), keys, drafts, name)
            yield

        counts = self._run(write, pieces_by_row(self.source, parser), folder)
        if not any(kept for _, kept in counts.values()):
            filesystem_for(self.source.spark, folder).write_bytes(f"{folder}/part-00000.jsonl", b"")
        return counts

    def as_parquet(self, folder: str, partition_by: Sequence[str], written: pa.Schema) -> Counts:
        """Write Parquet with the columns of `kept_schema`, in the types of `written`."""
        parser, from_folders, schema = self.parser, self._from_folders(), self._schema()
        keys = _as_spelled(partition_by, schema.names)

        def tables_of(editor: Editor) -> Iterator[pa.Table]:
            values, file = _folder_values(editor.piece, from_folders), editor.piece.path
            for rows, _ in parser.read(editor.piece, editor.path):
                for name, value in values.items():
                    rows = rows.append_column(name, pa.repeat(value, len(rows)))
                yield conformed_table(editor.edit_table(conformed_table(rows, schema, file)), written, file)

        def write(editors: Iterator[Editor], drafts: Path) -> Iterator[None]:
            if first := next(editors, None):
                tables = chain.from_iterable(map(tables_of, chain([first], editors)))
                yield from write_parquet(tables, written, keys, drafts / f"part-{first.number:05}")

        counts = self._run(write, pieces_by_row(self.source, parser), folder)
        if not any(kept for _, kept in counts.values()):
            pq.write_table(written.empty_table(), empty := pa.BufferOutputStream())
            files = filesystem_for(self.source.spark, folder)
            files.write_bytes(f"{folder}/part-00000.parquet", empty.getvalue().to_pybytes())
        return counts

    def kept_schema(self) -> pa.Schema:
        return with_columns(self._schema(), self.layout.added_columns)

    def _schema(self) -> pa.Schema:
        return with_columns(self.parser.stored_schema(), self._from_folders())

    def _from_folders(self) -> dict[str, pa.DataType]:
        taken = set(map(str.lower, self.parser.stored_schema().names))
        return {name: kind for name, kind in self.source.listing.partitions.values() if name.lower() not in taken}

    def _run(self, write: _Writer, pieces: Sequence[Piece], folder: str) -> Counts:
        source, spark = self.source, self.source.spark
        filesystem_for(spark, folder).make_folder(folder)
        sent_back = map_pieces(source, pieces, partial(_task, write, self.layout, folder), _SENT_BACK, self.edits)
        with temporary_settings(spark, small_batch_settings(spark), overriding=True):
            if not folder.startswith("file:"):
                sent_back = self.workspace.save("kept files", sent_back).frame
                write_fragments(sent_back.where(F.col("name").isNotNull()), task_count(source, pieces), folder)
            found = sent_back.where(F.col("piece").isNotNull()).select("piece", "seen", "kept").collect()
        counts: Counts = {}
        for number, seen, kept in sorted(found):
            before = counts.get(pieces[number].name, (0, 0))
            counts[pieces[number].name] = before[0] + seen, before[1] + kept
        return counts


def _task(write: _Writer, layout: EditLayout, folder: str, arrivals: Iterable[Arrival]) -> Batches:
    """Write a task's pieces, deliver each file once it is finished, and send back the counts of each piece."""
    editors, finished = tee(Editor(arrival, layout) for arrival in arrivals)
    with drafts_for(folder) as drafts:
        for _ in write(editors, drafts):
            yield from (pa.RecordBatch.from_pylist([row], _SENT_BACK) for row in delivered(drafts, folder))
    counts = [{"piece": editor.number, "seen": editor.seen, "kept": editor.kept} for editor in finished]
    yield pa.RecordBatch.from_pylist(counts, _SENT_BACK)


def _folder_values(piece: Piece, columns: Mapping[str, pa.DataType]) -> dict[str, pa.Scalar]:
    """Read the values that folders named key=value give to a file's rows."""
    pairs = (folder.partition("=") for folder in reversed(piece.name.split("/")[:-1]))
    values = {unquote(key): unquote(value) for key, _, value in pairs if value not in ("", HIVE_NULL)}
    return {name: pa.scalar(values.get(name), pa.string()).cast(kind) for name, kind in columns.items()}


def _as_spelled(keys: Sequence[str], names: Sequence[str]) -> list[str]:
    return [name for key in keys for name in names if name.lower() == key.lower()]
