"""How much data a stage handles, and what follows from that: its partitions, and how it is joined."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from neardup.engine.capabilities import heap_gigabytes, task_slots

# The bytes that these take in a task, roughly. A row here is a narrow one: an id with some hashes, or a verdict.
ROW_BYTES, LINK_BYTES, WORD_BYTES = 100, 60, 8
# For a row with all the user's columns, whose size nothing has measured.
WHOLE_ROW_BYTES = 1000
PARTITION_BYTES = 96 << 20
# Below this, a shuffle costs more than a second task saves.
ONE_TASK_BYTES = 16 << 20
# The driver relays a broadcast, and holds several copies of it. These are for each GB of heap.
BROADCAST_ROWS = 700_000
BROADCAST_TEXT_BYTES = 16 << 20
# One thread builds a broadcast, so more heap than this does not make a larger one pay.
MOST_GB = 3
# So few ids fit even if each is a long URL.
MOST_ROWS_UNMEASURED = 20_000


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


def short_side(frame: DataFrame, rows: int, text_bytes: int | None = None) -> DataFrame:
    """Mark the short side of a join, so that it is broadcast if it fits and the other side's wide rows stay put."""
    return frame.hint(join_hint(frame, rows, text_bytes))


def join_hint(frame: DataFrame, rows: int, text_bytes: int | None = None) -> str:
    """Choose "broadcast" or "merge". A shuffled hash join is no choice, since it cannot spill."""
    room = min(heap_gigabytes(frame.sparkSession), MOST_GB)
    if rows > room * BROADCAST_ROWS:
        return "merge"
    if text_bytes is None and rows > MOST_ROWS_UNMEASURED:
        sizes = [F.sum(F.octet_length(name)) for name, kind in frame.dtypes if kind in ("string", "binary")]
        text_bytes = sum(filter(None, frame.agg(*sizes).collect()[0])) if sizes else 0
    return "merge" if (text_bytes or 0) > room * BROADCAST_TEXT_BYTES else "broadcast"
