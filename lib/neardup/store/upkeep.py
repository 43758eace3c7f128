"""`export` and `compact`."""

from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from neardup.engine.sizing import Size
from neardup.io.workspace import Workspace
from neardup.store.manifest import COMMITS, Store
from neardup.store.probe import stored_keys
from neardup.store.state import WEIGHTS
from neardup.store.tables import commit, live_rows, live_verdicts, new_segment, read_table, schema_of
from neardup.wording import counted


def export(workspace: Workspace, store: Store) -> tuple[DataFrame, dict[str, Any]]:
    """Copy the store's clusters to scratch, so that they outlast a compaction, and count them."""
    state = store.state
    method, size = state.layout.method(), F.count("*").over(Window.partitionBy("cluster_id")).alias("cluster_size")
    with workspace.stage("export", Size(rows=state.live_rows)):
        score = F.col("score").alias(method.score_name)
        saved = workspace.save(
            "clusters",
            live_verdicts(store, state).select("id", "cluster_id", size, "keep", "duplicate_of", score),
            clusters=F.count_if(F.col("id") == F.col("cluster_id")),
            dropped=F.count_if(~F.col("keep")),
        )
    return saved.frame, {
        "commit": state.commit,
        "store_settings": state.layout.settings,
        "rows": state.live_rows,
        "clusters": saved.metrics["clusters"],
        "clustered_rows": saved.rows,
        "dropped": saved.metrics["dropped"],
        "kept": state.live_rows - saved.metrics["dropped"],
        "expected_recall": round(method.expected_recall, 6),
    }


def compact(workspace: Workspace, store: Store, single_writer: bool) -> dict[str, Any]:
    """Rewrite what is live as one segment, then delete all others, with whatever crashed writers left."""
    state = store.state
    store.require_writable(single_writer)
    with new_segment(store) as segment, workspace.stage("compact", Size(rows=state.live_rows)) as partitions:
        rows = segment.write("rows", live_rows(store, state).select(*schema_of(state, "rows").names)).rows
        if rows != state.live_rows:
            raise store.damage_error(f"it should hold {counted(state.live_rows, 'row')}, and reading gave {rows:,}")
        live, method = segment.read("rows", schema_of(state, "rows")), state.layout.method()
        segment.write("keys", stored_keys(live, method))
        unset = {"cluster_size": "long", "previous_keep": "boolean", "deleted": "boolean", "replaces": "long"}
        verdicts = live_verdicts(store, state).withColumns(
            {name: F.lit(None).cast(kind) for name, kind in unset.items()}
        )
        segment.write("verdicts", verdicts.select(*schema_of(state, "verdicts").names).coalesce(partitions))
        changes = _without_erased_ids(read_table(store, state, "changes"), live.select("id"))
        segment.write("changes", changes.repartitionByRange(partitions, "commit"))
        if state.tables["digests"]:
            digests = read_table(store, state, "digests").join(live, ["id", "arrival"], "left_semi")
            segment.write("digests", digests.coalesce(partitions))
    tables = {table: [segment.folder(table)] if folders else [] for table, folders in state.tables.items()}
    purged = {"removed_rows": 0, "undone_rows": 0, "replaced_verdicts": 0, "batch": None}
    layout = state.layout.model_copy(update={"has_codes": True})
    commit(segment, state.model_copy(update={"tables": tables | {"removed": []}, "layout": layout, **purged}))

    # A later number belongs to a writer that started after this commit.
    stale = [name for name, number in store.segments().items() if number <= store.state.commit and name != segment.name]
    for folder in stale:
        store.files.delete(f"{store.folder}/{folder}")
    for name in store.files.children(f"{store.folder}/{COMMITS}"):
        if name.startswith(WEIGHTS) and name != state.layout.weights and not state.is_vacant:
            store.files.delete(f"{store.folder}/{COMMITS}/{name}")
    purged_rows = state.removed_rows + state.undone_rows
    return {"commit": store.state.commit, "rows": rows, "purged": purged_rows, "segments_merged": len(stale)}


def _without_erased_ids(changes: DataFrame, live_ids: DataFrame) -> DataFrame:
    """Remove every trace of deleted rows from past changes. Those are kept for replays, but erasure comes first."""
    changed = changes.join(live_ids, "id", "left_semi")
    for name in ("cluster_id", "duplicate_of"):
        live = live_ids.toDF("live")
        changed = changed.join(live, F.col(name) == F.col("live"), "left").drop(name).withColumnRenamed("live", name)
    return changed.select(*changes.columns)
