"""Spark Connect, against a server of this PySpark's version."""

import socket
import sys
import time

import pyspark
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

import neardup
from neardup.engine.session.formats import ICEBERG_SPARKS, delta_package
from neardup.io.fs.arrow import MountedDbfs
from tests import reference
from tests.files import CERTAIN, names_in, verdicts_in
from tests.lake.conftest import with_table_formats
from tests.processes import NEARDUP, conf_flags, finished, starter

pytestmark = [pytest.mark.lake, pytest.mark.connect]
HAS_DELTA = bool(delta_package(pyspark.__version__[:3]))
SERVERLESS_SETTINGS = ("spark.sql.session.timeZone", "spark.sql.shuffle.partitions", "spark.sql.ansi.enabled")
ICEBERG_CATALOG = "spark.sql.catalog.ice"  # whoever sets a catalog up can read its setting


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    return tmp_path_factory.mktemp("Volumes")


@pytest.fixture(scope="module")
def tables_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables").as_uri()


@pytest.fixture(scope="module")
def server(tmp_path_factory, volume, tables_folder):
    """Its default file system is called dbfs, and holds only `volume`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.warehouse.dir": tmp_path_factory.mktemp("warehouse").as_uri(),
        "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.hadoop.fs.defaultFS": "dbfs:///",
        "spark.hadoop.fs.dbfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        "spark.hadoop.fs.viewfs.overload.scheme.target.file.impl": "org.apache.hadoop.fs.LocalFileSystem",
        f"spark.hadoop.fs.viewfs.mounttable.default.link.{volume}": volume.as_uri(),
    }
    if HAS_DELTA:
        settings |= with_table_formats({"spark.databricks.delta.snapshotPartitions": "1"}, tables_folder)
    main = "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"
    with starter(tmp_path_factory.mktemp("server")) as start:
        process = start("spark-submit", "--master", "local[2]", *main, *conf_flags(settings))
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.5)
        yield f"sc://127.0.0.1:{port}"


@pytest.fixture
def serverless(server, volume, monkeypatch):
    """A session that refuses neardup what serverless platforms do: the cache, checkpoints and most settings."""
    from pyspark.sql.connect.conf import RuntimeConf
    from pyspark.sql.connect.dataframe import DataFrame

    def refuse(owner, name):
        allowed = getattr(owner, name)

        def refusing(self, *arguments, **options):
            is_ours = sys._getframe(1).f_globals["__name__"].startswith("neardup")
            if is_ours and not (arguments and arguments[0] in (*SERVERLESS_SETTINGS, ICEBERG_CATALOG)):
                raise AnalysisException(f"[NOT_SUPPORTED_WITH_SERVERLESS] {name} {arguments}")
            return allowed(self, *arguments, **options)

        monkeypatch.setattr(owner, name, refusing)

    for name in ("get", "set", "unset"):
        refuse(RuntimeConf, name)
    for name in ("cache", "persist", "unpersist", "checkpoint", "localCheckpoint"):
        refuse(DataFrame, name)
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "client.3")
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    monkeypatch.setattr(MountedDbfs, "VOLUMES", f"{volume}/")
    session = SparkSession.builder.remote(server).create()
    yield session
    session.stop()


def test_the_command_gives_the_same_clusters(server, start, tangle, tmp_path):
    _, errors = finished(start(*NEARDUP, "dedup", tangle[0], "out", "--write-kept", "--remote", server, *CERTAIN))
    assert verdicts_in(tmp_path / "out") == tangle[1] and errors == ""


def test_the_functions_work_in_a_session_that_refuses_the_cache_and_settings(serverless, tangle, volume):
    source, expected = tangle
    rows = serverless.read.parquet(source.as_uri())
    with neardup.dedup(rows, recall=CERTAIN[1], scratch=f"{volume}/scratch") as result:
        assert reference.as_verdicts(result.clusters.toArrow().to_pylist()) == expected
        assert all(file.startswith("dbfs:") for file in result.clusters.inputFiles())
        assert result.kept.count() == result.summary["kept"] and len(names_in(volume / "scratch")) == 1
    assert not names_in(volume / "scratch")


@pytest.mark.skipif(not HAS_DELTA, reason="this environment has no table format")
def test_sync_follows_appends_changes_and_new_columns(serverless, tables_folder, tmp_path):
    kind = "iceberg" if pyspark.__version__[:3] in ICEBERG_SPARKS else "delta"
    names = ["ice.db.source", "ice.db.target"] if kind == "iceberg" else [f"delta.`{tables_folder}/source`", "target"]
    source, target = (name.split("`")[1] if "`" in name else f"table:{name}" for name in names)

    def after(statement):
        serverless.sql(statement.replace("SOURCE", names[0])).collect()
        summary = neardup.sync(serverless, source, (tmp_path / "store").as_uri(), target).summary
        return sorted(map(tuple, serverless.table(names[1]).collect())), summary["compared_in_full"]

    assert after(f"CREATE TABLE SOURCE USING {kind} AS SELECT 1L id, 'same' text") == ([(1, "same")], True)
    assert after("INSERT INTO SOURCE VALUES (2, 'same'), (3, 'other')") == ([(1, "same"), (3, "other")], False)
    assert after("DELETE FROM SOURCE WHERE id = 1") == ([(2, "same"), (3, "other")], True)
    assert after("ALTER TABLE SOURCE ADD COLUMN note string") == ([(2, "same", None), (3, "other", None)], True)
