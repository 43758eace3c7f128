"""The workspace of a run: its stages, and the scratch files between them.

Writing Parquet and reading it back cuts the lineage on every kind of Spark, survives the loss of an executor,
fixes node numbers for good, and lets a rerun start from the last finished stage.
"""

import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession

from neardup.engine.capabilities import labelled_jobs, require_supported, running_tasks
from neardup.engine.metrics import Aggregates
from neardup.engine.settings import stage_settings, temporary_settings
from neardup.engine.sizing import Counted, Size
from neardup.errors import from_executors
from neardup.io.fs import filesystem_for
from neardup.io.parquet import SCRATCH_FORMAT, data_files, local_options, read_parquet, write_parquet
from neardup.io.progress import Progress

# Spark groups and joins a single partition without a shuffle.
FEW_BYTES = 256 << 10


@dataclass(frozen=True)
class Saved(Counted):
    metrics: dict[str, Any]


class Workspace:
    def __init__(
        self, spark: SparkSession, folder: str, progress: Progress | None = None, fingerprint: str | None = None
    ) -> None:
        """Open a scratch folder. Stages that a run with the same `fingerprint` finished there are used again."""
        require_supported(spark)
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
        self, title: str, size: Size | None = None, long_rows: bool = True, few_rows: bool = False
    ) -> Iterator[int]:
        """Run a block as a named stage: tune Spark for it, show and time it, and bring users' faults back.

        Yields the number of partitions for its `size`. The two flags are those of `stage_settings`.
        """
        started, spark = time.perf_counter(), self.spark
        partitions = size and size.partitions(spark)
        with (
            temporary_settings(spark, stage_settings(partitions, long_rows, few_rows)),
            labelled_jobs(spark, f"neardup: {title}"),
            self.progress.stage(title, partial(running_tasks, spark)),
            from_executors(),
        ):
            yield partitions or 1
        self.seconds[title] = round(self.seconds.get(title, 0) + time.perf_counter() - started, 2)

    def save(self, name: str, frame: DataFrame, options: Mapping[str, str] = {}, /, **metrics: Column | str) -> Saved:
        """Write a frame to scratch, unless an earlier run has, and return it as read back with these aggregates."""
        if name in self._finished:
            name = f"{name}-{len(self._finished)}"
        earlier = self._reusable.pop(name, None)
        if earlier and data_files(self.files, f"{self.folder}/{earlier['folder']}") == earlier["files"]:
            self._finished[name] = earlier
            self.reused.append(name)
        else:
            self._reusable.clear()  # later stages rest on this one's node numbers, which may now come out otherwise
            self._write(name, frame, options, metrics)
        done = self._finished[name]
        # By name, so that a file which goes missing later fails the run and does not read as empty.
        paths = [f"{self.folder}/{done['folder']}/{file}" for file in done["files"] or [""]]
        saved = read_parquet(self.spark, frame.schema, *paths)
        is_tiny = sum(done["files"].values()) < FEW_BYTES
        return Saved(saved.coalesce(1) if is_tiny else saved, done["rows"], done["metrics"])

    def _write(self, name: str, frame: DataFrame, options: Mapping[str, str], metrics: Aggregates) -> None:
        self.files.make_private_folder(self.folder)
        # A new name each time, since tasks of a killed run may still be writing to the old one.
        folder = f"{name}-{uuid.uuid4().hex[:8]}"
        path = f"{self.folder}/{folder}"
        written = write_parquet(frame, path, {**SCRATCH_FORMAT, **options, **local_options(path)}, metrics)
        self._finished[name] = {"folder": folder, **written._asdict()}
        if self._fingerprint:
            record = {"fingerprint": self._fingerprint, "stages": self._finished}
            self.files.write_bytes(self._record, json.dumps(record).encode())

    def delete(self) -> None:
        self.files.delete(self._record)  # first, so that no half-deleted stage is ever reused
        self.files.delete(self.folder)

    def discard(self) -> None:
        with suppress(Exception):  # the session may be gone
            self.delete()
