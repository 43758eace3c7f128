"""Writing and reading Parquet files of our own, so that no part of one can go missing unnoticed."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from neardup.engine.metrics import Aggregates, Observed
from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.fs.base import FileSystem
from neardup.paths import literal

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
# For tables that name the same rows again and again. Parquet judges a dictionary by its first page.
REPEATING = {
    "parquet.enable.dictionary": "true",
    "parquet.dictionary.page.size": str(4 << 20),
    "parquet.page.size": str(4 << 20),
    "parquet.page.row.count.limit": "500000",
}
# Hadoop would keep a checksum file beside each local file, which is slower than Parquet's own checksums. This is not
# set for the session, because S3A and Hive need the usual local file system.
LOCAL_FILES = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
# A cluster may tell Spark to pass over bad files, but a lost row of ours is a wrong answer.
STRICT_READING = {
    "ignoreCorruptFiles": "false",
    "ignoreMissingFiles": "false",
    "parquet.page.verify-checksum.enabled": "true",
}
_TASK = "_neardup_task"


class WriteResult(NamedTuple):
    rows: int
    metrics: dict[str, Any]  # an aggregate over no values is 0
    files: dict[str, int]  # the size of each


def write_parquet(
    frame: DataFrame, path: str, options: dict[str, str], aggregates: Aggregates, partition_by: Sequence[str] = ()
) -> WriteResult:
    """Write a frame, work out `aggregates` on the way, and check that the driver sees what every task wrote."""
    own = {"_rows": "count(1)", "_tasks": f"array_join(cast(collect_set({_TASK}) as array<string>), ' ')"}
    observed = Observed(frame.selectExpr("*", f"spark_partition_id() as {_TASK}"), {**own, **aggregates})
    observed.frame.drop(_TASK).write.options(**options).partitionBy(*partition_by).parquet(path)
    metrics: dict[str, Any] = {name: 0 if value is None else value for name, value in observed.metrics().items()}
    files = data_files(filesystem_for(frame.sparkSession, path), path)
    tasks_seen = {int(re.findall(r"(?:^|/)part-(\d+)", name)[-1]) for name in files}
    if lost := set(map(int, metrics.pop("_tasks").split())) - tasks_seen:
        raise InputError(
            f"what {len(lost):,} of the tasks wrote to {path} is not there for the driver. Every executor and the "
            "driver must share OUTPUT, STORE and the scratch folder: name such a folder with --scratch, or scratch=."
        )
    return WriteResult(metrics.pop("_rows"), metrics, files)


def data_files(files: FileSystem, folder: str) -> dict[str, int]:
    """List the size of each data file, by its path within the folder."""
    found: dict[str, int] = {}
    for entry in files.entries(folder):
        if entry.is_folder and "=" in entry.name:
            found |= {f"{entry.name}/{name}": size for name, size in data_files(files, entry.path).items()}
        elif re.match(r"part-\d", entry.name):
            found[entry.name] = entry.size
    return found


def read_parquet(spark: SparkSession, schema: StructType, *paths: str) -> DataFrame:
    """Read files of ours. With their schema given, that costs no Spark job."""
    return spark.read.schema(schema).options(**STRICT_READING, **local_options(paths[0])).parquet(*map(literal, paths))


def local_options(path: str) -> dict[str, str]:
    return LOCAL_FILES if path.startswith("file:") else {}
