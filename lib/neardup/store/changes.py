"""What a batch changes. A store keeps no links: the clusters that a batch can touch are worked out again."""

from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import ROW_BYTES
from neardup.pipeline.dedup import cluster
from neardup.sql import union_of
from neardup.stages.decide import Order
from neardup.stages.joins import small
from neardup.stages.ordering import Ordering, keep_orderings
from neardup.stages.probe import sharing_a_key
from neardup.store.manifest import Manifest, Store
from neardup.store.reading import fetch, stored_corpus, stored_keys, with_id_among
from neardup.store.tables import VERDICT_COLUMNS, Segment, live_verdicts, read_table, schema_of


class Counted(NamedTuple):
    frame: DataFrame
    rows: int


def write_changes(
    workspace: Workspace, segment: Segment, state: Manifest, added: Counted | None, deleted: Counted | None, budget: int
) -> tuple[Manifest, dict[str, Any]]:
    """Write the segment's tables, for rows `with_features` to add and other ids to delete.

    Returns the manifest to commit, and counts for the summary.
    """
    store, method, settings = segment.store, state.layout.method(), state.layout.settings
    given = [(part, part is added) for part in (added, deleted) if part]
    sent = Counted(
        union_of(part.frame.select("id", F.lit(is_added).alias("is_added")) for part, is_added in given),
        sum(part.rows for part, _ in given),
    )
    with workspace.stage("probe", workspace.partitions(ROW_BYTES * (min(state.live_rows, 16 * sent.rows) + sent.rows))):
        before, stored = _touched(workspace, store, state, sent, added)
        replaced = stored.select("id", "arrival").join(small(sent.frame.select("id"), sent.rows), "id", "left_semi")
        gone = segment.write("removed", replaced)["lines"]
        removed = segment.read("removed", schema_of(state, "removed"))

    rows, new_rows = stored.join(small(removed.select("id"), gone), "id", "left_anti") if gone else stored, 0
    if added:
        rows, new_rows = rows.unionByName(added.frame.select(*stored.columns)), added.rows
    corpus = stored_corpus(workspace, rows, state)
    order = Order([*keep_orderings(settings["keep"]), Ordering("arrival")], naming=["arrival"])
    after, _, _, linked = cluster(workspace, corpus, method, order, settings["one_per_cluster"], budget)

    with workspace.stage("commit", workspace.partitions(corpus.counts.rows * ROW_BYTES)):
        if added:
            segment.write("rows", added.frame.select(*schema_of(state, "rows").names))
            segment.write("keys", stored_keys(added.frame, method))
        lines = _differences(before, after.withColumnRenamed(method.score_name, "score"), removed, sent)
        lines = lines.withColumn("commit", F.lit(store.next_commit).cast("long"))
        counts = segment.write(
            "changes",
            lines.select(*schema_of(state, "changes").names),
            replaced=F.count("replaces"),
            dropped=F.count_if(F.expr("not keep and not deleted and previous_keep is not false")),
            restored=F.count_if(F.expr("keep and not previous_keep")),
        )

    written = {"rows": new_rows, "keys": new_rows, "removed": gone, "changes": counts["lines"]}
    new = {table: [segment.folder(table)] for table, lines_written in written.items() if lines_written}
    new["verdicts"] = new.get("changes", [])
    following = {
        "tables": {table: folders + new.get(table, []) for table, folders in state.tables.items()},
        "live_rows": state.live_rows + new_rows - gone,
        "removed_rows": state.removed_rows + gone,
        "replaced_verdicts": state.replaced_verdicts + counts["replaced"],
    }
    summary = {name: counts[name] for name in ("dropped", "restored")} | {"changes": counts["lines"], "removed": gone}
    summary |= {"store_rows": following["live_rows"], "rows_touched": corpus.counts.rows}
    return state.model_copy(update=following), summary | linked.summary()


def _touched(
    workspace: Workspace, store: Store, state: Manifest, sent: Counted, added: Counted | None
) -> tuple[DataFrame, DataFrame]:
    """The verdicts and the stored rows that the batch names or shares a bucket with, and the rest of their clusters.

    No link leaves that set, so deciding it alone gives what deciding the whole store would.
    """
    reached, method = sent.frame.selectExpr("xxhash64(id) as id_hash"), state.layout.method()
    if not state.live_rows:
        reached = reached.limit(0)
    elif added:
        keys, wanted = read_table(store, state, "keys"), stored_keys(added.frame, method)
        reached = reached.union(sharing_a_key(keys, wanted, added.rows, method.bands, workspace.checkpoint))
    reached, count = workspace.checkpoint("reached", reached)
    verdicts = live_verdicts(store, state)
    clusters = with_id_among(verdicts, reached, count).select("cluster_id")
    before, members = workspace.checkpoint("before", verdicts.join(small(clusters, count), "cluster_id", "left_semi"))
    wanted = reached.union(before.selectExpr("xxhash64(id)"))
    return before, fetch(workspace, store, state, wanted, count + members).frame


def _differences(before: DataFrame, after: DataFrame, removed: DataFrame, sent: Counted) -> DataFrame:
    """A row that is in no cluster has a null `cluster_id`, and is kept."""
    compared = VERDICT_COLUMNS[1:]
    was = before.select(
        "id", *(F.col(name).alias(f"old_{name}") for name in compared), F.col("commit").alias("replaces")
    )
    lines = after.join(was, "id", "full").join(removed.select("id", F.lit(True).alias("removed")), "id", "full")
    is_removed = F.col("removed").isNotNull()
    is_changed = ~F.struct(*compared).eqNullSafe(F.struct(*(F.col(f"old_{name}").alias(name) for name in compared)))
    deleted, is_new = is_removed & ~F.col("is_added"), F.col("is_added").isNotNull() & ~is_removed
    return (
        lines.join(small(sent.frame, sent.rows), "id", "left")
        .where(is_changed | deleted | (is_removed & F.col("cluster_id").isNotNull()))
        .withColumns(
            {
                "cluster_size": F.when(~deleted, F.coalesce("cluster_size", F.lit(1))),
                "keep": F.coalesce("keep", ~deleted),
                "previous_keep": F.when(~is_new, F.coalesce("old_keep", F.lit(True))),
                "deleted": deleted,
            }
        )
    )
