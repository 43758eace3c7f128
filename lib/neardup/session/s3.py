"""Writing to S3 once. Spark's usual committer renames each file twice, and on S3 a rename is a copy."""

from contextlib import suppress
from typing import Any

from neardup.io.tuning import set_if_unset
from neardup.session.formats import PACKAGES, scala_of

_PROTOCOL = "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol"
MAGIC_COMMITTER = {
    "spark.sql.sources.commitProtocolClass": _PROTOCOL,
    "spark.sql.parquet.output.committer.class": "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter",
    "fs.s3a.committer.name": "magic",
}


def use_magic_committer(spark: Any) -> None:
    """Where Spark has its spark-hadoop-cloud module, and no committer has been chosen."""
    given = spark.sparkContext.getConf()
    if given.contains("spark.hadoop.fs.s3a.committer.name") or given.contains("spark.sql.sources.commitProtocolClass"):
        return
    with suppress(Exception):  # Without the module, the result is the same, only slower.
        if ":hadoop-aws:" in given.get(PACKAGES, ""):  # so Spark reaches a Maven repository
            module = f"org.apache.spark:spark-hadoop-cloud_{scala_of(spark.version)}:{spark.version}"
            spark.sql(f"ADD JAR 'ivy://{module}?transitive=false'")
        spark._jvm.Thread.currentThread().getContextClassLoader().loadClass(_PROTOCOL)
        for key, value in MAGIC_COMMITTER.items():
            set_if_unset(spark, key, value)
