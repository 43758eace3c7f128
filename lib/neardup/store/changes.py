"""What a batch changes. A store keeps no links: the clusters that a batch can touch are worked out again."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import ROW_BYTES
from neardup.pipeline.dedup import cluster
from neardup.stages.decide import Order
from neardup.stages.ordering import Ordering, keep_terms
from neardup.store.folding import Fold, fold_of
from neardup.store.reading import stored_corpus, stored_keys
from neardup.store.replays import change_counts
from neardup.store.state import Manifest
from neardup.store.tables import VERDICT_COLUMNS, Counted, Segment, schema_of
from neardup.store.touched import Touched, stored_rows, touched_by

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


def write_changes(
    workspace: Workspace, segment: Segment, state: Manifest, added: Counted | None, deleted: Counted | None, budget: int
) -> tuple[Manifest, ChangeCounts]:
    """Write the segment's tables, for rows `with_features` to add and other ids to delete.

    Returns the manifest to commit.
    """
    keys = _write_rows(workspace, segment, state, added) if added else None
    touched = touched_by(workspace, segment.store, state, added, keys, deleted)
    fold = fold_of(workspace, touched) if added else None
    decided = _decide_folded(workspace, fold, added, budget) if fold else None
    decided = decided or _decide(workspace, touched, added, budget)
    return _write_differences(workspace, segment, state, decided, added.rows if added else 0)


def _write_rows(workspace: Workspace, segment: Segment, state: Manifest, added: Counted) -> DataFrame:
    """Returns their band keys."""
    rows = added.frame.coalesce(1) if added.rows < ROWS_A_FILE else added.frame
    with workspace.stage("commit"):
        segment.write("rows", rows.select(*schema_of(state, "rows").names))
        segment.write("keys", stored_keys(rows, state.layout.method()))
    return segment.read("keys", schema_of(state, "keys"))


def _decide(workspace: Workspace, touched: Touched, added: Counted | None, budget: int) -> Decided:
    state = touched.state
    method, settings = state.layout.method(), state.layout.settings
    stored, removed = stored_rows(workspace, touched)
    rows = stored.where(F.isnull("is_added")).drop("is_added")
    rows = rows.unionByName(added.frame.select(*rows.columns)) if added else rows
    corpus = stored_corpus(workspace, rows, state)
    terms = keep_terms(settings["keep"], settings["keep_readings"])
    order = Order([*(term.ordering for term in terms), Ordering("arrival")], naming=["arrival"])
    verdicts, _, _, linked = cluster(workspace, corpus, method, order, settings["one_per_cluster"], budget)
    after = verdicts.withColumnRenamed(method.score_name, "score")
    counts = ChangeCounts(state.live_rows, removed=removed, rows_touched=corpus.counts.rows, **linked.summary())
    return Decided(stored, rows, touched.verdicts.frame, after, counts)


def _decide_folded(workspace: Workspace, fold: Fold, added: Counted | None, budget: int) -> Decided | None:
    """None if what the fold hides turns out to matter."""
    decided = _decide(workspace, fold.shown, added, budget)
    after = fold.unfolded(workspace, decided.rows, decided.after)
    return decided._replace(after=after) if after else None


def _write_differences(
    workspace: Workspace, segment: Segment, state: Manifest, decided: Decided, new_rows: int
) -> tuple[Manifest, ChangeCounts]:
    removed = decided.counts.removed
    with workspace.stage("commit", workspace.partitions(decided.counts.rows_touched * ROW_BYTES), long_rows=False):
        if removed:
            segment.write("removed", decided.stored.where(F.isnotnull("is_added")).select("id", "arrival"))
        lines = _differences(decided).withColumn("commit", F.lit(segment.store.next_commit).cast("long"))
        lines = lines.coalesce(1) if decided.counts.rows_touched < ROWS_A_FILE else lines
        lines = lines.select(*schema_of(state, "changes").names)
        found = segment.write("changes", lines, replaced=F.count("replaces"), **change_counts())
    written = {"rows": new_rows, "keys": new_rows, "removed": removed, "changes": found["lines"]}
    new = {table: [segment.folder(table)] for table, count in written.items() if count}
    new["verdicts"] = new.get("changes", [])
    following = {
        "tables": {table: folders + new.get(table, []) for table, folders in state.tables.items()},
        "live_rows": state.live_rows + new_rows - removed,
        "removed_rows": state.removed_rows + removed,
        "replaced_verdicts": state.replaced_verdicts + found["replaced"],
    }
    state = state.model_copy(update=following)
    return state, decided.counts._replace(
        store_rows=state.live_rows, dropped=found["dropped"], restored=found["restored"], changes=found["lines"]
    )


def _differences(decided: Decided) -> DataFrame:
    """A row that is in no cluster has a null `cluster_id`, and is kept."""
    compared = VERDICT_COLUMNS[1:]
    old = [F.col(name).alias(f"old_{name}") for name in compared]
    was = decided.before.select("id", *old, F.col("commit").alias("replaces"))
    stored = decided.stored.select("id", "is_added", F.lit(True).alias("was_stored"))
    # One shuffle, where outer joins would take three.
    parts = decided.after.unionByName(was, allowMissingColumns=True).unionByName(stored, allowMissingColumns=True)
    lines = parts.groupBy("id").agg(*(F.max(name).alias(name) for name in parts.columns if name != "id"))
    is_changed = ~F.struct(*compared).eqNullSafe(F.struct(*(F.col(f"old_{name}").alias(name) for name in compared)))
    deleted = F.col("is_added").eqNullSafe(False)
    return lines.where(is_changed | deleted | (F.col("is_added") & F.isnotnull("cluster_id"))).withColumns(
        {
            "cluster_size": F.when(~deleted, F.coalesce("cluster_size", F.lit(1))),
            "keep": F.coalesce("keep", ~deleted),
            "previous_keep": F.when(F.col("was_stored"), F.coalesce("old_keep", F.lit(True))),
            "deleted": deleted,
        }
    )
