"""File systems, and the choice of one for a path."""

import os
from typing import TYPE_CHECKING

from neardup.engine.capabilities import has_jvm
from neardup.io.fs.base import FileSystem
from neardup.paths import split_uri

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def filesystem_for(spark: "SparkSession | None", path: str) -> FileSystem:
    """Choose Hadoop's file system, which has the cluster's credentials, or Arrow's where there is no JVM to ask.

    Local paths always take Arrow's: Hadoop forks a process for each local file that it creates.
    """
    from neardup.io.fs.arrow import ArrowFileSystem, MountedDbfs

    scheme, authority, _ = split_uri(path)
    if scheme != "file" and spark and has_jvm(spark):
        from neardup.io.fs.hadoop import HadoopFileSystem

        if not (hadoop := HadoopFileSystem(spark, path)).qualify(path).startswith("file:"):
            return hadoop
    if scheme == "dbfs" or (path.startswith(MountedDbfs.VOLUMES) and "DATABRICKS_RUNTIME_VERSION" in os.environ):
        return MountedDbfs()
    return ArrowFileSystem(scheme or "file", authority)
