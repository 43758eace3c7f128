"""The SparkSession of a command: spark-submit's, a cluster's, or one sized for this machine."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from neardup.engine.session.workers import prefer_installed_pyspark, runs_installed_pyspark
from neardup.errors import InputError
from neardup.paths import split_uri
from neardup.settings.running import Connecting

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

LOCAL_SERVER = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.ui.enabled": "false"}


@contextmanager
def spark_for(
    options: Connecting, paths: Mapping[str, str], meanwhile: Callable[[], object], needs_spark: bool = True
) -> Iterator["SparkSession | None"]:
    """Give a command its session, or None if it needs none. `meanwhile` is slow work to do while the JVM starts."""
    if not paths or (not needs_spark and _are_local(paths, options)):
        yield None
        return
    if not find_spec("pyspark"):
        raise InputError(
            "PySpark is not installed. Run this with spark-submit, or install neardup with its [spark] extra."
        )
    if runs_installed_pyspark():
        prefer_installed_pyspark()
    with _session(options, paths, meanwhile) as spark:
        yield spark


@contextmanager
def _connected(remote: str | None, settings: Mapping[str, str]) -> Iterator["SparkSession"]:
    """Open a session on a Spark Connect server: this one, or else that of $SPARK_REMOTE."""
    from pyspark.sql import SparkSession

    if not (find_spec("grpc") and find_spec("grpc_status")):
        raise InputError("--remote needs the Spark Connect client. Install neardup with its [connect] extra.")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # for --remote local[N], which starts a server here
    if remote and remote.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {**LOCAL_SERVER, **settings}
    spark = (
        (SparkSession.builder.remote(remote) if remote else SparkSession.builder)
        .config(map=dict(settings))
        .getOrCreate()
    )
    try:
        yield spark
    finally:
        with suppress(Exception):  # the server may be what failed
            spark.stop()


def _session(
    options: Connecting, paths: Mapping[str, str], meanwhile: Callable[[], object]
) -> "AbstractContextManager[SparkSession]":
    from pyspark.sql import SparkSession

    settings = options.spark_settings
    if options.remote:
        return _connected(options.remote, settings)
    if active := SparkSession.getActiveSession():
        return _borrowing(active, settings)
    if not {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"} & os.environ.keys():
        from neardup.engine.session.launch import launched

        return launched(options, paths, meanwhile)
    if options.master:
        raise InputError("spark-submit has chosen the master. Give --master to spark-submit, before the script.")
    from neardup.engine.session.submitted import submitted

    return _connected(None, settings) if "SPARK_REMOTE" in os.environ else submitted(settings, paths, meanwhile)


def drivers_file(name: str) -> str:
    """Find a file that an option names. Under spark-submit it may have come by --files."""
    if os.path.exists(name) or "PYSPARK_GATEWAY_PORT" not in os.environ:
        return name
    from neardup.engine.session.submitted import shipped

    return shipped(name)


def _are_local(paths: Mapping[str, str], options: Connecting) -> bool:
    """Whether all paths are local. Where Hadoop is set up, one without a scheme is on its default file system."""
    has_setup = {"PYSPARK_GATEWAY_PORT", "HADOOP_CONF_DIR", "YARN_CONF_DIR"} & os.environ.keys()
    local = {"file"} if has_setup or options.conf or options.master or options.remote else {"file", ""}
    return all(split_uri(path)[0] in local for path in paths.values())


@contextmanager
def _borrowing(spark: "SparkSession", settings: Mapping[str, str]) -> Iterator["SparkSession"]:
    """Apply --conf to a session that was running already, and leave that as it was."""
    from neardup.engine.settings import cleaning_up_after_readers, temporary_settings

    with cleaning_up_after_readers(spark), temporary_settings(spark, settings, overriding=True):
        for key in (key for key, value in settings.items() if spark.conf.get(key, None) != value):
            raise InputError(f"the running Spark session refuses --conf {key}. Check its value.")
        yield spark
