"""What a store still lacks of a SOURCE, found by comparing a digest of every row with the one that was stored."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.rows.counts import require_no_null_ids
from neardup.rows.prepare import Prepared
from neardup.store.layouts import cast_without_loss, compared_digest
from neardup.store.manifest import Store
from neardup.store.tables import live_rows, read_table, schema_of


class Pending(NamedTuple):
    rows: DataFrame | None = None  # of SOURCE, or None where none is to be sent
    # Those among them that are new, or whose compared, --within or --keep values have changed. None for all.
    sent: Counted | None = None
    deleted: Counted | None = None


def compared_in_full(workspace: Workspace, store: Store, rows: DataFrame, prepared: Prepared) -> Pending:
    """Find the rows to send and the ids to delete. An id that SOURCE repeats is sent, for the batch to refuse."""
    state = store.state
    given = prepared.rows.select("id", compared_digest(prepared).alias("now"))
    # A row that `update` added has no digest, and so is sent again.
    stored = live_rows(store, state).select("id", "arrival")
    stored = stored.join(read_table(store, state, "digests"), ["id", "arrival"], "left")
    both = cast_without_loss(given, schema_of(state, "rows"), store).unionByName(
        stored.select("id", F.col("compared").alias("before")), allowMissingColumns=True
    )
    by_id = both.groupBy("id").agg(
        F.count("now").alias("copies"), *(F.max(each).alias(each) for each in ("now", "before"))
    )
    differing = by_id.where("copies != 1 or not now <=> before").select("id", "copies")
    found = workspace.save(
        "differences", differing, sent="count_if(copies > 0)", nulls="sum(if(id is null, copies, 0))"
    )
    require_no_null_ids(found.metrics["nulls"], prepared)
    sent = Counted(found.frame.where("copies > 0").select("id"), found.metrics["sent"])
    deleted = Counted(found.frame.where("copies = 0").select("id"), found.rows - sent.rows)
    return Pending(rows if sent.rows else None, sent, deleted if deleted.rows else None)
