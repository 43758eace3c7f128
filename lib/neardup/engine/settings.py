"""The SQL settings that we rely on, and the one way to change a session's settings for a while."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from neardup.engine.capabilities import can_limit_batch_bytes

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
# Past this many paths, Spark starts a task to look at each, which pays only where files are remote.
LISTED_IN_A_JOB = "spark.sql.sources.parallelPartitionDiscovery.threshold"
# The readers of files set these with `set_if_unset`. They must hold for as long as their rows are read.
READERS_SETTINGS = (
    "spark.sql.files.openCostInBytes",
    LISTED_IN_A_JOB,
    "spark.sql.legacy.parquet.nanosAsLong",
)


@contextmanager
def temporary_settings(
    spark: SparkSession, settings: Mapping[str, str | None], *, overriding: bool = False
) -> Iterator[None]:
    """Apply settings for a block, then put back what was there. One that is None is only put back.

    The user's own values stay unless `overriding`. Serverless platforms refuse most settings, which are passed over.
    """
    before: dict[str, str | None] = {}
    for key, value in settings.items():
        with suppress(PySparkException):
            if (earlier := spark.conf.get(key, None)) is None or overriding:
                if value is not None:
                    spark.conf.set(key, value)
                before[key] = earlier
    try:
        yield
    finally:
        with suppress(Exception):  # a dead session must not hide the error that killed it
            for key, earlier in before.items():
                spark.conf.unset(key) if earlier is None else spark.conf.set(key, earlier)


def setting_of(spark: SparkSession, key: str) -> str | None:
    """Read a setting. One that the platform will not tell counts as unset."""
    with suppress(PySparkException):
        return spark.conf.get(key, None)
    return None


def set_if_unset(spark: SparkSession, key: str, value: str) -> None:
    with suppress(PySparkException):
        if spark.conf.get(key, None) is None:
            spark.conf.set(key, value)


def stage_settings(partitions: int | None = None, long_rows: bool = True, few_rows: bool = False) -> dict[str, str]:
    """Choose the settings for a stage that may read `long_rows`, or that has only `few_rows` for Spark to handle."""
    settings = STAGE_SETTINGS | (FOR_LONG_ROWS if long_rows else {}) | (FOR_FEW_ROWS if few_rows else {})
    settings[BATCH_BYTES] = BOUNDED if few_rows else UNBOUNDED
    return settings | ({"spark.sql.shuffle.partitions": str(partitions)} if partitions else {})


def small_batch_settings(spark: SparkSession) -> dict[str, str]:
    """Choose settings that keep Arrow batches small without padding rows."""
    by_rows = {"spark.sql.execution.arrow.maxRecordsPerBatch": "512"}
    return {BATCH_BYTES: BOUNDED} if can_limit_batch_bytes(spark) else by_rows


def limits_batch_bytes(spark: SparkSession) -> bool:
    """Whether Arrow batches are limited in bytes just now."""
    return can_limit_batch_bytes(spark) and setting_of(spark, BATCH_BYTES) == BOUNDED


@contextmanager
def cleaning_up_after_readers(spark: SparkSession) -> Iterator[None]:
    """Undo what the readers of files leave in a session: settings, and cached views of the rows that they parse."""
    earlier = _readers_views(spark)
    try:
        with temporary_settings(spark, dict.fromkeys(READERS_SETTINGS)):
            yield
    finally:
        with suppress(Exception):
            for view in _readers_views(spark) - earlier:
                spark.catalog.dropTempView(view)


def _readers_views(spark: SparkSession) -> set[str]:
    # This lists the session's temporary views too, and works where the current catalog has no views, or is slow.
    with suppress(PySparkException):  # a platform may refuse it
        views = spark.sql("SHOW VIEWS IN spark_catalog.global_temp LIKE 'neardup_*'").collect()
        return {view["viewName"] for view in views}
    return set()
