"""Starting Spark from the `neardup` command, with its log kept off the terminal."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from neardup.daemon import STAND_BY_ADDRESS
from neardup.errors import InputError
from neardup.session.java import ClassArchive, require_java
from neardup.session.local import DAEMON, WORKER_ENVIRONMENT, local_settings


@contextmanager
def launched(master: str | None, paths: Sequence[str], meanwhile: Callable[[], object]) -> Iterator[SparkSession]:
    """`paths` are those that the command reads."""
    java = require_java(pyspark.__version__)
    is_local = master is None or master.startswith("local")
    archive = ClassArchive(java, Path(_find_spark_home()), may_create=is_local)
    settings = {"spark.app.name": "neardup", "spark.ui.showConsoleProgress": "false"}
    if is_local:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        os.environ["PYSPARK_PYTHON"] = sys.executable
        settings |= local_settings(paths, archive.java_options())
    settings |= {"spark.master": master} if master else {}

    with (
        tempfile.NamedTemporaryFile("w", prefix="neardup-spark-", suffix=".log", delete=False) as log,
        ExitStack() as stack,
    ):
        if is_local and DAEMON:
            stack.enter_context(_daemon_standing_by(log))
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
            if b"java.lang.OutOfMemoryError" in Path(log.name).read_bytes():
                raise InputError(
                    f"Spark ran out of memory (its log is in {log.name}). Very large rows or row groups need up to "
                    "4 GB a task: run fewer at once with --master 'local[1]', or use spark-submit with more memory."
                ) from None
            print(f"neardup: Spark's log is in {log.name}", file=sys.stderr)
            raise
        os.unlink(log.name)


@contextmanager
def _daemon_standing_by(log: IO[str]) -> Iterator[None]:
    # In a folder of its own, which no other user can enter. The name of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="neardup-", dir="/tmp" if os.access("/tmp", os.W_OK) else None) as folder:
        with socket.create_server(f"{folder}/daemon", family=socket.AF_UNIX) as listener:  # type: ignore[arg-type]
            command = [sys.executable, "-m", "neardup.daemon", "--stand-by", str(listener.fileno())]
            environment = os.environ | WORKER_ENVIRONMENT | {"PYTHONHASHSEED": "0"}
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                command, env=environment, pass_fds=[listener.fileno()], start_new_session=True, **pipes
            )
        os.environ[STAND_BY_ADDRESS] = f"{folder}/daemon"
        try:
            yield
        finally:
            del os.environ[STAND_BY_ADDRESS]
            process.kill()
            process.wait()


def _shut_down(spark: SparkSession, jvm: subprocess.Popen, archive: ClassArchive, is_done: bool) -> None:
    with suppress(Exception):  # the JVM may be what failed
        spark.stop()
    if archive.is_new:
        if is_done and jvm.stdin:
            jvm.stdin.close()  # the signal to exit, at which the archive is written
        else:
            jvm.kill()
        archive.settle(is_whole=jvm.wait() == 0)
