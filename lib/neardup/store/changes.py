"""What a batch changes. A store keeps no links: the clusters that a batch can touch are worked out again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Saved, Workspace
from neardup.pipeline.corpus import corpus_with_features
from neardup.pipeline.dedup import ROW_LINE_BYTES, cluster
from neardup.stages.decide import Order
from neardup.stages.joins import small
from neardup.stages.ordering import Ordering, keep_orderings
from neardup.stages.probe import key_blocks, sharing_a_key
from neardup.store.manifest import Manifest, Store
from neardup.store.reading import fetch, with_id_among
from neardup.store.tables import VERDICT_COLUMNS, Segment, live_verdicts, read_table, schema_of


class Incoming(NamedTuple):
    frame: DataFrame  # signed rows to add, or else ids to delete
    rows: int
    adds: bool
    check_ids: Callable[[], None]


def write_changes(
    workspace: Workspace, segment: Segment, state: Manifest, incoming: Incoming, budget: int
) -> tuple[Manifest, dict[str, Any]]:
    """Write the segment's tables. Returns the manifest to commit, and counts for the summary."""
    store, method, settings = segment.store, state.layout.method(), state.layout.settings
    size_bytes = ROW_LINE_BYTES * (min(state.live_rows, 16 * incoming.rows) + incoming.rows)
    with workspace.stage("probe", workspace.partitions(size_bytes)):
        before, stored = _touched(workspace, store, state, incoming, method.bands)
        batch_ids = small(incoming.frame.select("id"), incoming.rows)
        gone = segment.write("removed", stored.frame.select("id", "arrival").join(batch_ids, "id", "left_semi"))[
            "lines"
        ]
        removed = segment.read("removed", schema_of(state, "removed"))

    new_rows = incoming.adds * incoming.rows
    rows, count = stored.frame, stored.figures["lines"] - gone + new_rows
    rows = rows.join(small(removed.select("id"), gone), "id", "left_anti") if gone else rows
    corpus = corpus_with_features(rows.unionByName(incoming.frame) if incoming.adds else rows, count)
    order = Order([*keep_orderings(settings["keep"]), Ordering("arrival")], naming=["arrival"])
    after, _, figures = cluster(
        workspace, corpus, method, order, settings["one_per_cluster"], budget, incoming.check_ids
    )

    with workspace.stage("commit", workspace.partitions(corpus.rows * ROW_LINE_BYTES)):
        if incoming.adds:
            segment.write("rows", incoming.frame.select(*schema_of(state, "rows").names))
            segment.write("keys", key_blocks(incoming.frame, method.bands))
        after = after.withColumnRenamed(method.score_name, "score")
        lines = _differences(before, after, removed, incoming).withColumn(
            "commit", F.lit(store.next_commit).cast("long")
        )
        counts = segment.write(
            "changes",
            lines.select(*schema_of(state, "changes").names),
            replaced=F.count("replaces"),
            dropped=F.count_if(F.expr("not keep and not deleted and previous_keep is not false")),
            restored=F.count_if(F.expr("keep and not previous_keep")),
        )

    written = {"rows": new_rows, "keys": new_rows, "removed": gone, "changes": counts["lines"]}
    added = {table: [segment.folder(table)] for table, lines_written in written.items() if lines_written}
    added["verdicts"] = added.get("changes", [])
    following = {
        "tables": {table: folders + added.get(table, []) for table, folders in state.tables.items()},
        "live_rows": state.live_rows + new_rows - gone,
        "removed_rows": state.removed_rows + gone,
        "replaced_verdicts": state.replaced_verdicts + counts["replaced"],
    }
    summary = {name: counts[name] for name in ("dropped", "restored")} | {"changes": counts["lines"], "removed": gone}
    summary |= {"store_rows": following["live_rows"], "rows_touched": corpus.rows}
    return state.model_copy(update=following), summary | {name: figures[name] for name in ("candidates", "hot_buckets")}


def _touched(
    workspace: Workspace, store: Store, state: Manifest, incoming: Incoming, bands: int
) -> tuple[DataFrame, Saved]:
    """The verdicts and the stored rows that the batch names or shares a bucket with, and the rest of their clusters.

    No link leaves that set, so deciding it alone gives what deciding the whole store would.
    """
    reached = incoming.frame.selectExpr("xxhash64(id) as id_hash")
    if not state.live_rows:
        reached = reached.limit(0)
    elif incoming.adds:
        keys = read_table(store, state, "keys")
        reached = reached.union(sharing_a_key(keys, incoming.frame, incoming.rows, bands, workspace.checkpoint))
    reached, count = workspace.checkpoint("reached", reached)
    verdicts = live_verdicts(store, state)
    clusters = with_id_among(verdicts, reached, count).select("cluster_id")
    before, members = workspace.checkpoint("before", verdicts.join(small(clusters, count), "cluster_id", "left_semi"))
    return before, fetch(workspace, store, state, reached.union(before.selectExpr("xxhash64(id)")), count + members)


def _differences(before: DataFrame, after: DataFrame, removed: DataFrame, incoming: Incoming) -> DataFrame:
    """A row that is in no cluster has a null `cluster_id`, and is kept."""
    compared = VERDICT_COLUMNS[1:]
    was = before.select(
        "id", *(F.col(name).alias(f"old_{name}") for name in compared), F.col("commit").alias("replaces")
    )
    lines = after.join(was, "id", "full").join(removed.select("id", F.lit(True).alias("removed")), "id", "full")
    is_removed = F.col("removed").isNotNull()
    is_changed = ~F.struct(*compared).eqNullSafe(F.struct(*(F.col(f"old_{name}").alias(name) for name in compared)))
    deleted = is_removed & F.lit(not incoming.adds)
    sent = small(incoming.frame.select("id", F.lit(True).alias("sent")), incoming.rows)
    is_new = F.col("sent").isNotNull() & ~is_removed
    return (
        lines.where(is_changed | deleted | (is_removed & F.col("cluster_id").isNotNull()))
        .join(sent, "id", "left")
        .withColumns(
            {
                "cluster_size": F.when(~deleted, F.coalesce("cluster_size", F.lit(1))),
                "keep": F.coalesce("keep", ~deleted),
                "previous_keep": F.when(~is_new, F.coalesce("old_keep", F.lit(True))),
                "deleted": deleted,
            }
        )
    )
