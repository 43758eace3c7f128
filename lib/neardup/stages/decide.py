"""Stage 6: each row of a cluster, in keep order, is dropped for the earliest kept row that it is linked to, or kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.shuffle import map_groups
from neardup.engine.sizing import Counted, Size
from neardup.io.workspace import Workspace
from neardup.rows.keep.terms import Ordering
from neardup.rows.reread import read_again, with_input_columns
from neardup.stages.cluster import Clusters
from neardup.stages.search import Corpus, Search
from neardup.stages.signing.scores import with_scores
from neardup.stages.sweep import VERDICTS, sweep_clusters


@dataclass(frozen=True)
class Order:
    """Which row of a cluster comes first, and which gives the cluster its id. The smallest id settles ties in both."""

    keep: Sequence[Ordering] = ()
    # Columns by which the smallest member gives its id to the cluster.
    naming: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        return sorted({*self.naming, *(ordering.column for ordering in self.keep)})


class Verdicts(NamedTuple):
    rows: DataFrame  # `VERDICTS`
    pairs: DataFrame  # the columns of pairs/
    score_name: str
    counts: dict[str, int]  # for the summary

    @property
    def clusters(self) -> DataFrame:
        """The columns of clusters/."""
        score = F.col("score").alias(self.score_name)
        return self.rows.select("id", "cluster_id", "cluster_size", "keep", "duplicate_of", score)

    @property
    def dropped(self) -> Counted:
        return Counted(self.rows.where("not keep").select("id", "duplicate_of"), self.counts["dropped"])


_METRICS = {
    "clusters": "count_if(id = leader)",
    "dropped": "count(duplicate_of)",
    "largest_cluster": "max(cluster_size)",
    "pairs": "sum(size(others)) + count(duplicate_of)",
}


def decide(search: Search, clusters: Clusters, corpus: Corpus, order: Order) -> Verdicts:
    """Sort each cluster's rows into keep order, sweep over them, and save the verdicts."""
    workspace, score_name, rows = search.workspace, search.method.score_name, clusters.rows
    with workspace.stage("cluster", clusters.size, few_rows=clusters.size.fits_one_task) as partitions:
        if order.columns:
            rows = with_input_columns(rows, "id", corpus.prepared.rows.select("id", *order.columns))
        saved = workspace.save("verdicts", _swept(search, clusters.links, rows, order, partitions), **_METRICS)
    counts = saved.metrics | {"clustered_rows": saved.rows}
    return Verdicts(saved.frame, _pairs_in(saved.frame, score_name), score_name, counts)


def keep_one_per_cluster(workspace: Workspace, verdicts: Verdicts, corpus: Corpus) -> Verdicts:
    """Make every row a duplicate of its cluster's first. Their score is measured anew, and may miss the threshold."""
    rows, is_leader = verdicts.rows, F.col("id") == F.col("leader")
    unlinked = rows.where(~is_leader & ~F.col("duplicate_of").eqNullSafe(F.col("leader"))).select("id", "leader")
    changed = {
        "keep": is_leader,
        "duplicate_of": F.when(~is_leader, F.col("leader")),
        "score": F.coalesce("measured", "score"),
    }
    with workspace.stage("cluster", Size(words=corpus.counts.features)):
        ends = workspace.save("unlinked", unlinked.select(F.explode(F.array("id", "leader"))))
        values = read_again(workspace, corpus.prepared.rows.select("id", "value"), F.col("id"), ends, wide="value")
        both = with_input_columns(unlinked, "leader", values.toDF("leader", "other_value"))
        scores = with_scores(with_input_columns(both, "id", values), corpus.method)
        scores = scores.select("id", F.col("score").alias("measured"))
        rows = workspace.save("leaders", rows.join(scores, "id", "left").withColumns(changed)).frame
    dropped = verdicts.counts["clustered_rows"] - verdicts.counts["clusters"]
    return verdicts._replace(rows=rows, counts=verdicts.counts | {"dropped": dropped})


def _swept(search: Search, links: DataFrame, rows: DataFrame, order: Order, partitions: int) -> DataFrame:
    """Bring each cluster's links and rows to one task, and give `VERDICTS`."""
    _, method, budget = search
    smallest, over = "min(id)", "over (partition by component)"
    if order.naming:
        smallest = f"min_by(id, if(id is null, null, struct({', '.join(order.naming)}, id)))"
    swept = [name for name in (*rows.columns, "cluster_id", "cluster_size") if name not in order.columns]
    return map_groups(
        [links, rows],
        "component",
        [*(ordering.sort_key() for ordering in order.keep), "id", "node", "partner"],
        partitions,
        lambda chunks: sweep_clusters(([links, rows.select(swept)] for links, rows in chunks), method, budget),
        VERDICTS.format(id=rows.schema["id"].dataType.simpleString()),
        wide="features" if "features" in swept else "",
        streams_last=True,
        over_group={"cluster_id": F.expr(f"{smallest} {over}"), "cluster_size": F.expr(f"count(id) {over}")},
    )


def _pairs_in(verdicts: DataFrame, score_name: str) -> DataFrame:
    """List each dropped row with its keeper, and the other listed links."""
    ends = "inline(arrays_zip(array_append(others, duplicate_of), array_append(other_scores, score))) as (other, score)"
    pairs = verdicts.selectExpr("id", ends).where("other is not null")
    return pairs.selectExpr("least(id, other) as id_a", "greatest(id, other) as id_b", f"score as {score_name}")
