"""The rows that a run keeps."""

import math

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.settings.rows import Rows
from neardup.stages.columns import filtered, id_of
from neardup.stages.joins import join_hint

DROPPED_IDS_A_TASK = 100_000


def surviving_rows(rows: DataFrame, naming: Rows, dropped_ids: DataFrame, dropped: int) -> DataFrame:
    """The input, in its own schema, less the rows with these ids."""
    rows = filtered(rows, naming.where)
    gone = dropped_ids.toDF("_neardup_dropped_id")
    if join_hint(gone, dropped) == "broadcast":
        gone = gone.hint("broadcast")
    else:  # with partitions of its own, since this join may run after our stages have ended
        partitions = math.ceil(dropped / DROPPED_IDS_A_TASK) or 1
        gone = gone.repartition(partitions, "_neardup_dropped_id").hint("shuffle_hash")
    return rows.join(gone, id_of(rows, naming.id_column) == F.col("_neardup_dropped_id"), "left_anti")
