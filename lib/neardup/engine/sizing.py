"""How much data a stage handles, and how many partitions that takes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from neardup.engine.capabilities import task_slots

# The bytes that these take in a task, roughly. A row here is a narrow one: an id with some hashes, or a verdict.
ROW_BYTES, LINK_BYTES, WORD_BYTES = 100, 60, 8
# For a row with all the user's columns, whose size nothing has measured.
WHOLE_ROW_BYTES = 1000
PARTITION_BYTES = 96 << 20
# Below this, a shuffle costs more than a second task saves.
ONE_TASK_BYTES = 16 << 20


class Size(NamedTuple):
    """What a stage moves, in the units that it knows. The parts add up."""

    rows: float = 0
    whole_rows: float = 0
    links: float = 0
    words: float = 0  # features or band keys
    bytes: float = 0

    @property
    def total_bytes(self) -> float:
        return sum(count * each for count, each in zip(self, (ROW_BYTES, WHOLE_ROW_BYTES, LINK_BYTES, WORD_BYTES, 1)))

    @property
    def fits_one_task(self) -> bool:
        return self.total_bytes < ONE_TASK_BYTES

    def partitions(self, spark: SparkSession) -> int:
        """Choose enough partitions to keep every core busy, and each of them within a worker's memory."""
        if self.fits_one_task:
            return 1
        slots = task_slots(spark)
        return slots * math.ceil(self.total_bytes / PARTITION_BYTES / slots)


@dataclass(frozen=True)
class Counted:
    """A DataFrame with its number of rows, or a bound on that. Spark's own estimates know nothing of a UDF."""

    frame: DataFrame
    rows: int
