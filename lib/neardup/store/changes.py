"""What a batch changes. A store keeps no links: the clusters that a batch can touch are worked out again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import Corpus, small
from neardup.pipeline.dedup import ROW_LINE_BYTES, cluster
from neardup.pipeline.links import find_buckets
from neardup.pipeline.match import both_sides
from neardup.stages.buckets import FIRST_REFERENCE, members_of_buckets
from neardup.stages.decide import Order
from neardup.stages.ordering import Ordering, keep_orderings
from neardup.stages.probe import can_probe_for, sharing_a_key
from neardup.store.manifest import Manifest
from neardup.store.tables import VERDICT_COLUMNS, Segment, live_rows, live_verdicts, read_table, schema_of


class Incoming(NamedTuple):
    frame: DataFrame  # stored rows to add, or else ids to delete
    rows: int
    adds: bool
    check_ids: Callable[[], None]


def write_changes(
    workspace: Workspace, segment: Segment, state: Manifest, incoming: Incoming, budget: int
) -> tuple[Manifest, dict[str, Any]]:
    """Write the segment's `removed` and `changes`. Returns the manifest to commit, and counts for the summary."""
    store, method, settings = segment.store, state.layout.method(), state.layout.settings
    old, batch_ids = live_rows(store, state), small(incoming.frame.select("id"), incoming.rows)
    partitions = workspace.partitions(min(state.live_rows, 16 * incoming.rows) * ROW_LINE_BYTES)

    with workspace.stage("probe", partitions):
        gone = segment.write("removed", old.select("id", "arrival").join(batch_ids, "id", "left_semi"))["lines"]
        removed = segment.read("removed", schema_of(state, "removed"))
        reached = removed.select("id")
        if incoming.adds and state.live_rows:
            reached = reached.union(_within_reach(workspace, old, incoming, method))
        reached, reached_count = workspace.checkpoint("reached", reached)
        verdicts = live_verdicts(store, state)
        touched = verdicts.join(small(reached, reached_count), "id", "left_semi").select("cluster_id")
        before, before_count = workspace.checkpoint(
            "before", verdicts.join(small(touched, reached_count), "cluster_id", "left_semi")
        )

        staying = reached.union(before.select("id")).join(small(removed, gone), "id", "left_anti")
        rows = old.join(small(staying, reached_count + before_count), "id", "left_semi")
        sources = read_table(store, state, "rows")
        if incoming.adds:
            rows, sources = rows.unionByName(incoming.frame), sources.unionByName(incoming.frame)
        corpus = stored_corpus(workspace, rows, sources, "touched")

    order = Order([*keep_orderings(settings["keep"]), Ordering("arrival")], naming=["arrival"])
    after, _, figures = cluster(
        workspace, corpus, method, order, settings["one_per_cluster"], budget, incoming.check_ids
    )

    with workspace.stage("commit", workspace.partitions(corpus.rows * ROW_LINE_BYTES)):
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

    written = {"rows": incoming.adds and incoming.rows, "removed": gone, "changes": counts["lines"]}
    added = {table: [segment.folder(table)] for table, lines_written in written.items() if lines_written}
    added["verdicts"] = added.get("changes", [])
    following = {
        "tables": {table: folders + added.get(table, []) for table, folders in state.tables.items()},
        "live_rows": state.live_rows + incoming.adds * incoming.rows - gone,
        "removed_rows": state.removed_rows + gone,
        "replaced_verdicts": state.replaced_verdicts + counts["replaced"],
    }
    summary = {name: counts[name] for name in ("dropped", "restored")} | {"changes": counts["lines"], "removed": gone}
    summary |= {"store_rows": following["live_rows"], "rows_touched": corpus.rows}
    return state.model_copy(update=following), summary | {name: figures[name] for name in ("candidates", "hot_buckets")}


def _within_reach(workspace: Workspace, old: DataFrame, incoming: Incoming, method: Method) -> DataFrame:
    """The ids of old rows, including every row, or a copy of it, that shares a bucket with the batch."""
    if can_probe_for(incoming.rows, method.bands):
        return sharing_a_key(old, incoming.frame, incoming.rows, method.bands, ["id"])
    near, far = (stored_corpus(workspace, rows, rows, name) for name, rows in (("new", incoming.frame), ("old", old)))
    shared = find_buckets(workspace, both_sides(near, far), method, incoming.check_ids, across_sides=True)
    members = members_of_buckets(shared.frame).select((F.col("node") - FIRST_REFERENCE).alias("row"))
    return far.signed.join(members, "row", "left_semi").select("id")


def stored_corpus(workspace: Workspace, rows: DataFrame, sources: DataFrame, name: str) -> Corpus:
    """Number some stored rows for the stages. Their features stay where they are, in `sources`."""
    signed, figures = workspace.save(
        name, rows.drop("features", "within").withColumn("row", F.monotonically_increasing_id())
    )

    def features_for(wanted: DataFrame, lines: int) -> DataFrame:
        named = signed.select(F.col("row").alias("node"), "id", "arrival").join(small(wanted, lines), "node", "inner")
        features = sources.select("id", "arrival", "features")
        return features.join(small(named, lines), ["id", "arrival"], "inner").drop("id", "arrival")

    return Corpus(signed.withColumn("id_hash", F.xxhash64("id")), features_for, figures)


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
