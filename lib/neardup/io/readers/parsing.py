"""Runs a strict parser over whole files, once, and keeps its records on the executors' disks.

Spark's CSV and JSON parsers lose data without a word, even in FAILFAST mode: a quote left open swallows the rows after
it, a second object on a line is skipped, and bytes of another encoding become U+FFFD. So Spark only fetches and
unpacks the bytes, and Python's own csv and json modules parse them.
"""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, Protocol
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError, on_executor
from neardup.io.filesystem import Entry, split_uri
from neardup.io.readers.errors import cause_of, explaining_read_errors
from neardup.io.readers.listing import COMPRESSED, Listing
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source
from neardup.io.tuning import task_slots

RECORD = "record"
_BATCH_ROWS, _BATCH_BYTES = 4096, 8 << 20
_TASK_BYTES, _SMALL_INPUT_BYTES = 128 << 20, 4 << 20
_USUAL_COMPRESSION = 4


class Parser(Protocol):
    """Each task works with its own copy."""

    record_type: pa.DataType

    def records(self, file: str, chunks: Iterable[bytes]) -> Iterator[Any]: ...

    def findings(self) -> Any:
        """What the driver must know of the files that this copy has parsed, as a small JSON value."""


def lines_of(source: Source) -> DataFrame:
    lines = source.load(source.listing, "text", lineSep="\n", wholetext="false")
    whole = F.when(F.col("_metadata.file_block_start") > 0, F.raise_error("a file was split between tasks"))
    chunk = whole.otherwise(F.concat(F.col("value").cast("binary"), F.unhex(F.lit("0A"))))
    return lines.select(F.col("_metadata.file_path").alias(FILE), chunk.alias("chunk"))


def parse(source: Source, chunks: DataFrame, parser: Parser) -> tuple[DataFrame, list[Any]]:
    """From FILE and its chunks of bytes, in order, to FILE, ROW and RECORD, and each task's findings."""

    def parse_files(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with on_executor():
            yield from _batches(parser, _numbered_records(parser, batches))

    record_type = "array<string>" if pa.types.is_list(parser.record_type) else "string"
    parsed = chunks.mapInArrow(parse_files, f"{FILE} string, {ROW} bigint, {RECORD} {record_type}, findings string")
    slots = task_slots(source.spark)
    if partitions := _partitions_to_spread_over(source.listing, slots):
        parsed = parsed.repartition(partitions)
    # Spark plans the scan once, as it fills the cache, so these need not outlast that.
    with source.overriding(_whole_file_settings(source, slots)), _naming_bad_archive(source):
        view = f"neardup_{uuid.uuid4().hex}"  # Spark Connect finds a cached plan again only by name.
        parsed.createTempView(view)
        parsed = source.spark.table(view).persist(StorageLevel.DISK_ONLY)
        findings = parsed.where(F.col("findings").isNotNull()).select("findings").collect()
    records = parsed.where(F.col("findings").isNull()).drop("findings")
    return records, [json.loads(found) for (found,) in findings]


@contextmanager
def _naming_bad_archive(source: Source) -> Iterator[None]:
    """Spark 3.5 does not say which file it failed to unpack, so find it by halving."""

    def fails(files: list[Entry]) -> bool:
        try:
            source.load(source.listing.only(files), "text").count()
        except Exception as error:
            return cause_of(error) is not None
        return False

    try:
        with explaining_read_errors():
            yield
    except InputError:
        raise
    except Exception as error:
        cause = cause_of(error)
        suspects = [file for file in source.listing.files if cause and COMPRESSED.search(file.name)]
        while half := len(suspects) // 2:
            suspects = suspects[:half] if fails(suspects[:half]) else suspects[half:]
        if suspects and fails(suspects):
            raise InputError(f"cannot read {suspects[0].path}: {cause}.") from None
        raise


def _whole_file_settings(source: Source, slots: int) -> dict[str, int]:
    """A split holds the largest file, so that one task meets all of a file's lines, in order."""
    sizes = [file.size for file in source.listing.files]
    open_cost = 32 << 10
    fair_share = min((sum(sizes) + open_cost * len(sizes)) // slots, _TASK_BYTES)
    return {
        "spark.sql.files.maxPartitionBytes": max(*sizes, fair_share, _SMALL_INPUT_BYTES),
        "spark.sql.files.minPartitionNum": 1,
        "spark.sql.files.openCostInBytes": open_cost,
        # Spark 3.5 bounds a batch by rows alone, and the cache does in every version.
        "spark.sql.execution.arrow.maxRecordsPerBatch": 512 if source.spark.version.startswith("3.") else 10_000,
        "spark.sql.inMemoryColumnarStorage.batchSize": 256,
    }


def _partitions_to_spread_over(listing: Listing, slots: int) -> int | None:
    """None unless one file is so large a part of the input that later stages would wait for its partition."""
    sizes = [file.size * (_USUAL_COMPRESSION if COMPRESSED.search(file.name) else 1) for file in listing.files]
    if max(sizes) <= max(_SMALL_INPUT_BYTES, 1.25 * sum(sizes) / slots):
        return None
    return slots * (1 + sum(sizes) // (slots * _TASK_BYTES))


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, bytes]]:
    """Each run of one file's values in a batch, joined."""
    for batch in batches:
        files, values = pc.run_end_encode(batch.column(0)), batch.column(1).cast(pa.large_binary())
        _, offsets, data = values.buffers()
        bounds = np.frombuffer(offsets, np.int64)[values.offset :][[0, *files.run_ends.to_pylist()]]
        for file, start, end in zip(files.values.to_pylist(), bounds, bounds[1:]):
            yield file, data[start:end].to_pybytes() if end > start else b""


def _numbered_records(parser: Parser, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, int, Any]]:
    for file, chunks in groupby(_chunks(batches), itemgetter(0)):
        scheme, authority, path = split_uri(unquote(file))
        for row, record in enumerate(parser.records(f"{scheme}://{authority}{path}", map(itemgetter(1), chunks)), 1):
            yield file, row, record


def _batches(parser: Parser, records: Iterator[tuple[str, int, Any]]) -> Iterator[pa.RecordBatch]:
    types = pa.string(), pa.int64(), parser.record_type, pa.string()
    names = [FILE, ROW, RECORD, "findings"]
    size = 1
    while taken := list(islice(records, size)):
        columns = [*zip(*taken), [None] * len(taken)]
        table = pa.table([pa.array(column, kind) for column, kind in zip(columns, types)], names)
        yield from table.to_batches()
        size = max(1, min(4 * size, _BATCH_ROWS, size * _BATCH_BYTES // table.nbytes))
    last = None, None, None, json.dumps(parser.findings())
    yield pa.record_batch([pa.array([value], kind) for value, kind in zip(last, types)], names)
