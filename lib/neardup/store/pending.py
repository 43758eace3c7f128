"""What a store still lacks of a SOURCE, found by comparing a digest of every row with the one that was stored."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.stages.columns import Prepared
from neardup.store.layouts import cast_without_loss, compared_digest
from neardup.store.manifest import Store
from neardup.store.tables import Counted, live_rows, read_table, schema_of


class Pending(NamedTuple):
    rows: DataFrame | None = None  # of SOURCE, or None where none is to be sent
    # Those among them that are new, or whose compared, --within or --keep values have changed. None for all.
    sent: Counted | None = None
    deleted: Counted | None = None


def compared_in_full(workspace: Workspace, store: Store, rows: DataFrame, prepared: Prepared) -> Pending:
    """An id that SOURCE holds twice is sent, so that the batch refuses it."""
    state = store.state
    given = prepared.rows.select("id", compared_digest(prepared).alias("now"))
    # A row that `update` added has no digest, and so is sent again.
    stored = live_rows(store, state).select("id", "arrival")
    stored = stored.join(read_table(store, state, "digests"), ["id", "arrival"], "left")
    lines = cast_without_loss(given, schema_of(state, "rows"), store).unionByName(
        stored.select("id", F.col("compared").alias("before")), allowMissingColumns=True
    )
    by_id = lines.groupBy("id").agg(
        F.count("now").alias("copies"), *(F.max(each).alias(each) for each in ("now", "before"))
    )
    differing = by_id.where("copies != 1 or not now <=> before").select("id", "copies")
    differing, counts = workspace.save("differences", differing, sent="count_if(copies > 0)")
    sent = Counted(differing.where("copies > 0"), counts["sent"])
    deleted = Counted(differing.where("copies = 0").select("id"), counts["lines"] - sent.rows)
    return Pending(rows if sent.rows else None, sent, deleted if deleted.rows else None)
