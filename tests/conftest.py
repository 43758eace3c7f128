import os
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    from neardup.engine.session.local import TUNING

    settings = {
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[2]").config(map=TUNING | settings).getOrCreate() as session:
        yield session


@pytest.fixture
def frame(spark):
    """A DataFrame from a list of texts (ids count from 1), a dict of id to text, or tuples with their schema."""

    def make(rows, schema="id long, text string"):
        if isinstance(rows, dict):
            rows = list(rows.items())
        elif not rows or not isinstance(rows[0], tuple):
            rows = list(enumerate(rows, 1))
        return spark.createDataFrame(rows, schema)

    return make


@pytest.fixture
def command(spark, capsys):
    """Run a command line in the shared session. Returns the exit status and what was printed."""
    from neardup import cli

    def run(*arguments):
        status = cli.run(list(map(str, arguments)))
        printed = capsys.readouterr()
        return status, printed.err if status else printed.out

    return run


@pytest.fixture
def configure(spark):
    """Set SQL settings for one test, as a cluster's defaults would."""
    keys = set()

    def set_setting(key, value):
        keys.add(key)
        spark.conf.set(key, value)

    yield set_setting
    for key in keys:
        spark.conf.unset(key)
