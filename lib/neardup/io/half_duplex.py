"""A Python worker must not write to the JVM while input is still on its way.

The two share one TCP connection. If the worker blocks on a write while its receive buffer is full, recent Linux may
drop a packet for it and then, as beyond the window, each later one, including those that say that the JVM has room
again. The worker waits to write, so it never reads, and the task hangs with the processor idle.
"""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")
MEMORY_BYTES = 32 << 20


def half_duplex(work: Callable[[Iterator[In]], Iterable[Out]], batches: Iterator[In]) -> Iterator[Out]:
    """`work(batches)`, with what it yields before the end of its input held back, on the executor's disk if large."""
    is_read = False

    def reading() -> Iterator[In]:
        nonlocal is_read
        yield from batches
        is_read = True

    incoming = reading()
    results, held = iter(work(incoming)), 0
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    with tempfile.SpooledTemporaryFile(MEMORY_BYTES, dir=folder) as spool:
        first_after_input = []
        for result in results:
            if is_read:
                first_after_input.append(result)
                break
            pickle.dump(result, spool, protocol=5)
            held += 1
        for _ in incoming:  # what `work` had no use for
            pass
        spool.seek(0)
        yield from (pickle.load(spool) for _ in range(held))
    yield from first_after_input
    yield from results
