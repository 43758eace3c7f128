"""The differences between the verdicts before a batch and after it, which are what a commit stores."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.sizing import Size
from neardup.io.workspace import Workspace
from neardup.store.replays import change_counts
from neardup.store.state import Manifest
from neardup.store.tables import VERDICT_COLUMNS, Segment, schema_of

# Every later batch opens each file of the store, so a small batch writes one a table.
ROWS_A_FILE = 50_000


class ChangeCounts(NamedTuple):
    store_rows: int
    dropped: int = 0
    restored: int = 0
    changes: int = 0
    removed: int = 0
    rows_touched: int = 0
    candidates: int = 0
    hot_buckets: int = 0


class Decided(NamedTuple):
    stored: DataFrame  # the stored rows that were read, as `stored_rows` gives them
    rows: DataFrame  # those that stay, and the new ones
    before: DataFrame
    after: DataFrame
    counts: ChangeCounts


def write_differences(
    workspace: Workspace, segment: Segment, state: Manifest, decided: Decided, new_rows: int
) -> tuple[Manifest, ChangeCounts]:
    """Write the segment's `removed` and `changes`, and return the manifest to commit."""
    removed = decided.counts.removed
    with workspace.stage("commit", Size(rows=decided.counts.rows_touched), long_rows=False):
        if removed:
            segment.write("removed", decided.stored.where(F.isnotnull("is_added")).select("id", "arrival"))
        changes = _differences(decided).withColumn("commit", F.lit(segment.store.next_commit).cast("long"))
        changes = changes.coalesce(1) if decided.counts.rows_touched < ROWS_A_FILE else changes
        changes = changes.select(*schema_of(state, "changes").names)
        changed, metrics, _ = segment.write("changes", changes, replaced=F.count("replaces"), **change_counts())
    written = {"rows": new_rows, "keys": new_rows, "removed": removed, "changes": changed}
    new = {table: [segment.folder(table)] for table, count in written.items() if count}
    new["verdicts"] = new.get("changes", [])
    following = {
        "tables": {table: folders + new.get(table, []) for table, folders in state.tables.items()},
        "live_rows": state.live_rows + new_rows - removed,
        "removed_rows": state.removed_rows + removed,
        "replaced_verdicts": state.replaced_verdicts + metrics["replaced"],
    }
    state = state.model_copy(update=following)
    return state, decided.counts._replace(
        store_rows=state.live_rows, dropped=metrics["dropped"], restored=metrics["restored"], changes=changed
    )


def _differences(decided: Decided) -> DataFrame:
    """List the rows whose verdict has changed. One that is in no cluster has a null `cluster_id`, and is kept."""
    compared = VERDICT_COLUMNS[1:]
    old = [F.col(name).alias(f"old_{name}") for name in compared]
    was = decided.before.select("id", *old, F.col("commit").alias("replaces"))
    stored = decided.stored.select("id", "is_added", F.lit(True).alias("was_stored"))
    # One shuffle, where outer joins would take three.
    pieces = decided.after.unionByName(was, allowMissingColumns=True).unionByName(stored, allowMissingColumns=True)
    by_id = pieces.groupBy("id").agg(*(F.max(name).alias(name) for name in pieces.columns if name != "id"))
    is_changed = ~F.struct(*compared).eqNullSafe(F.struct(*(F.col(f"old_{name}").alias(name) for name in compared)))
    deleted = F.col("is_added").eqNullSafe(False)
    return by_id.where(is_changed | deleted | (F.col("is_added") & F.isnotnull("cluster_id"))).withColumns(
        {
            "cluster_size": F.when(~deleted, F.coalesce("cluster_size", F.lit(1))),
            "keep": F.coalesce("keep", ~deleted),
            "previous_keep": F.when(F.col("was_stored"), F.coalesce("old_keep", F.lit(True))),
            "deleted": deleted,
        }
    )
