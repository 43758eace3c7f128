"""Starting Spark from the `neardup` command, with its log kept off the terminal."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.session.java import ClassArchive, require_java

GB = 1 << 30
LOCAL_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    # Shuffles carry hashes and never leave the machine.
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.file.buffer": "256k",
    "spark.driver.maxResultSize": "0",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.python.daemon.module": "neardup.daemon",
}
LOCAL_JAVA_OPTIONS = ["-XX:+UseParallelGC"]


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


def local_sizing(cores: int, memory: int) -> dict[str, str]:
    """A task takes up to 1 GB in its Python worker and 1 GB of heap, so memory can limit the cores in use."""
    tasks = max(1, min(cores, memory // (2 * GB)))
    heap = max(GB, min((2 + tasks) * GB, memory // 2))
    return {"spark.master": f"local[{tasks}]", "spark.driver.memory": f"{heap >> 20}m"}


@contextmanager
def launched(master: str | None, meanwhile: Callable[[], object]) -> Iterator[SparkSession]:
    java = require_java(pyspark.__version__)
    is_local = master is None or master.startswith("local")
    archive = ClassArchive(java, Path(_find_spark_home()), may_create=is_local)
    settings = {"spark.app.name": "neardup", "spark.ui.showConsoleProgress": "false"}
    if is_local:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        os.environ["PYSPARK_PYTHON"] = sys.executable
        settings |= LOCAL_SETTINGS | local_sizing(*machine_size())
        settings["spark.driver.defaultJavaOptions"] = " ".join(LOCAL_JAVA_OPTIONS + os.environ.get("XJ", "").split() + archive.java_options())
    settings |= {"spark.master": master} if master else {}

    with tempfile.NamedTemporaryFile("w", prefix="neardup-spark-", suffix=".log", delete=False) as log:
        try:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(meanwhile)
                gateway = launch_gateway(
                    SparkConf(False).setAll(list(settings.items())), {"stdout": log, "stderr": log}
                )
                spark = SparkSession(SparkContext(gateway=gateway))
            is_done = False
            try:
                yield spark
                is_done = True
            finally:
                _shut_down(spark, gateway.proc, archive, is_done)
        except InputError:
            os.unlink(log.name)
            raise
        except Exception:
            print(f"neardup: Spark's log is in {log.name}", file=sys.stderr)
            raise
        os.unlink(log.name)


def _shut_down(spark: SparkSession, jvm: subprocess.Popen, archive: ClassArchive, is_done: bool) -> None:
    with suppress(Exception):  # the JVM may be what failed
        spark.stop()
    if archive.is_new:
        if is_done and jvm.stdin:
            jvm.stdin.close()  # the signal to exit, at which the archive is written
        else:
            jvm.kill()
        archive.settle(is_whole=jvm.wait() == 0)
