"""What every Python task of ours does around its work."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from neardup.engine.half_duplex import In, half_duplex
from neardup.errors import InputError, on_executor
from neardup.version import __version__


def as_task(
    work: Callable[[Iterator[In]], Iterable[pa.RecordBatch]],
) -> Callable[[Iterator[In]], Iterator[pa.RecordBatch]]:
    """Wrap the body of a UDF: check the executor's version, read before writing, and pass users' faults back."""
    drivers_version = str(__version__)

    def run(batches: Iterator[In]) -> Iterator[pa.RecordBatch]:
        with on_executor(), reusing_memory():
            _require_version(drivers_version)
            yield from half_duplex(work, batches)
        _freeze_libraries()

    return run


def task_number() -> int:
    """The number of the partition that the calling task works on. A retried task has the same one."""
    return TaskContext.get().partitionId()  # type: ignore[union-attr]


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed memory for the next batch. Faulting it in anew each time makes signing a quarter slower."""
    # glibc returns freed memory to the system until it has seen a larger piece freed (M_MMAP_THRESHOLD in mallopt(3)).
    np.empty(31 << 20, np.uint8)
    pool = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(pool)


def _require_version(drivers_version: str) -> None:
    if drivers_version != __version__:
        raise InputError(
            f"the driver has neardup {drivers_version} and an executor has {__version__}. Install the same on both."
        )


@cache
def _freeze_libraries() -> None:
    """Exempt the loaded libraries from the garbage collection that follows each task, which saves 70 ms a task."""
    gc.collect()
    gc.freeze()
