"""The SparkSession of a command: spark-submit's, a cluster's, or one sized for this machine."""

import os
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from neardup.daemon import prefer_installed_pyspark
from neardup.errors import InputError
from neardup.settings.running import Connecting

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def spark_for(
    options: Connecting, paths: Sequence[str], meanwhile: Callable[[], object]
) -> Iterator["SparkSession | None"]:
    """None for a command without paths. `meanwhile` is slow work, such as imports, to do while the JVM starts."""
    if not paths:
        yield None
        return
    if not find_spec("pyspark"):
        raise InputError(
            "PySpark is not installed. Run this with spark-submit, or install neardup with its [spark] extra."
        )
    if runs_installed_pyspark():
        prefer_installed_pyspark()
    from pyspark.sql import SparkSession

    if options.remote:
        if not (find_spec("grpc") and find_spec("grpc_status")):
            raise InputError("--remote needs the Spark Connect client. Install neardup with its [connect] extra.")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # for --remote local[N], which starts a server here
        with SparkSession.builder.remote(options.remote).getOrCreate() as spark:
            yield spark
    elif active := SparkSession.getActiveSession():
        yield active
    elif {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"} & os.environ.keys():
        if options.master:
            raise InputError("spark-submit has chosen the master. Give --master to spark-submit, before the script.")
        from neardup.session.submitted import submitted

        with submitted(meanwhile) as spark:
            yield spark
    else:
        from neardup.session.launch import launched

        with launched(options.master, paths, meanwhile) as spark:
            yield spark


def runs_installed_pyspark() -> bool:
    """Whether SPARK_HOME is this Python's own PySpark."""
    return Path(os.environ.get("SPARK_HOME", "")).resolve() == Path(sysconfig.get_path("purelib"), "pyspark").resolve()


def stop(spark: "SparkSession") -> None:
    """For a process that ends before its JVM, and so need not wait for PySpark's accumulator thread."""
    spark.sparkContext._accumulatorServer = None  # type: ignore[assignment]
    spark.stop()
