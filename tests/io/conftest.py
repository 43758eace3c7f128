import uuid

import pytest


@pytest.fixture
def viewfs(spark, tmp_path):
    """`tmp_path` under a scheme that only Hadoop knows."""
    cluster = f"c{uuid.uuid4().hex}"
    setting = f"fs.viewfs.mounttable.{cluster}.link./data"
    spark.conf.set(setting, f"file://{tmp_path}")
    yield f"viewfs://{cluster}/data"
    spark.conf.unset(setting)
