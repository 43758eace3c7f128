"""One round of requests and responses between tasks, which moves hashes and no text.

Each chunk of rows makes requests, and keeps a table of its state. The task that holds a request's shard responds, and
the responses go back to that state. Both hold an address, whose high half is the number of the chunk.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.chunks import chunked
from neardup.engine.batches import Batches, batch_of, drain, map_batches, numbers
from neardup.engine.blocks import BLOCKS, blocks_of, map_shards, shard_of
from neardup.engine.shuffle import Chunks, map_groups
from neardup.engine.sizing import Size
from neardup.engine.tasks import task_number
from neardup.errors import InputError
from neardup.io.workspace import Saved
from neardup.kernels.core.blocks import gather_by_shard
from neardup.kernels.core.grouping import first_equal
from neardup.kernels.core.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.kernels.passages.minimizers import CHUNK_SHIFT
from neardup.passages.rounds import Requests

MakeRequests = Callable[[pa.Table, int], Requests]

CHUNK_BYTES = 32 << 20
CHUNKS_A_TASK = 1 << 12
# The `shard` of a chunk's state among the blocks of requests. Its `checksum` is the chunk's number.
_STATE = -1


def requests_of(rows: DataFrame, make: MakeRequests) -> DataFrame:
    """Make `BLOCKS` of requests and states. Save them before `with_responses`: a retried task may form other chunks."""

    def work(batches: Batches) -> Batches:
        for chunk, table in _numbered(map(drain, chunked(batches, lambda batch: batch.nbytes, CHUNK_BYTES))):
            requests, hashes, state = make(table, chunk)
            if len(hashes):
                yield blocks_of(requests, shard_of(hashes))
            yield batch_of(shard=np.array([_STATE], np.int32), checksum=np.array([chunk]), block=_packed(state))

    return map_batches(rows, work, BLOCKS, wide="value")


def with_responses(
    requests: Saved,
    respond: Callable[[Ragged], np.ndarray],
    response_words: int,
    receive: Callable[[pa.Table, np.ndarray], pa.Table],
    schema: StructType,
) -> DataFrame:
    """Call `respond` on whole shards, and `receive` on each chunk's state and its responses, in any order."""

    def send_back(some_shards: Iterable[Ragged]) -> Batches:
        return (_by_chunk(responses) for responses in map(respond, some_shards) if len(responses))

    def deliver(groups: Chunks) -> Batches:
        for states, responses in groups:
            starts = np.searchsorted(numbers(responses["chunk"]), numbers(states["chunk"]))
            for block, start, end in zip(states["block"], starts, [*starts[1:], len(responses)]):
                own = from_arrow(responses["block"][start:end], np.uint64).values.reshape(-1, response_words)
                state = pa.ipc.open_stream(block.as_buffer()).read_all()
                yield from receive(state, own).select(schema.names).to_batches()

    blocks, is_state = requests.frame, F.col("shard") == _STATE
    partitions = Size(bytes=requests.metrics["bytes"]).partitions(blocks.sparkSession)
    responses = map_shards(blocks.where(~is_state), partitions, send_back, "chunk long, block binary")
    states = blocks.where(is_state).select(F.col("checksum").alias("chunk"), "block")
    return map_groups([states, responses], "chunk", [], partitions, deliver, schema, wide="block")


def _numbered(chunks: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    for number, table in enumerate(chunks):
        if number == CHUNKS_A_TASK:
            limit = CHUNKS_A_TASK * CHUNK_BYTES >> 30
            raise InputError(f"a partition holds more than the limit of {limit} GB. Split the input into more files.")
        yield task_number() * CHUNKS_A_TASK + number, table


def _packed(state: pa.Table) -> pa.Array:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, state.schema) as stream:
        stream.write_table(state)
    return pa.array([sink.getvalue().to_pybytes()], pa.binary())


def _by_chunk(responses: np.ndarray) -> pa.RecordBatch:
    chunks = (responses[:, 0] >> CHUNK_SHIFT).view(np.int64)
    firsts = first_equal(chunks)
    is_first = firsts == np.arange(len(firsts))
    blocks = gather_by_shard(from_matrix(responses), (np.cumsum(is_first) - 1)[firsts], int(is_first.sum()))
    return batch_of(chunk=chunks[is_first], block=to_arrow(blocks))
