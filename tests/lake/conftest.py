"""One session with every table format that this environment has, since starting one takes longer than most tests."""

import os
import sys

import pyspark
import pytest

from neardup.engine.session.formats import ICEBERG_SPARKS, format_settings
from tests.lake.platforms.jars import SPARK_HOME
from tests.lake.platforms.s3 import s3_server
from tests.lake.tables import DeltaTables, IcebergTables

IS_OLDEST = pyspark.__version__.startswith("3.")


def with_table_formats(settings, warehouse):
    if pyspark.__version__[:3] in ICEBERG_SPARKS:
        catalog = {"": "org.apache.iceberg.spark.SparkCatalog", ".type": "hadoop", ".warehouse": str(warehouse)}
        settings = settings | {f"spark.sql.catalog.ice{key}": value for key, value in catalog.items()}
    return settings | format_settings({"TARGET": "a folder"}, settings, SPARK_HOME, pyspark.__version__)


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="session")
def bucket_server():
    """S3, in the one environment that has both its jars and the table formats."""
    if IS_OLDEST:
        with s3_server() as server:
            yield server
    else:
        yield None


@pytest.fixture(scope="session")
def lake(warehouse, bucket_server):
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(warehouse / "session"),
        "spark.databricks.delta.snapshotPartitions": "1",
        **(bucket_server.spark_settings if bucket_server else {}),
    }
    settings = with_table_formats(settings, warehouse)
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("delta", "iceberg")])
def tables(request, lake, warehouse):
    return {"delta": DeltaTables, "iceberg": IcebergTables}[request.param](lake, warehouse)


@pytest.fixture
def delta(lake, warehouse):
    return DeltaTables(lake, warehouse)


@pytest.fixture(scope="session")
def spark(lake):
    """For the fixtures of tests/conftest.py."""
    return lake
