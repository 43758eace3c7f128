"""Writing to S3 once. Spark's usual committer renames each file twice, and on S3 a rename is a copy."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from neardup.engine.session.formats import PACKAGES, scala_of
from neardup.engine.settings import set_if_unset

_PROTOCOL = "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol"
MAGIC_COMMITTER = {
    "spark.sql.sources.commitProtocolClass": _PROTOCOL,
    "spark.sql.parquet.output.committer.class": "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter",
    "fs.s3a.committer.name": "magic",
}
_OWN_CHOICES = ("spark.hadoop.fs.s3a.committer.name", "spark.sql.sources.commitProtocolClass")
# The large parts of what spark-hadoop-cloud would bring along, which S3 does not need.
_FOR_OTHER_CLOUDS = (
    *(f"org.apache.hadoop:hadoop-{name}" for name in ("azure", "cloud-storage", "huaweicloud", "client-runtime")),
    "com.google.cloud.bigdataoss:gcs-connector",
)


def committer_package(given: Mapping[str, str], spark_version: str) -> dict[str, str]:
    """Have Spark fetch the module with the committer too, where it is told to fetch the S3 connector."""
    packages = given.get(PACKAGES, "")
    if ":hadoop-aws:" not in packages or "spark-hadoop-cloud" in packages or given.keys() & _OWN_CHOICES:
        return {}
    excluded = [given.get("spark.jars.excludes"), *(name for name in _FOR_OTHER_CLOUDS if name not in packages)]
    return {
        PACKAGES: f"{packages},org.apache.spark:spark-hadoop-cloud_{scala_of(spark_version)}:{spark_version}",
        "spark.jars.excludes": ",".join(filter(None, excluded)),
    }


def use_magic_committer(spark: Any, paths: Mapping[str, str]) -> None:
    """Switch to S3A's magic committer, where Spark has its module and no committer has been chosen."""
    is_on_s3 = any(path.startswith("s3a:") for path in paths.values())
    if is_on_s3 and not any(map(spark.sparkContext.getConf().contains, _OWN_CHOICES)):
        with suppress(Exception):  # Without the module, the result is the same, only slower.
            spark._jsc.hadoopConfiguration().getClassByName(_PROTOCOL)
            for key, value in MAGIC_COMMITTER.items():
                set_if_unset(spark, key, value)
