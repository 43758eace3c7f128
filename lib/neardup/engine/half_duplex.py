"""A Python worker must not write to the JVM while input is still on its way.

The two share one TCP connection. If the worker blocks on a write while its receive buffer is full, recent Linux may
drop a packet for it and then, as beyond the window, each later one, including those that say that the JVM has room
again. The worker waits to write, so it never reads, and the task hangs with the processor idle.
"""

import os
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import pyarrow as pa

In = TypeVar("In")
MEMORY_BYTES = 128 << 20


def half_duplex(
    work: Callable[[Iterator[In]], Iterable[pa.RecordBatch]], batches: Iterator[In]
) -> Iterator[pa.RecordBatch]:
    """Run `work`, and hold back what it yields before its input ends, on the executor's disk if that is large.

    So `work` must not write to an array that it has yielded.
    """
    is_read = False

    def reading() -> Iterator[In]:
        nonlocal is_read
        yield from batches
        is_read = True

    incoming = reading()
    results = iter(work(incoming))
    held: deque[pa.RecordBatch] = deque()
    after_input, size, spilled = [], 0, 0
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    with tempfile.SpooledTemporaryFile(1, dir=folder) as spool:  # no file until something is spilled
        for result in results:
            if is_read:
                after_input.append(result)
                break
            if (size := size + _bytes_kept_alive(result)) <= MEMORY_BYTES:
                held.append(result)
            else:
                pickle.dump(result, spool, protocol=5)
                spilled += 1
        for _ in incoming:  # what `work` had no use for
            pass
        while held:
            yield held.popleft()
        spool.seek(0)
        yield from (pickle.load(spool) for _ in range(spilled))
    yield from after_input
    yield from results


def _bytes_kept_alive(batch: pa.RecordBatch) -> int:
    """Measure the memory that a batch holds. A column that was passed through keeps its whole input batch."""
    sizes = {}
    for buffer in (buffer for column in batch.columns for buffer in column.buffers() if buffer is not None):
        while buffer.parent is not None:
            buffer = buffer.parent
        sizes[buffer.address] = buffer.size
    return sum(sizes.values())
