"""Reading the pieces of an input once more, with every column and digit, and sending lines about their rows along."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.formats.base import Parser, Piece
from neardup.io.formats.columnar import ColumnarParser
from neardup.io.formats.json.parser import JsonParser
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source
from neardup.io.readers.transport import PIECE, pieces_of
from neardup.names import HIVE_NULL


def exact_parser(parser: Parser) -> Parser:
    """A copy of an input's parser that leaves nothing out for Spark's sake."""
    parser = deepcopy(parser)
    if isinstance(parser, ColumnarParser):
        parser.wanted = None
    elif isinstance(parser, JsonParser):
        parser.keeps_digits = True
    return parser


def stored_schema(parser: Parser) -> pa.Schema:
    return parser.stored_schema() if isinstance(parser, ColumnarParser) else parser.schema()


def folder_values(piece: Piece, columns: Mapping[str, pa.DataType]) -> dict[str, pa.Scalar]:
    """The values that folders named key=value give to a file's rows."""
    pairs = (folder.partition("=") for folder in reversed(piece.name.split("/")[:-1]))
    values = {unquote(key): unquote(value) for key, _, value in pairs if value not in ("", HIVE_NULL)}
    return {name: pa.scalar(values.get(name), pa.string()).cast(kind) for name, kind in columns.items()}


def pieces_by_row(source: Source, parser: Parser) -> list[Piece]:
    """Only Parquet is cut, since a piece of text does not know the number of its first row."""
    return pieces_of(source, parser if isinstance(parser, ColumnarParser) else None)


def in_pieces(lines: DataFrame, pieces: Sequence[Piece]) -> DataFrame:
    """Replace each line's FILE by the PIECE that holds its ROW."""
    # As one JSON text, since a list would cost calls to the JVM for each file.
    listed = F.lit(json.dumps([{"n": n, "name": p.name, "start": p.start, "end": p.end} for n, p in enumerate(pieces)]))
    ranges = lines.sparkSession.range(1).select(
        F.inline(F.from_json(listed, "array<struct<n:long,name:string,start:long,end:long>>"))
    )
    is_within = (F.col(FILE) == F.col("name")) & (F.col(ROW) > F.col("start")) & (F.col(ROW) <= F.col("end"))
    lines = lines.join(F.broadcast(ranges), is_within, "inner").withColumnRenamed("n", PIECE)
    return lines.drop(FILE, "name", "start", "end")
