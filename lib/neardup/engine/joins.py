"""The choice between a broadcast and a sort-merge join."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.capabilities import heap_gigabytes

# The driver relays a broadcast, and holds several copies of it. These are for each GB of heap.
BROADCAST_ROWS = 700_000
BROADCAST_TEXT_BYTES = 16 << 20
# One thread builds a broadcast, so more heap than this does not make a larger one pay.
MOST_GB = 3
# So few ids fit even if each is a long URL.
MOST_ROWS_UNMEASURED = 20_000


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
