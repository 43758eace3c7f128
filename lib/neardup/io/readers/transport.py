"""Bringing files to Python on the executors.

A local file is opened where it lies. Any other comes through Spark, which has the cluster's file systems and
credentials, and is put together again in the executor's temporary folder.
"""

import codecs
import json
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from neardup.engine.batches import Batches, map_batches
from neardup.engine.capabilities import task_slots
from neardup.errors import InputError
from neardup.io.formats.base import Parser, Piece
from neardup.io.formats.columnar import ColumnarParser
from neardup.io.readers.listing import hidden_from_spark
from neardup.io.readers.positions import FILE, ROW
from neardup.io.readers.source import Source
from neardup.names import OURS
from neardup.paths import split_uri
from neardup.sql.columns import union_by_name

PIECE = f"{OURS}piece"
TASK_BYTES, SMALL_BYTES = 128 << 20, 4 << 20
MAX_DRIVER_BYTES = 64 << 20
_OPEN_COST, _USUAL_COMPRESSION = 32 << 10, 4
_FRAGMENTS = f"{PIECE} long, place struct<split: long, order: long>, fragment binary"
_PASSTHROUGH = "org.apache.hadoop.io.compress.PassthroughCodec"
# Spark's own build of Hadoop has this option under the second name, by an accident of shading.
_SUFFIX_OPTIONS = ("io.compress.passthrough.extension", "org.apache.hadoop.shaded.io.compress.passthrough.extension")


class Arrival(NamedTuple):
    """A piece, as its task receives it."""

    number: int
    piece: Piece
    path: str  # of a local file, which lasts until the next piece arrives
    rows: Batches  # that were sent with it


def weight(piece: Piece) -> int:
    """Estimate the cost of reading a piece, as about the bytes that it unpacks to."""
    return piece.size * (_USUAL_COMPRESSION if piece.codec else 1) + _OPEN_COST


def task_count(source: Source, pieces: Sequence[Piece]) -> int:
    total, slots = sum(map(weight, pieces)), task_slots(source.spark)
    return min(slots * math.ceil(total / TASK_BYTES / slots), math.ceil(total / SMALL_BYTES))


def pieces_of(source: Source, splitter: Parser | None = None) -> list[Piece]:
    """List the input's pieces in file order. With a `splitter`, large local files are shared between tasks."""
    files = source.listing.pieces()
    step, pieces = sum(map(weight, files)) // task_count(source, files) + 1, []
    for file in files:
        cuts = []
        if splitter and source.listing.is_local and not file.codec and file.size > step:
            with suppress(OSError, ValueError):  # The task that reads the file words its fault.
                cuts = splitter.split_points(split_uri(file.path)[2], step)
        size = file.size // (len(cuts) + 1)
        pieces += [file._replace(start=start, end=end, size=size) for start, end in pairwise([0, *cuts, file.end])]
    return pieces


def pieces_by_row(source: Source, parser: Parser) -> list[Piece]:
    """List pieces that know the number of their first row. A piece of text does not, so only Parquet is split."""
    return pieces_of(source, parser if isinstance(parser, ColumnarParser) else None)


def map_pieces(
    source: Source,
    pieces: Sequence[Piece],
    work: Callable[[Iterator[Arrival]], Iterable[pa.RecordBatch]],
    schema: pa.Schema,
    rows: DataFrame | None = None,
) -> DataFrame:
    """Share the pieces among tasks, and run `work` once in each. `rows` go to the piece with their FILE and ROW."""
    spark, tasks = source.spark, task_count(source, pieces)
    fetched = {} if source.listing.is_local else dict(enumerate(pieces))
    if rows is None and not fetched:
        weights = np.array(list(map(weight, pieces)))
        task_of = np.unique((weights.cumsum() - weights / 2) * tasks // weights.sum(), return_inverse=True)[1]
        tasks = int(task_of[-1]) + 1
        sent, arrivals = spark.range(tasks, numPartitions=tasks), partial(_in_place, pieces, task_of)
    else:
        from_driver = _read_by_driver(source, fetched)
        numbers = spark.range(len(pieces), numPartitions=1).selectExpr(f"id as {PIECE}", f"bigint(null) as {ROW}")
        frames = [numbers, *_fragments(source, {n: piece for n, piece in fetched.items() if n not in from_driver})]
        sent = union_by_name(frames if rows is None else [*frames, _with_piece(rows, pieces)])
        # Pieces fall to tasks by hash, so it takes more tasks to keep the cores evenly busy.
        sent = sent.repartition(1 if tasks == 1 else max(tasks, min(2 * len(pieces), 4 * task_slots(spark))), PIECE)
        sent = sent.sortWithinPartitions(PIECE, ROW, *{"place"} & set(sent.columns))
        arrivals = partial(_arrivals, pieces, set(fetched), from_driver)
    return map_batches(sent, lambda incoming: work(arrivals(incoming)), from_arrow_schema(schema, True))


def _with_piece(rows: DataFrame, pieces: Sequence[Piece]) -> DataFrame:
    """Replace each row's FILE by the PIECE that holds its ROW."""
    # As one JSON text, since a list would cost calls to the JVM for each file.
    listed = F.lit(json.dumps([{"n": n, "name": p.name, "start": p.start, "end": p.end} for n, p in enumerate(pieces)]))
    parsed = F.from_json(listed, "array<struct<n:long,name:string,start:long,end:long>>")
    ranges = rows.sparkSession.range(1).select(F.inline(parsed))
    is_within = (F.col(FILE) == F.col("name")) & (F.col(ROW) > F.col("start")) & (F.col(ROW) <= F.col("end"))
    rows = rows.join(F.broadcast(ranges), is_within, "inner").withColumnRenamed("n", PIECE)
    return rows.drop(FILE, "name", "start", "end")


def _in_place(pieces: Sequence[Piece], task_of: np.ndarray, batches: Batches) -> Iterator[Arrival]:
    tasks = [task for batch in batches for task in batch.column(0).to_pylist()]
    for number in np.flatnonzero(np.isin(task_of, tasks)).tolist():
        yield Arrival(number, pieces[number], split_uri(pieces[number].path)[2], iter(()))


def _read_by_driver(source: Source, pieces: dict[int, Piece]) -> dict[int, bytes]:
    """Read on the driver the files that Spark cannot name, such as _index.md or one with a colon."""
    names = {number: piece.name.rpartition("/")[2] for number, piece in pieces.items()}
    odd = {number: pieces[number] for number, name in names.items() if hidden_from_spark(name) or ":" in name}
    if sum(piece.size for piece in odd.values()) > MAX_DRIVER_BYTES:
        example = min(odd.values()).path
        raise InputError(f"Spark cannot read files with names like {example}. Rename them without _ or a colon.")
    return {number: source.listing.filesystem.read_bytes(piece.path) for number, piece in odd.items()}


def _fragments(source: Source, pieces: dict[int, Piece]) -> Iterator[DataFrame]:
    """Read the files' bytes, still compressed, through Spark's text source, which alone streams any size."""
    numbers = {split_uri(piece.path)[2]: number for number, piece in pieces.items()}

    def joined(batches: Batches) -> Batches:
        for order, batch in enumerate(batches):
            for run in _runs(batch, batch.column(0), batch.column(1)):
                number = numbers.get(split_uri(unquote(run.column(0)[0].as_py()))[2], -1)
                place = [{"split": run.column(1)[0].as_py(), "order": order}]
                lines = pa.ListArray.from_arrays([0, len(run)], run.column(2).cast(pa.binary()))
                yield pa.record_batch({PIECE: [number], "place": place, "fragment": pc.binary_join(lines, b"\n")})

    for extension, alike in groupby(sorted(pieces.values(), key=_codec_extension), _codec_extension):
        packed = {"io.compression.codecs": _PASSTHROUGH, **dict.fromkeys(_SUFFIX_OPTIONS, extension)}
        lines = source.load([piece.path for piece in alike], "text", None, lineSep="\n", wholetext="false", **packed)
        lines = lines.select("_metadata.file_path", "_metadata.file_block_start", F.col("value").cast("binary"))
        yield map_batches(lines, joined, _FRAGMENTS).where(F.col(PIECE) >= 0)


def _codec_extension(piece: Piece) -> str:
    """Return the extension by which Hadoop would choose a codec."""
    return os.path.splitext(piece.name)[1] if piece.codec else ".none"


def _arrivals(
    pieces: Sequence[Piece], fetched: set[int], from_driver: dict[int, bytes], batches: Batches
) -> Iterator[Arrival]:
    """Yield each piece with its rows, in order of ROW. A fetched file is first rebuilt in a temporary folder."""
    runs = (run for batch in batches for run in _runs(batch, batch[PIECE], batch[ROW].is_valid()))
    for number, its_runs in groupby(runs, lambda run: run[PIECE][0].as_py()):
        piece = pieces[number]
        with tempfile.TemporaryDirectory(prefix="neardup-") as folder:
            copy = Path(folder, "file")
            rows: Batches = iter(())
            with copy.open("wb") as file:
                file.write(from_driver.get(number, b""))
                for batch in its_runs:
                    if not batch[ROW].null_count:
                        rows = chain([batch], its_runs)  # noqa: B031
                        break
                    for fragment in batch["fragment"].drop_null() if "fragment" in batch.schema.names else ():
                        file.writelines([fragment.as_buffer(), b"\n"])
            path = _restored(copy, piece) if number in fetched else split_uri(piece.path)[2]
            yield Arrival(number, piece, path, rows)


def _runs(batch: pa.RecordBatch, *keys: pa.Array) -> Batches:
    """Split a batch wherever a key changes."""
    ends = {end for key in keys for end in pc.run_end_encode(key).run_ends.to_pylist()}
    return (batch[start:end] for start, end in pairwise([0, *sorted(ends)]))


def _restored(copy: Path, piece: Piece) -> str:
    """Undo the text source's changes to a byte-order mark and the last line break, which the file's size tells."""
    missing = piece.size - copy.stat().st_size
    if missing not in (-1, 0, 2, 3):
        return f"{copy}-is-gone"
    if missing > 0:
        with copy.rename(f"{copy}-unmarked").open("rb") as rest, copy.open("wb") as file:
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(rest, file)
    if missing in (-1, 2):
        os.truncate(copy, piece.size)
    return str(copy)
