"""The session under spark-submit. Whatever the user or the cluster has set stays as it is."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from neardup.session.local import DAEMON, LOOPBACK, TUNING


def submitted(meanwhile: Callable[[], object]) -> SparkSession:
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(meanwhile)
        SparkContext._ensure_initialized()  # connects to spark-submit's JVM, which has the user's settings
        given = SparkConf()
        defaults = {} if _logging_is_configured(given) else {"spark.log.level": "FATAL"}
        if given.get("spark.master", "local").split("[")[0] == "local":
            defaults |= TUNING | LOOPBACK | (DAEMON if _workers_have_this_package(given) else {})
        for key, value in defaults.items():
            given.setIfMissing(key, value)
        return SparkSession.builder.config(conf=given).getOrCreate()


def _workers_have_this_package(given: SparkConf) -> bool:
    """From their start, which is too early for --py-files."""
    python = shutil.which(os.environ.get("PYSPARK_PYTHON", "python3")) or ""
    is_same = os.path.dirname(python) == os.path.dirname(sys.executable) and os.path.samefile(python, sys.executable)
    # The daemon uses the installed PySpark, so that must be the one whose spark-submit this is.
    installed = Path(sysconfig.get_path("purelib"), "pyspark").resolve()
    return (
        is_same
        and not given.get("spark.submit.pyFiles")
        and Path(os.environ.get("SPARK_HOME", "")).resolve() == installed
    )


def _logging_is_configured(given: SparkConf) -> bool:
    """If not, Spark prints thousands of lines. Failures reach the driver as exceptions anyway."""
    folder = Path(os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", ""), "conf"))
    return any(folder.glob("log4j*")) or "log4j" in given.toDebugString() + os.environ.get("SPARK_SUBMIT_OPTS", "")
