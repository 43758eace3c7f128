"""The SparkSession of a command: spark-submit's, a cluster's, or one sized for this machine."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from neardup.errors import InputError
from neardup.settings import Connecting

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def spark_for(
    options: Connecting, meanwhile: Callable[[], object], wanted: bool = True
) -> Iterator["SparkSession | None"]:
    """`meanwhile` is slow work, such as imports, to do while the JVM starts."""
    if not wanted:
        yield None
        return
    if not find_spec("pyspark"):
        raise InputError(
            "PySpark is not installed. Run this with spark-submit, or install neardup with its [spark] extra."
        )
    from pyspark.sql import SparkSession

    if options.remote:
        if not (find_spec("grpc") and find_spec("grpc_status")):
            raise InputError("--remote needs the Spark Connect client. Install neardup with its [connect] extra.")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # for --remote local[N], which starts a server here
        with _stopping(SparkSession.builder.remote(options.remote).getOrCreate()) as spark:
            yield spark
    elif active := SparkSession.getActiveSession():
        yield active
    elif {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"} & os.environ.keys():
        if options.master:
            raise InputError("spark-submit has chosen the master. Give --master to spark-submit, before the script.")
        with _stopping(SparkSession.builder.getOrCreate()) as spark:
            _quieten_default_logging(spark)
            yield spark
    else:
        from neardup.session.launch import launched

        with launched(options.master, meanwhile) as spark:
            yield spark


@contextmanager
def _stopping(spark: "SparkSession") -> Iterator["SparkSession"]:
    try:
        yield spark
    finally:
        spark.stop()


def _quieten_default_logging(spark: "SparkSession") -> None:
    """Where nobody has configured logging, Spark prints thousands of lines. Failures reach us as exceptions anyway."""
    if "SPARK_REMOTE" not in os.environ and not spark.sparkContext.getConf().contains("spark.log.level"):
        logging = spark._jvm.org.apache.logging.log4j.LogManager.getContext(False)  # type: ignore[union-attr]
        if str(logging.getConfigLocation().toString() if logging.getConfigLocation() else "").endswith(
            "-defaults.properties"
        ):
            spark.sparkContext.setLogLevel("FATAL")
