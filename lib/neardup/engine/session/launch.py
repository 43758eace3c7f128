"""Starting Spark from the `neardup` command, with its log kept off the terminal."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from neardup.engine.session.ending import keeping_signals, silence_accumulators
from neardup.engine.session.formats import format_settings
from neardup.engine.session.java import ClassArchive, require_java
from neardup.engine.session.local import local_settings, private_folder
from neardup.engine.session.log import NotStartedError, spark_log
from neardup.engine.session.s3 import committer_package, use_magic_committer
from neardup.engine.session.stand_by import daemon_standing_by
from neardup.settings.running import Connecting

# For the short-lived JVM that works out Spark's command line.
LAUNCHER_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:-UsePerfData"
# Any user can read a command line, so it gets only the settings that are needed before the JVM starts.
READ_AT_LAUNCH = re.compile(r"spark\.(master|submit\.|driver\.|jars|files$|archives|kerberos\.|yarn\.dist\.)")


@contextmanager
def launched(options: Connecting, paths: Mapping[str, str], meanwhile: Callable[[], object]) -> Iterator[SparkSession]:
    java = require_java(pyspark.__version__)
    home = Path(os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__)))
    os.environ.setdefault("SPARK_LAUNCHER_OPTS", LAUNCHER_OPTIONS)
    given = options.spark_settings | ({"spark.master": options.master} if options.master else {})
    users = _defaults_in(home) | given
    formats = format_settings(paths, users, home, pyspark.__version__)
    formats |= committer_package(users | formats, pyspark.__version__)
    is_local = given.get("spark.master", "local").startswith("local")
    archive = ClassArchive(java, home, may_create=is_local)

    with private_folder() as folder, ExitStack() as stack, spark_log(options) as log:
        settings = {"spark.app.name": "neardup", "spark.ui.showConsoleProgress": "false"}
        if is_local:
            os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
            os.environ["PYSPARK_PYTHON"] = sys.executable
            java_options = [*archive.java_options(), f'"-Djava.io.tmpdir={folder}"']
            settings |= local_settings(list(paths.values()), java_options, given.get("spark.driver.memory"))
        settings |= given | formats
        at_launch = [setting for setting in settings.items() if READ_AT_LAUNCH.match(setting[0])]

        stack.callback(archive.discard_unsaved)
        stack.enter_context(_ending_children())
        try:
            with ThreadPoolExecutor(1) as pool, keeping_signals():
                pool.submit(meanwhile)
                gateway = launch_gateway(SparkConf(False).setAll(at_launch), {"stdout": log, "stderr": log})
                # Not sooner: until now the JVM and our own imports have had work for two cores.
                daemon = stack.enter_context(daemon_standing_by(log)) if is_local else {}
                conf = SparkConf(False).setAll(list((daemon | settings).items()))
                spark = SparkSession(SparkContext(conf=conf, gateway=gateway))
                silence_accumulators(spark.sparkContext)
        except Exception as error:
            if given:
                raise NotStartedError(", ".join(given)) from error
            raise
        # A Spark with nothing outside `folder` to tidy or to finish writing can just be ended.
        has_loose_ends = not is_local or bool(users.keys() - {"spark.master"}) or "SPARK_LOCAL_DIRS" in os.environ
        try:
            use_magic_committer(spark, paths)
            yield spark
        finally:
            if has_loose_ends or archive.is_new:
                with suppress(Exception):  # the JVM may be what failed
                    spark.stop()
        if archive.is_new:
            gateway.proc.stdin.close()  # the signal to exit, at which the archive is written
            if gateway.proc.wait() == 0:
                archive.save()


@contextmanager
def _ending_children() -> Iterator[None]:
    """Kill the processes that the block started. The JVM would notice that we have gone, but only seconds later."""
    others = set(psutil.Process().children(recursive=True))
    try:
        yield
    finally:
        started = set(psutil.Process().children(recursive=True)) - others
        for child in started:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(started & set(psutil.Process().children()), timeout=5)


def _defaults_in(spark_home: Path) -> dict[str, str]:
    file = Path(os.environ.get("SPARK_CONF_DIR") or spark_home / "conf", "spark-defaults.conf")
    lines = file.read_text(errors="replace") if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*\S)", lines, re.MULTILINE))
