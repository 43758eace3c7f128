"""Settings for Spark on one machine. Much of a short run is the JVM warming up, and most of these shorten that."""

import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil

GB = 1 << 30
# Every core has a task of its own, and memory that is freed is wanted again for the next batch.
WORKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}
TUNING = {
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # Our plans gain nothing from these.
    "spark.sql.lightweightPlanChangeValidation": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    # Shuffles carry hashes, and never leave the machine.
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.file.buffer": "256k",
    "spark.buffer.pageSize": "2m",
    **{f"spark.executorEnv.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
}
LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}

JAVA_OPTIONS = """-XX:+IgnoreUnrecognizedVMOptions -XX:+UseParallelGC -XX:MetaspaceSize=256m
    -XX:ReservedCodeCacheSize=256m -XX:+UseTransparentHugePages -Darrow.enable_unsafe_memory_access=true"""
# The optimising compiler costs more than it saves on a small input. On a large one it is kept for the hottest loops.
FOR_SMALL_INPUT = "-XX:TieredStopAtLevel=1"
FOR_LARGE_INPUT = """-XX:Tier4InvocationThreshold=60000 -XX:Tier4MinInvocationThreshold=10000
    -XX:Tier4CompileThreshold=100000 -XX:Tier4BackEdgeThreshold=200000 -XX:FreqInlineSize=80 -XX:InlineSmallCode=600
    -XX:MaxInlineLevel=6 -XX:LoopOptsCount=5"""
SMALL_INPUT_ROWS, SMALL_INPUT_BYTES, SMALL_INPUT_FILES = 1_000_000, GB, 5000
HEAD_BYTES = 1 << 16
# Spark holds a dozen copies of a row on its way to Python, so a row near the size limit needs 4 GB a task.
LARGE_ROW_BYTES, HUGE_ROW_BYTES = 64 << 20, 150 << 20


class Survey(NamedTuple):
    is_small: bool
    most_row_bytes: float


def private_folder() -> "tempfile.TemporaryDirectory[str]":
    """Make a folder for Spark's temporary files, which hold rows, and which it would let every user read."""
    return tempfile.TemporaryDirectory(prefix="neardup-spark-", ignore_cleanup_errors=True)


def machine_size() -> tuple[int, int]:
    """The cores and bytes of memory that this process may use, within any container limits."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, max(1, round(quota / period)))
    return cores, memory


def local_sizing(cores: int, memory: int, huge_rows: bool = False) -> tuple[int, int]:
    """Choose the tasks at a time and the megabytes of heap. A task takes up to 1 GB in Python and 1 GB of heap."""
    tasks = max(1, min(cores, memory // (2 * GB)))
    return tasks, max(GB, min((2 + tasks * (4 if huge_rows else 1)) * GB, memory // 2)) >> 20


def local_settings(paths: Sequence[str], more_java_options: Sequence[str], given_heap: str | None) -> dict[str, str]:
    is_small, most_row_bytes = survey(paths)
    tasks, heap = local_sizing(*machine_size(), huge_rows=most_row_bytes > HUGE_ROW_BYTES)
    compiler = FOR_SMALL_INPUT if is_small else FOR_LARGE_INPUT
    # A wide young space lets a batch die young, where its memory is used again. Large rows need the old space more.
    young_size = heap // 5 if most_row_bytes > LARGE_ROW_BYTES else heap * 2 // 5
    young = f"-Xms{heap}m -Xmn{young_size}m -XX:SurvivorRatio=2 -XX:-UseAdaptiveSizePolicy -XX:MaxTenuringThreshold=3"
    java_options = [*f"{JAVA_OPTIONS} {compiler} {'' if given_heap else young}".split(), *more_java_options]
    return {
        **TUNING,
        **LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.databricks.delta.snapshotPartitions": str(tasks),
        "spark.master": f"local[{tasks}]",
        "spark.driver.memory": f"{heap}m",
        "spark.driver.defaultJavaOptions": " ".join(java_options),
    }


def survey(paths: Sequence[str]) -> Survey:
    """Guess the input's size before Spark starts, from each path's largest file. What is not local may be anything."""
    unknown = Survey(is_small=False, most_row_bytes=math.inf)
    if not paths or not os.path.exists(paths[0]):
        return unknown
    rows = size = block = 0.0
    try:
        for path in paths:
            files = {file: file.stat().st_size for file in islice(_files_in(Path(path)), SMALL_INPUT_FILES)}
            if files:
                row_bytes, largest_block = _layout(max(files, key=files.__getitem__))
                total = sum(files.values()) + SMALL_INPUT_BYTES * (len(files) == SMALL_INPUT_FILES)
                rows, size, block = rows + total / row_bytes, size + total, max(block, largest_block)
    except (OSError, ValueError):
        return unknown
    return Survey(rows < SMALL_INPUT_ROWS and size < SMALL_INPUT_BYTES, block)


def _layout(file: Path) -> tuple[float, int]:
    """Estimate the bytes that a row takes in a file, and the most that one row could hold once read."""
    size = file.stat().st_size
    if file.suffix != ".parquet":
        # Spark handles each line of a CSV file as a row. Compressed bytes come out at a fair guess, 256 a row.
        with file.open("rb") as content:
            return HEAD_BYTES / (content.read(HEAD_BYTES).count(b"\n") + 1), size
    import pyarrow.parquet as pq

    footer = pq.read_metadata(file)
    groups = (footer.row_group(number).total_byte_size for number in range(footer.num_row_groups))
    return size / max(1, footer.num_rows), max(groups, default=0)


def _files_in(path: Path) -> Iterator[Path]:
    return (file for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file())
