"""What a session can do. Other packages ask for a capability here, and never for a version or a kind of Spark."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from neardup.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Spark Connect does not say how large its cluster is, so Spark's own default heap is assumed.
ASSUMED_SLOTS, ASSUMED_HEAP_GB = 8, 1


def has_jvm(spark: "SparkSession") -> bool:
    """Whether this process can call the driver's JVM. A client of Spark Connect cannot."""
    return not type(spark).__module__.startswith("pyspark.sql.connect")


def can_limit_batch_bytes(spark: "SparkSession") -> bool:
    """Whether Arrow batches can be limited in bytes. Spark 3.5 limits only their rows."""
    return not spark.version.startswith("3.")


def opens_float16(spark: "SparkSession") -> bool:
    """Whether Spark reads the other columns of a Parquet file that has a float16. Spark 3.5 fails on its footer."""
    return not spark.version.startswith("3.")


def require_supported(spark: "SparkSession") -> None:
    if not has_jvm(spark) and spark.version.startswith("3."):
        raise InputError("Spark Connect 3.5 cannot report counts while it writes. Use Spark 4, or spark-submit.")


def task_slots(spark: "SparkSession") -> int:
    """How many tasks can run at once."""
    return spark.sparkContext.defaultParallelism if has_jvm(spark) else ASSUMED_SLOTS


def heap_gigabytes(spark: "SparkSession") -> float:
    """The heap of the driver or of an executor, whichever is smaller."""
    if not has_jvm(spark):
        return ASSUMED_HEAP_GB
    context = spark.sparkContext
    roles = ["driver"] if str(context.master).split("[")[0] == "local" else ["driver", "executor"]
    settings = context._jsc.sc().conf()
    return min(settings.getSizeAsMb(f"spark.{role}.memory", "1g") for role in roles) / 1024


def running_tasks(spark: "SparkSession") -> tuple[int, int] | None:
    """Count the finished tasks and all tasks of the Spark stages that are running, if the session tells."""
    if not has_jvm(spark):
        return None
    tracker = spark.sparkContext.statusTracker()
    running = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
    done, total = sum(stage.numCompletedTasks for stage in running), sum(stage.numTasks for stage in running)
    return (done, total) if running else None


@contextmanager
def labelled_jobs(spark: "SparkSession", label: str) -> Iterator[None]:
    """Name the block's jobs in the Spark UI, where the session has one."""
    with ExitStack() as restoring:
        if has_jvm(spark):
            context: Any = spark.sparkContext
            key = "spark.job.description"
            restoring.callback(context.setLocalProperty, key, context.getLocalProperty(key))
            context.setJobDescription(label)
        yield


@contextmanager
def without_error_logs() -> Iterator[None]:
    """Keep PySpark 4 from printing a failed expression, with the value that it failed on, before it raises."""
    with ExitStack() as restoring:
        with suppress(ImportError):
            from pyspark.logger import PySparkLogger

            for logger in map(PySparkLogger.getLogger, ("SQLQueryContextLogger", "DataFrameQueryContextLogger")):
                restoring.callback(setattr, logger, "disabled", logger.disabled)
                logger.disabled = True
        yield
