"""Starting Spark from the `neardup` command, with its log kept off the terminal."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.session import stop
from neardup.session.formats import format_settings
from neardup.session.java import ClassArchive, require_java
from neardup.session.local import local_settings
from neardup.session.stand_by import daemon_standing_by

# For the short-lived JVM that works out Spark's command line.
LAUNCHER_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:-UsePerfData"
READ_AT_LAUNCH = (
    "spark.master",
    "spark.submit.",
    "spark.driver.",
    "spark.jars",
    "spark.files",
    "spark.archives",
    "spark.kerberos.",
    "spark.yarn.dist.",
)


@contextmanager
def launched(
    given: dict[str, str], paths: Mapping[str, str], meanwhile: Callable[[], object]
) -> Iterator[SparkSession]:
    """`given` are the user's settings, which win over ours."""
    java = require_java(pyspark.__version__)
    is_local = given.get("spark.master", "local").startswith("local")
    os.environ["SPARK_HOME"] = _find_spark_home()  # else Spark's scripts start a Python to look for it
    os.environ.setdefault("SPARK_LAUNCHER_OPTS", LAUNCHER_OPTIONS)
    home = Path(os.environ["SPARK_HOME"])
    formats = format_settings(paths, _defaults_in(home) | given, home, pyspark.__version__)
    archive = ClassArchive(java, home, may_create=is_local)
    settings = {"spark.app.name": "neardup", "spark.ui.showConsoleProgress": "false"}
    if is_local:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        os.environ["PYSPARK_PYTHON"] = sys.executable
        settings |= local_settings(list(paths.values()), archive.java_options(), given.get("spark.driver.memory"))
    settings |= given | formats
    # Any user can read a command line, so it gets only what is needed before the JVM starts.
    at_launch = [(key, value) for key, value in settings.items() if key.startswith(READ_AT_LAUNCH)]

    with (
        tempfile.NamedTemporaryFile("w", prefix="neardup-spark-", suffix=".log", delete=False) as log,
        ExitStack() as stack,
    ):
        try:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(meanwhile)
                gateway = launch_gateway(SparkConf(False).setAll(at_launch), {"stdout": log, "stderr": log})
                # Not sooner: until now the JVM and our own imports have had work for two cores.
                daemon = stack.enter_context(daemon_standing_by(log)) if is_local else {}
                conf = SparkConf(False).setAll(list((daemon | settings).items()))
                spark = SparkSession(SparkContext(conf=conf, gateway=gateway))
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
            if unresolved := re.search(
                r"(?:unresolved dependency|download failed): ([^\s:!]+)", Path(log.name).read_text(errors="replace")
            ):
                raise InputError(
                    f"Spark could not fetch {unresolved[1]} (its log is in {log.name}). Name a Maven repository that "
                    "this machine reaches with --conf spark.jars.repositories=URL, or jars with --conf spark.jars."
                ) from None
            if b"java.lang.OutOfMemoryError" in Path(log.name).read_bytes():
                raise InputError(
                    f"Spark ran out of memory (its log is in {log.name}). Very large rows or row groups need up to "
                    "4 GB a task: run fewer at once with --master 'local[1]', or use spark-submit with more memory."
                ) from None
            print(f"neardup: Spark's log is in {log.name}", file=sys.stderr)
            raise
        os.unlink(log.name)


def _defaults_in(spark_home: Path) -> dict[str, str]:
    file = Path(os.environ.get("SPARK_CONF_DIR") or spark_home / "conf", "spark-defaults.conf")
    lines = file.read_text(errors="replace") if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*\S)", lines, re.MULTILINE))


def _shut_down(spark: SparkSession, jvm: subprocess.Popen, archive: ClassArchive, is_done: bool) -> None:
    with suppress(Exception):  # the JVM may be what failed
        if archive.is_new:
            spark.stop()  # in full, since the JVM will end before this process does
        else:
            stop(spark)
    if archive.is_new:
        if is_done and jvm.stdin:
            jvm.stdin.close()  # the signal to exit, at which the archive is written
        else:
            jvm.kill()
        archive.settle(is_whole=jvm.wait() == 0)
