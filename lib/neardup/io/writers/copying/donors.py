"""Fetching the values that fill blanks from the donors' own files, since Spark's types would alter some."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.settings import small_batch_settings, temporary_settings
from neardup.io.formats.base import Parser
from neardup.io.formats.columnar import ColumnarParser
from neardup.io.formats.json.records import literals_in, on_one_line
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source
from neardup.io.readers.transport import Arrival, map_pieces, pieces_by_row
from neardup.io.workspace import Workspace
from neardup.io.writers.copying.edits import Cursor, EditLayout, packed

_FETCHED = pa.schema({"to_file": pa.string(), "to_row": pa.int64(), "number": pa.int32(), "value": pa.binary()})


def with_donated_values(
    workspace: Workspace, source: Source, parser: Parser, edits: DataFrame, layout: EditLayout
) -> DataFrame:
    """Replace each donor's FILE and ROW, which the edits hold for `layout.packed`, by the value at that place."""
    numbers = [number for number, path in enumerate(layout.paths) if path in layout.packed]
    edits = workspace.save("kept changes", edits).frame
    places = F.array(*(F.struct(F.lit(n).alias("number"), F.col(f"v{n}").alias("donor")) for n in numbers))
    wanted = edits.select(F.col(FILE).alias("to_file"), F.col(ROW).alias("to_row"), F.inline(places))
    wanted = wanted.where("donor is not null").select("to_file", "to_row", "number", "donor.*")
    files = {name for (name,) in wanted.select(FILE).distinct().collect()}
    if not (pieces := [piece for piece in pieces_by_row(source, parser) if piece.name in files]):
        return edits.withColumns({f"v{number}": F.lit(None).cast("binary") for number in numbers})
    values = map_pieces(source, pieces, partial(_fetched, parser, layout), _FETCHED, wanted)
    with temporary_settings(source.spark, small_batch_settings(source.spark), overriding=True):
        values = workspace.save("donated", values).frame
    by_keeper = values.groupBy(F.col("to_file").alias(FILE), F.col("to_row").alias(ROW))
    donated = by_keeper.agg(F.map_from_entries(F.collect_list(F.struct("number", "value"))).alias("donated"))
    filled = {f"v{number}": F.try_element_at("donated", F.lit(number)) for number in numbers}
    return edits.join(donated, [FILE, ROW], "left").withColumns(filled).drop("donated")


def _fetched(parser: Parser, layout: EditLayout, arrivals: Iterable[Arrival]) -> Iterator[pa.RecordBatch]:
    for arrival in arrivals:
        cursor = Cursor(arrival)
        for rows, records in parser.read(arrival.piece, arrival.path):
            if not (found := cursor.advance(len(rows))):
                continue
            wanted, places = found
            columns, values = dict(zip(map(str.lower, rows.column_names), rows.columns)), []
            for place, column in zip(places.tolist(), wanted["number"].to_pylist()):
                (name,), kind = layout.paths[column], layout.packed[layout.paths[column]]
                if kind is None:
                    values.append(on_one_line(literals_in(str(records[place]))[name]).encode())
                else:
                    values.append(packed(columns[name.lower()][place : place + 1].combine_chunks(), kind))
            addresses = (wanted[field.name].cast(field.type) for field in list(_FETCHED)[:-1])
            yield pa.record_batch([*addresses, pa.array(values, pa.binary())], _FETCHED)


def columns_filled_by_file(parser: Parser, edits: DataFrame, layout: EditLayout) -> Mapping[str, Sequence[pa.Field]]:
    """List each file's filled columns, in the type that holds any file's values. Empty if files are alike."""
    if not (layout.packed and isinstance(parser, ColumnarParser) and len(parser.found) > 1):
        return {}
    stored = {field.name.lower(): field for field in parser.stored_schema()}
    fields = {f"v{n}": stored[path[0].lower()] for n, path in enumerate(layout.paths) if path in layout.packed}
    counted = edits.groupBy(FILE).agg(*map(F.count, fields)).collect()
    return {file: [field for field, count in zip(fields.values(), counts) if count] for file, *counts in counted}
