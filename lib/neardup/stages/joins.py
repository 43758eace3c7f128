"""How the short side of a join reaches the long one."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.tuning import heap_gigabytes

# The driver relays a broadcast, and holds several copies of it. These are for each GB of heap.
BROADCAST_LINES = 700_000
BROADCAST_TEXT_BYTES = 16 << 20
# One thread builds it, so past this a shuffle is quicker.
MOST_GB = 3
# So few ids fit even if each is a long URL.
MOST_LINES_UNMEASURED = 20_000


def small(frame: DataFrame, lines: int) -> DataFrame:
    """Mark the short side of a join, so that the wide rows of the other side stay where they are if they can."""
    return frame.hint(join_hint(frame, lines))


def sized(frame: DataFrame, size_bytes: int) -> DataFrame:
    """`small`, for a frame whose size is known."""
    return frame.hint("broadcast" if size_bytes <= _room(frame) * BROADCAST_TEXT_BYTES else "merge")


def _room(frame: DataFrame) -> float:
    return min(heap_gigabytes(frame.sparkSession), MOST_GB)


def join_hint(frame: DataFrame, lines: int) -> str:
    """What is not broadcast is sorted: a hash join cannot spill, and the session's partitions may be few."""
    texts = text_columns(frame) if lines > MOST_LINES_UNMEASURED else []
    room = _room(frame)
    if lines > room * BROADCAST_LINES:
        return "merge"
    sizes = frame.agg(*(F.sum(F.octet_length(name)) for name in texts)).collect()[0] if texts else []
    return "merge" if sum(size or 0 for size in sizes) > room * BROADCAST_TEXT_BYTES else "broadcast"


def text_columns(frame: DataFrame) -> list[str]:
    return [name for name, kind in frame.dtypes if kind in ("string", "binary")]
