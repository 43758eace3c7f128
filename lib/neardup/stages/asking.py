"""A round of questions: chunks of rows ask, the part that a question's hash names answers, and answers go back.

A question or an answer holds an address, whose high half is the number of the chunk that asked.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.errors import InputError
from neardup.kernels.blocks import deal
from neardup.kernels.grouping import first_equal
from neardup.kernels.marks import CHUNK_SHIFT
from neardup.kernels.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.methods.rounds import Asked
from neardup.stages.batches import Batches, batch_of, drain, map_batches, numbers, require_version
from neardup.stages.blocks import BLOCKS, blocks_of, map_parts, part_of
from neardup.stages.cogroup import Chunks, map_groups
from neardup.version import __version__

Ask = Callable[[pa.Table, int], Asked]

CHUNK_BYTES = 32 << 20
CHUNKS_A_TASK = 1 << 12
# The `part` of a chunk's memo among the blocks of questions. Its `checksum` is the chunk's number.
_MEMO = -1


def questions_of(rows: DataFrame, ask: Ask) -> DataFrame:
    """Save these before `answered` reads them: a retried task may form other chunks."""
    drivers_version = str(__version__)

    def work(batches: Batches) -> Batches:
        require_version(drivers_version)
        for chunk, table in _numbered(_chunks(batches)):
            questions, hashes, memo = ask(table, chunk)
            if len(hashes):
                yield blocks_of(questions, part_of(hashes))
            yield batch_of(part=np.array([_MEMO], np.int32), checksum=np.array([chunk]), block=_packed(memo))

    return map_batches(rows, work, BLOCKS, wide="value")


def answered(
    questions: DataFrame,
    partitions: int,
    answer: Callable[[Ragged], np.ndarray],
    words_an_answer: int,
    take_in: Callable[[pa.Table, np.ndarray], pa.Table],
    schema: StructType,
) -> DataFrame:
    """`answer` gets whole parts. `take_in` gets a chunk's memo and its answers, whose order must not matter to it."""

    def send_back(some_parts: Iterable[Ragged]) -> Batches:
        return (_by_chunk(answers) for answers in map(answer, some_parts) if len(answers))

    def receive(groups: Chunks) -> Batches:
        for memos, answers in groups:
            bounds = np.append(np.searchsorted(numbers(answers["chunk"]), numbers(memos["chunk"])), len(answers))
            for block, start, end in zip(memos["block"], bounds, bounds[1:]):
                own = from_arrow(answers["block"][start:end], np.uint64).values.reshape(-1, words_an_answer)
                yield from (
                    take_in(pa.ipc.open_stream(block.as_buffer()).read_all(), own).select(schema.names).to_batches()
                )

    answers = map_parts(questions.where(F.col("part") != _MEMO), partitions, send_back, "chunk long, block binary")
    memos = questions.where(F.col("part") == _MEMO).select(F.col("checksum").alias("chunk"), "block")
    return map_groups([memos, answers], "chunk", [], partitions, receive, schema, wide="block")


def _chunks(batches: Batches) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= CHUNK_BYTES:
            yield drain(held)
            size = 0
    if held:
        yield drain(held)


def _numbered(chunks: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    task = TaskContext.get()
    for number, table in enumerate(chunks):
        if number == CHUNKS_A_TASK:
            limit = CHUNKS_A_TASK * CHUNK_BYTES >> 30
            raise InputError(f"a partition holds more than the limit of {limit} GB. Split the input into more files.")
        yield task.partitionId() * CHUNKS_A_TASK + number, table  # type: ignore[union-attr]


def _packed(memo: pa.Table) -> pa.Array:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, memo.schema) as stream:
        stream.write_table(memo)
    return pa.array([sink.getvalue().to_pybytes()], pa.binary())


def _by_chunk(answers: np.ndarray) -> pa.RecordBatch:
    chunks = (answers[:, 0] >> CHUNK_SHIFT).view(np.int64)
    firsts = first_equal(chunks)
    is_first = firsts == np.arange(len(firsts))
    blocks = deal(from_matrix(answers), (np.cumsum(is_first) - 1)[firsts], int(is_first.sum()))
    return batch_of(chunk=chunks[is_first], block=to_arrow(blocks))
