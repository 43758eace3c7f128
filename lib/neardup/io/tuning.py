"""SQL settings that the stages rely on. They hold while a stage runs, and only where the user has set none."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

if TYPE_CHECKING:
    from pyspark import SparkContext

# Spark 3.5 has no such bound. Spark 4 keeps it by measuring the batch after each row, which only few rows can afford.
BATCH_BYTES, BOUNDED, UNBOUNDED = "spark.sql.execution.arrow.maxBytesPerBatch", str(8 << 20), str(2**31 - 1)
STAGE_SETTINGS = {
    # Else a Pandas UDF would get a file's batches as they are, not gathered.
    "spark.sql.execution.arrow.pythonUDF.columnarInput.enabled": "false",
    # Equal steps then share a class, and a run's classes fit in Spark's cache, where Java has compiled them already.
    "spark.sql.codegen.useIdInClassName": "false",
    # Old dates pass through to kept/ as they are.
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}
# Files are decoded this many rows at a time, whatever their size.
FOR_LONG_ROWS = {"spark.sql.parquet.columnarReaderBatchSize": "128", "spark.sql.orc.columnarReaderBatchSize": "128"}
# Generating code costs more than it saves, and pushes that of larger stages out of Spark's cache of 100 classes.
FOR_FEW_ROWS = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
# The readers of files set these, which must hold for as long as their rows are read.
READERS_SETTINGS = (
    "spark.sql.files.openCostInBytes",
    "spark.sql.sources.parallelPartitionDiscovery.threshold",
    "spark.sql.legacy.parquet.nanosAsLong",
)
# Spark Connect does not say how large its cluster is.
ASSUMED_SLOTS = 8


def context_of(spark: SparkSession) -> "SparkContext | None":
    return None if type(spark).__module__.startswith("pyspark.sql.connect") else spark.sparkContext


def task_slots(spark: SparkSession) -> int:
    context = context_of(spark)
    return context.defaultParallelism if context else ASSUMED_SLOTS


def heap_gigabytes(spark: SparkSession) -> float:
    """Of the driver or an executor, whichever has less. Spark Connect does not say, so it gets Spark's default."""
    if not (context := context_of(spark)):
        return 1
    roles = ["driver"] if str(context.master).split("[")[0] == "local" else ["driver", "executor"]
    settings = context._jsc.sc().conf()
    return min(settings.getSizeAsMb(f"spark.{role}.memory", "1g") for role in roles) / 1024


def bounds_batch_bytes(spark: SparkSession) -> bool:
    with suppress(PySparkException):
        return not spark.version.startswith("3.") and spark.conf.get(BATCH_BYTES, None) == BOUNDED
    return False


def set_if_unset(spark: SparkSession, key: str, value: str) -> bool:
    with suppress(PySparkException):  # serverless platforms refuse most settings
        if spark.conf.get(key, None) is None:
            spark.conf.set(key, value)
            return True
    return False


@contextmanager
def borrowed_settings(
    spark: SparkSession, shuffle_partitions: int | None = None, long_rows: bool = True, few_rows: bool = False
) -> Iterator[None]:
    wanted = STAGE_SETTINGS | (FOR_LONG_ROWS if long_rows else {}) | (FOR_FEW_ROWS if few_rows else {})
    wanted[BATCH_BYTES] = BOUNDED if few_rows else UNBOUNDED
    if shuffle_partitions:
        wanted["spark.sql.shuffle.partitions"] = str(shuffle_partitions)
    borrowed = [key for key, value in wanted.items() if set_if_unset(spark, key, value)]
    try:
        yield
    finally:
        with suppress(Exception):  # a dead session must not hide the error that killed it
            for key in borrowed:
                spark.conf.unset(key)


@contextmanager
def cleaning_up_after_readers(spark: SparkSession) -> Iterator[None]:
    """Undo what the readers of files leave in a session: settings, and cached views of the rows that they parse."""
    earlier, unset = _readers_views(spark), []
    with suppress(PySparkException):  # serverless platforms hide most settings
        unset = [key for key in READERS_SETTINGS if spark.conf.get(key, None) is None]
    try:
        yield
    finally:
        with suppress(Exception):  # a dead session must not hide the error that killed it
            for key in unset:
                spark.conf.unset(key)
            for view in _readers_views(spark) - earlier:
                spark.catalog.dropTempView(view)


def _readers_views(spark: SparkSession) -> set[str]:
    # This lists the session's temporary views too, and works where the current catalog has no views, or is slow.
    with suppress(PySparkException):  # a platform may refuse it
        views = spark.sql("SHOW VIEWS IN spark_catalog.global_temp LIKE 'neardup_*'").collect()
        return {view["viewName"] for view in views}
    return set()
