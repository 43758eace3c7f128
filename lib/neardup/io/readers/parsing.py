"""Running a parser over the files, and keeping its rows on the executors' disks.

Spark's CSV and JSON parsers lose data silently, even in FAILFAST mode: a quote left open swallows the rows after
it, a second object on a line is skipped, and bytes of another encoding become U+FFFD.
"""

import pickle
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.capabilities import task_slots
from neardup.engine.settings import small_batch_settings, temporary_settings
from neardup.errors import InputError
from neardup.io.formats.arrow_types import conformed_table, gathered
from neardup.io.formats.base import Parser, Piece
from neardup.io.formats.columnar import ColumnarParser
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source
from neardup.io.readers.transport import PIECE, SMALL_BYTES, Arrival, map_pieces, pieces_of, task_count, weight
from neardup.names import OURS
from neardup.paths import split_uri

_FINDINGS = f"{OURS}findings"
_HEAD_BYTES, _HEAD_CHUNKS, _BATCH_BYTES = 1 << 20, 3, 1 << 20


@dataclass
class _Findings:
    """What one task has learned, which it sends back in its last row."""

    rows: Counter[int] = field(default_factory=Counter)  # by piece
    fits_schema: bool = True
    found: Any = None
    passed_over: Counter[str] = field(default_factory=Counter)


def parse(source: Source, parser: Parser) -> DataFrame:
    """Parse the files with columns guessed from the input's start, and again if the rest has other columns or types."""
    pieces = pieces_of(source, parser)
    if not parser.found:
        _learn_from_head(source, pieces, parser)
    for _ in range(2):
        guess, parser.passed_over = parser.schema(), Counter()
        rows, findings = _parsed(source, pieces, deepcopy(parser))
        for task in findings:
            parser.learn(task.found)
            parser.passed_over += task.passed_over
        if fault := parser.fault():
            raise InputError(f"{source.listing.label} has {fault}.")
        if parser.schema() == guess and all(task.fits_schema for task in findings):
            counts = sum((task.rows for task in findings), Counter[int]())
            return _numbered_by_file(rows.where(F.col(_FINDINGS).isNull()), pieces, counts).drop(_FINDINGS, PIECE)
        with suppress(PySparkException):
            rows.unpersist()
    raise InputError(f"{source.listing.label} changed while it was read. Run on input that nothing is writing to.")


def _learn_from_head(source: Source, pieces: Sequence[Piece], parser: Parser) -> None:
    first, listing = next((piece for piece in pieces if piece.size), pieces[0]), source.listing
    with suppress(InputError):  # A task will meet any real fault.
        read = partial(listing.filesystem.read_bytes, first.path)
        head = split_uri(first.path)[2] if listing.is_local else pa.py_buffer(read(_HEAD_BYTES))
        for _ in islice(parser.read(first, head), _HEAD_CHUNKS):
            pass


def _parsed(source: Source, pieces: Sequence[Piece], parser: Parser) -> tuple[DataFrame, list[_Findings]]:
    spark, schema = source.spark, parser.schema()
    ours = {FILE: pa.string(), ROW: pa.int64(), PIECE: pa.int32()} if source.needs_positions(schema.names) else {}
    sent = pa.schema([*schema, *ours.items(), (_FINDINGS, pa.binary())])
    rows = map_pieces(source, pieces, partial(_batches, parser, sent), sent)
    weights = list(map(weight, pieces))
    if max(weights) > max(SMALL_BYTES, 1.25 * sum(weights) / task_slots(spark)):
        rows = rows.repartition(task_count(source, pieces))  # Else later stages would wait for one file's partition.
    settings = small_batch_settings(spark) | {"spark.sql.inMemoryColumnarStorage.compressed": "false"}
    with temporary_settings(spark, settings, overriding=True):
        with suppress(PySparkException):  # Where a platform refuses this, each read parses the files again.
            view = f"neardup_{uuid.uuid4().hex}"  # Spark Connect finds a cached plan again only by name.
            rows.createTempView(view)
            rows = spark.table(view).persist(StorageLevel.DISK_ONLY)
        findings = rows.where(F.col(_FINDINGS).isNotNull()).select(_FINDINGS).collect()
    return rows, [pickle.loads(found) for (found,) in findings]


def _batches(parser: Parser, sent: pa.Schema, arrivals: Iterable[Arrival]) -> Iterator[pa.RecordBatch]:
    findings, schema = _Findings(), parser.schema()

    def tables() -> Iterator[pa.Table]:
        for number, piece, path, _ in arrivals:
            for rows, _ in parser.read(piece, path):
                before, count = findings.rows[number], len(rows)
                findings.rows[number] += count
                findings.fits_schema &= parser.schema() == schema
                if findings.fits_schema and count:
                    rows = conformed_table(rows, schema, piece.path) if isinstance(parser, ColumnarParser) else rows
                    places = [piece.name, before + 1 + np.arange(count), np.full(count, number, np.int32)]
                    ours = [pa.repeat(places[0], count), *places[1:]] if FILE in sent.names else []
                    yield pa.table([*rows.columns, *ours, pa.nulls(count, pa.binary())], sent)

    for rows in gathered(tables(), _BATCH_BYTES):
        yield from rows.combine_chunks().to_batches()
    findings.found, findings.passed_over = parser.found, parser.passed_over
    yield pa.RecordBatch.from_pylist([{_FINDINGS: pickle.dumps(findings)}], sent)


def _numbered_by_file(rows: DataFrame, pieces: Sequence[Piece], counts: Counter[int]) -> DataFrame:
    """Make ROW count from the start of each file. A task counts from the start of its piece."""
    rows_before = [0] * len(pieces)
    for number, piece in enumerate(pieces):
        rows_before[number] = rows_before[number - 1] + counts[number - 1] if piece.start else 0
    if ROW not in rows.columns or not any(rows_before):
        return rows
    return rows.withColumn(ROW, F.col(ROW) + F.from_json(F.lit(str(rows_before)), "array<long>")[F.col(PIECE)])
