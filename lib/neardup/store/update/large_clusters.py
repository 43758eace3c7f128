"""Deciding a few rows that join a large cluster, without reading that cluster's dropped rows.

A dropped row decides nothing: it only connects. So a cluster is shown by its kept rows and the row that names it,
and the others stay as they are, provided that
- no row of the cluster is replaced or deleted, which could split it;
- its kept rows stay kept, and it keeps its name;
- each new row that shares a band with a hidden row is dropped and joins the cluster anyway.
The last two are checked afterwards. If they fail, the whole cluster is decided.
"""

from typing import NamedTuple

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from neardup.engine.sizing import Counted, short_side
from neardup.io.workspace import Workspace
from neardup.rows.reread import id_hash
from neardup.store.probe import sharing_a_key_with, stored_keys
from neardup.store.tables import VERDICT_COLUMNS
from neardup.store.update.touched import Touched

# Fewer rows cost less to decide than the checks do.
LEAST_HIDDEN = 10_000


class LargeCluster(NamedTuple):
    """A cluster whose dropped rows are hidden from a batch's search."""

    shown: Touched
    name: object
    hidden: Counted  # `id_hash`

    def whole_verdicts(self, workspace: Workspace, rows: DataFrame, verdicts: DataFrame) -> DataFrame | None:
        """Work out the verdicts that the `rows` would have got beside the hidden ones, or None if that is unsure."""
        store, state = self.shown.store, self.shown.state
        is_new, is_member = F.col("arrival") == store.next_commit, F.col("is_member")
        is_absorbed = is_member & ~F.col("keep")
        with workspace.stage("cluster", self.shown.size):
            saved = workspace.save(
                "shown",
                self._with_membership(rows.select("id", "arrival").join(verdicts, "id", "left")),
                members=F.count_if(is_member),
                first=F.min(F.when(is_member, F.struct("arrival", "id")))["id"],
                flipped=F.count_if(F.col("keep") != F.col("was_kept")),
                others=F.count_if(is_new & ~is_absorbed),
            )
            decided, found = saved.frame, saved.metrics
            if found["flipped"] or found["first"] != self.name:
                return None
            if found["others"]:
                others = rows.join(short_side(decided.where(is_new & ~is_absorbed).select("id"), found["others"]), "id")
                keys = Counted(stored_keys(others, state.layout.method()), found["others"])
                reached = sharing_a_key_with(workspace, store, state, keys)
                if reached.join(short_side(self.hidden.frame, self.hidden.rows), "id_hash", "left_semi").count():
                    return None
        joined = {
            "cluster_id": F.when(is_member, F.lit(self.name).cast(rows.schema["id"].dataType)),
            "cluster_size": F.when(is_member, F.lit(found["members"] + self.hidden.rows).cast("long")),
        }
        decided = decided.withColumns({name: F.coalesce(value, name) for name, value in joined.items()})
        return decided.where(F.isnotnull("cluster_id")).select(*VERDICT_COLUMNS, "cluster_size")

    def _with_membership(self, decided: DataFrame) -> DataFrame:
        """Add `is_member`. Without its hidden rows the cluster may fall into pieces: each with a shown row is of it."""
        shown = self.shown.verdicts.frame.where(F.col("cluster_id") == F.lit(self.name)).selectExpr(
            "id", "keep as was_kept"
        )
        decided = decided.join(short_side(shown, self.shown.verdicts.rows), "id", "left").fillna({"keep": True})
        piece = Window.partitionBy(F.coalesce("cluster_id", "id"))
        return decided.withColumn("is_member", F.count("was_kept").over(piece) > 0)


def large_cluster_in(workspace: Workspace, touched: Touched) -> LargeCluster | None:
    """Find a cluster to hide rows of: one where they would be most of the work, so that a failure costs little."""
    verdicts, least = touched.verdicts, max(LEAST_HIDDEN, touched.sent.rows + touched.verdicts.rows // 2)
    if verdicts.rows < least:
        return None
    can_hide = ~F.col("keep") & (F.col("id") != F.col("cluster_id"))
    with workspace.stage("probe", touched.size, long_rows=False):
        clusters = verdicts.frame.join(short_side(touched.sent.frame, touched.sent.rows), "id", "left").groupBy(
            "cluster_id"
        )
        counted = clusters.agg(F.count_if(can_hide).alias("hidden"), F.count("is_added").alias("sent"))
        found = counted.where((F.col("hidden") >= least) & (F.col("sent") == 0)).collect()
    if not found:
        return None
    name, count = found[0]["cluster_id"], found[0]["hidden"]
    is_hidden = can_hide & (F.col("cluster_id") == name)
    hidden = Counted(verdicts.frame.where(is_hidden).select(id_hash().alias("id_hash")), count)
    reached = Counted(
        touched.reached.frame.join(short_side(hidden.frame, count), "id_hash", "left_anti"), touched.reached.rows
    )
    shown = touched._replace(reached=reached, verdicts=Counted(verdicts.frame.where(~is_hidden), verdicts.rows - count))
    return LargeCluster(shown, name, hidden)
