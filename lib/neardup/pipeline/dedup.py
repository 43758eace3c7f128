"""Clusters and verdicts for one corpus."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import LINK_BYTES, ROW_BYTES, Corpus
from neardup.pipeline.links import Linked, find_candidates, verify_candidates
from neardup.stages.batches import refusal
from neardup.stages.components import components
from neardup.stages.decide import Order, decide, pairs_in
from neardup.stages.fetch import INPUT_CHANGED
from neardup.stages.joins import sized, small
from neardup.stages.verify import connect_all, with_scores


class ClusterCounts(NamedTuple):
    clusters: int
    clustered_rows: int
    dropped: int
    largest_cluster: int
    pairs: int


class Clustering(NamedTuple):
    verdicts: DataFrame  # the columns of clusters/
    pairs: DataFrame
    counts: ClusterCounts
    linked: Linked


def cluster(
    workspace: Workspace, corpus: Corpus, method: Method, order: Order, one_per_cluster: bool, budget: int
) -> Clustering:
    candidates = find_candidates(workspace, [corpus], method, budget)
    linked = verify_candidates(workspace, candidates, [corpus], method, connect_all, budget)
    verdicts, counts = decide_clusters(workspace, linked, corpus, method, order, budget)
    pairs = pairs_in(verdicts).withColumnRenamed("score", method.score_name)
    if one_per_cluster:
        verdicts = keep_only_leaders(workspace, verdicts, corpus)
        counts = counts._replace(dropped=counts.clustered_rows - counts.clusters)
    score = F.col("score").alias(method.score_name)
    return Clustering(
        verdicts.select("id", "cluster_id", "cluster_size", "keep", "duplicate_of", score), pairs, counts, linked
    )


def decide_clusters(
    workspace: Workspace, linked: Linked, corpus: Corpus, method: Method, order: Order, budget: int
) -> tuple[DataFrame, ClusterCounts]:
    partitions = workspace.partitions(
        corpus.counts.rows * ROW_BYTES + linked.link_count * LINK_BYTES + linked.dense_bytes
    )
    with workspace.stage("cluster", partitions, few_rows=partitions == 1):
        links = components(linked.links, linked.link_count, workspace.checkpoint)
        rows = corpus.rows_of(links.select("component", "node", "partner"), partitions)
        if order.columns:
            rows = _joined_by_id(rows, "id", corpus.prepared.rows.select("id", *order.columns))
        if linked.dense_rows is not None:
            rows = rows.join(sized(linked.dense_rows, linked.dense_bytes), "node", "left")
        verdicts, found = workspace.save(
            "verdicts",
            decide(links, rows, order, method, budget, partitions),
            clusters="count_if(id = leader)",
            dropped="count(duplicate_of)",
            largest="max(cluster_size)",
            others="sum(size(others))",
        )
    pairs = found["dropped"] + (found["others"] or 0)
    return verdicts, ClusterCounts(found["clusters"], found["lines"], found["dropped"], found["largest"] or 0, pairs)


def keep_only_leaders(workspace: Workspace, verdicts: DataFrame, corpus: Corpus) -> DataFrame:
    """Every row becomes a duplicate of its cluster's first. The score is measured anew, and may miss the limit."""
    is_leader = F.col("id") == F.col("leader")
    remote = verdicts.where(~is_leader & ~F.col("duplicate_of").eqNullSafe(F.col("leader"))).select("id", "leader")
    changed = {
        "keep": is_leader,
        "duplicate_of": F.when(~is_leader, F.col("leader")),
        "score": F.coalesce("measured", "score"),
    }
    with workspace.stage("cluster", workspace.partitions(8 * corpus.counts.features)):
        named, count = workspace.checkpoint("remote", remote.select(F.explode(F.array("id", "leader")).alias("id")))
        values = corpus.prepared.rows.select("id", "value").join(small(named, count), "id", "left_semi")
        both = _joined_by_id(_joined_by_id(remote, "leader", values.toDF("leader", "other_value")), "id", values)
        scores = with_scores(both, corpus.reader).select("id", F.col("score").alias("measured"))
        return workspace.save("leaders", verdicts.join(scores, "id", "left").withColumns(changed)).frame


def _joined_by_id(rows: DataFrame, column: str, read_again: DataFrame) -> DataFrame:
    found = rows.join(read_again.withColumn("is_found", F.lit(True)).hint("merge"), column, "left")
    checked = F.when(F.col("is_found"), F.col(column)).otherwise(refusal(INPUT_CHANGED))
    return found.withColumn(column, checked).drop("is_found")
