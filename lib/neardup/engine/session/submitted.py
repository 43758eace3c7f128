"""The session under spark-submit. Whatever the user or the cluster has set stays as it is."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from neardup.engine.session.ending import keeping_signals, silence_accumulators
from neardup.engine.session.local import LOOPBACK, TUNING, private_folder
from neardup.engine.session.s3 import use_magic_committer
from neardup.engine.session.stand_by import daemon_standing_by
from neardup.engine.session.workers import runs_installed_pyspark


@contextmanager
def submitted(
    settings: dict[str, str], paths: Mapping[str, str], meanwhile: Callable[[], object]
) -> Iterator[SparkSession]:
    with ExitStack() as stack:
        with ThreadPoolExecutor(1) as pool, keeping_signals():
            pool.submit(meanwhile)
            SparkContext._ensure_initialized()  # connects to spark-submit's JVM, which has the user's settings
            given = SparkConf().setAll(list(settings.items()))
            defaults = {} if _logging_is_configured(given) else {"spark.log.level": "FATAL"}
            if given.get("spark.master", "local").split("[")[0] == "local":
                defaults |= TUNING | LOOPBACK | {"spark.local.dir": stack.enter_context(private_folder())}
                if _workers_are_like_this_process(given):
                    defaults |= stack.enter_context(daemon_standing_by())
            for key, value in defaults.items():
                given.setIfMissing(key, value)
            spark = SparkSession.builder.config(conf=given).getOrCreate()
            silence_accumulators(spark.sparkContext)
        stack.callback(spark.stop)
        use_magic_committer(spark, paths)
        yield spark


def shipped(name: str) -> str:
    """Find the file that --files ships under this name. Only in cluster mode is it in the driver's folder already."""
    SparkContext._ensure_initialized()
    given = SparkConf()
    for uri in map(urlsplit, f"{given.get('spark.files', '')},{given.get('spark.yarn.dist.files', '')}".split(",")):
        if uri.scheme in ("", "file") and name == (uri.fragment or os.path.basename(unquote(uri.path))):
            return unquote(uri.path)
    return name


def _workers_are_like_this_process(given: SparkConf) -> bool:
    """Whether workers have this Python and this PySpark, and need no setup of their own, such as --py-files."""
    python = shutil.which(os.environ.get("PYSPARK_PYTHON", "python3")) or ""
    is_same = os.path.dirname(python) == os.path.dirname(sys.executable) and os.path.samefile(python, sys.executable)
    has_own_setup = given.get("spark.submit.pyFiles") or "spark.executorEnv." in given.toDebugString()
    return is_same and not has_own_setup and runs_installed_pyspark()


def _logging_is_configured(given: SparkConf) -> bool:
    """Whether the user has set Spark's logging up. If not, it would print thousands of lines."""
    folder = Path(os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", ""), "conf"))
    return any(folder.glob("log4j*")) or "log4j" in given.toDebugString() + os.environ.get("SPARK_SUBMIT_OPTS", "")
