"""Scratch files between stages.

Writing Parquet and reading it back cuts the lineage on every kind of Spark, survives the loss of an executor,
fixes row numbers for good, and lets a rerun start from the last finished stage.
"""

import json
import math
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.errors import InputError, from_executors
from neardup.io.filesystem import FileSystem, filesystem_for, literal
from neardup.io.progress import Progress
from neardup.io.tuning import borrowed_settings, context_of, task_slots

PARTITION_BYTES = 96 << 20
# Below this, a shuffle costs more than a second task saves.
SMALL_BYTES = 16 << 20
# Spark groups and joins a single partition without a shuffle.
FEW_BYTES = 256 << 10
# Hashes do not compress, and dictionaries of them only cost time. Small row groups bound a task's memory.
# Nothing filters these files, so statistics would go unread.
SCRATCH_FORMAT = {
    "parquet.column.statistics.enabled": "false",
    "parquet.size.statistics.enabled": "false",
    "compression": "none",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "parquet.page.size.row.check.min": "2",
    "parquet.enable.dictionary": "false",
    "parquet.block.size": str(32 << 20),
}
# For lines that name the same rows again and again. Parquet judges a dictionary by its first page.
REPEATING = {
    "parquet.enable.dictionary": "true",
    "parquet.dictionary.page.size": str(4 << 20),
    "parquet.page.size": str(4 << 20),
    "parquet.page.row.count.limit": "500000",
}
# Hadoop would keep a checksum file beside each local file, which is slower than Parquet's own checksums. This is not
# set for the session, because S3A and Hive need the usual local file system.
LOCAL_FILES = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
# A cluster may tell Spark to pass over bad files, but a lost line of ours is a wrong answer.
STRICT_READING = {
    "ignoreCorruptFiles": "false",
    "ignoreMissingFiles": "false",
    "parquet.page.verify-checksum.enabled": "true",
}

_TASK = "_neardup_task"

# Writes a DataFrame under a name, and returns it as read back, with its number of rows.
Checkpoint = Callable[[str, DataFrame], tuple[DataFrame, int]]


class Saved(NamedTuple):
    frame: DataFrame
    figures: dict[str, Any]  # what was asked for, and `lines`


def write_parquet(
    frame: DataFrame,
    path: str,
    options: dict[str, str],
    figures: Mapping[str, Column | str],
    partition_by: Sequence[str] = (),
) -> dict[str, Any]:
    """Returns the aggregates in `figures` and `lines`, worked out on the way, and the size of each of the `files`."""
    observation = Observation()  # Spark Connect 4.0 returns no array from it
    wanted = [
        F.expr("count(1) as lines"),
        F.expr(f"array_join(cast(collect_set({_TASK}) as array<string>), ' ') as tasks"),
    ]
    wanted += (
        F.expr(f"{figure} as {name}") if isinstance(figure, str) else figure.alias(name)
        for name, figure in figures.items()
    )
    rows = frame.selectExpr("*", f"spark_partition_id() as {_TASK}")
    rows.observe(observation, *wanted).drop(_TASK).write.options(**options).partitionBy(*partition_by).parquet(path)
    # A busy server of Spark Connect 4.0 or 4.1 sends no observation at all.
    found = dict(observation.get) or rows.agg(*wanted).collect()[0].asDict()
    files = data_files(filesystem_for(frame.sparkSession, path), path)
    tasks_seen = {int(re.findall(r"(?:^|/)part-(\d+)", name)[-1]) for name in files}
    if lost := set(map(int, found.pop("tasks").split())) - tasks_seen:
        raise InputError(
            f"what {len(lost):,} of the tasks wrote to {path} is not there for the driver. Every executor and the "
            "driver must share OUTPUT, STORE and the scratch folder: name such a folder with --scratch, or scratch=."
        )
    return found | {"files": files}


def data_files(files: FileSystem, folder: str) -> dict[str, int]:
    """By their paths within the folder."""
    found: dict[str, int] = {}
    for entry in files.entries(folder):
        if entry.is_folder and "=" in entry.name:
            found |= {f"{entry.name}/{name}": size for name, size in data_files(files, entry.path).items()}
        elif re.match(r"part-\d", entry.name):
            found[entry.name] = entry.size
    return found


class Workspace:
    def __init__(
        self, spark: SparkSession, folder: str, progress: Progress | None = None, fingerprint: str | None = None
    ) -> None:
        """Stages that an earlier run with the same `fingerprint` finished in `folder` are used again."""
        if not context_of(spark) and spark.version.startswith("3."):
            raise InputError("Spark Connect 3.5 cannot report counts while it writes. Use Spark 4, or spark-submit.")
        self.spark = spark
        self.files = filesystem_for(spark, folder)
        self.folder = self.files.qualify(folder)
        self.progress = progress or Progress()
        self.seconds: dict[str, float] = {}
        self.reused: list[str] = []
        self._fingerprint = fingerprint
        self._record = f"{self.folder}/finished.json"
        self._finished: dict[str, dict[str, Any]] = {}
        self._reusable: dict[str, dict[str, Any]] = {}
        if self.files.exists(self._record):
            record = json.loads(self.files.read_bytes(self._record))
            if fingerprint and record["fingerprint"] == fingerprint:
                self._reusable = record["stages"]
            else:
                self.delete()

    @contextmanager
    def stage(
        self, title: str, partitions: int | None = None, long_rows: bool = True, few_rows: bool = False
    ) -> Iterator[None]:
        """Name the work in the Spark UI, show and time it, and bring users' faults back from executors."""
        started = time.perf_counter()
        with ExitStack() as stack:
            stack.enter_context(borrowed_settings(self.spark, partitions, long_rows, few_rows))
            if context := context_of(self.spark):
                before = context.getLocalProperty("spark.job.description")
                stack.callback(context.setLocalProperty, "spark.job.description", before)  # type: ignore[arg-type]
                context.setJobDescription(f"neardup: {title}")
            stack.enter_context(self.progress.stage(title, context))
            stack.enter_context(from_executors())
            yield
        self.seconds[title] = round(self.seconds.get(title, 0) + time.perf_counter() - started, 2)

    def save(self, name: str, frame: DataFrame, encoding: Mapping[str, str] = {}, /, **figures: Column | str) -> Saved:
        earlier = self._reusable.pop(name, None)
        if earlier and data_files(self.files, f"{self.folder}/{earlier['folder']}") == earlier["figures"]["files"]:
            self._finished[name] = earlier
            self.reused.append(name)
        else:
            self._reusable.clear()  # later stages rest on this one's row numbers, which may now come out otherwise
            self.files.make_private_folder(self.folder)
            # A new name each time, since tasks of a killed run may still be writing to the old one.
            folder = f"{name}-{uuid.uuid4().hex[:8]}"
            path = f"{self.folder}/{folder}"
            counts = write_parquet(frame, path, {**SCRATCH_FORMAT, **encoding, **local_options(path)}, figures)
            self._finished[name] = {"folder": folder, "figures": counts}
            if self._fingerprint:
                record = {"fingerprint": self._fingerprint, "stages": self._finished}
                self.files.write_bytes(self._record, json.dumps(record).encode())
        folder, counts = self._finished[name]["folder"], self._finished[name]["figures"]
        # By name, so that a file which goes missing later fails the run and does not read as empty.
        paths = [f"{self.folder}/{folder}/{file}" for file in counts["files"]] or [f"{self.folder}/{folder}"]
        saved = read_parquet(self.spark, frame.schema, *paths)
        return Saved(saved.coalesce(1) if sum(counts["files"].values()) < FEW_BYTES else saved, counts)

    def checkpoint(self, name: str, frame: DataFrame) -> tuple[DataFrame, int]:
        """The frame as saved, and its number of lines."""
        saved = self.save(name, frame)
        return saved.frame, saved.figures["lines"]

    def partitions(self, size_bytes: float) -> int:
        """Enough to keep every core busy and every partition in a worker's memory."""
        if size_bytes < SMALL_BYTES:
            return 1
        slots = task_slots(self.spark)
        return slots * math.ceil(size_bytes / PARTITION_BYTES / slots)

    def delete(self) -> None:
        self.files.delete(self._record)  # first, so that no half-deleted stage is ever reused
        self.files.delete(self.folder)

    def discard(self) -> None:
        with suppress(Exception):  # the session may be gone
            self.delete()


def read_parquet(spark: SparkSession, schema: StructType, *paths: str) -> DataFrame:
    """Read files of ours. With their schema given, that costs no Spark job."""
    return spark.read.schema(schema).options(**STRICT_READING, **local_options(paths[0])).parquet(*map(literal, paths))


def local_options(path: str) -> dict[str, str]:
    return LOCAL_FILES if path.startswith("file:") else {}
