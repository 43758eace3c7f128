"""Clusters and verdicts for one corpus."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import Corpus
from neardup.pipeline.links import PAIR_LINE_BYTES, find_buckets, find_links, rows_with_nodes
from neardup.stages.candidates import COLD_SLICE_WORDS, rows_wanted
from neardup.stages.components import components
from neardup.stages.decide import Order, cluster_lines, decide
from neardup.stages.joins import small
from neardup.stages.verify import connect_all, dense_rows_in, links_in, score_pairs

ROW_LINE_BYTES = 100


class Clustering(NamedTuple):
    verdicts: DataFrame  # `row`, and the columns of clusters/
    pairs: DataFrame
    figures: dict[str, Any]


def cluster(
    workspace: Workspace,
    corpus: Corpus,
    method: Method,
    order: Order,
    one_per_cluster: bool,
    budget: int,
    check_ids: Callable[[], None],
) -> Clustering:
    shared = find_buckets(workspace, corpus, method, check_ids)
    verified, found = find_links(workspace, corpus, shared, method, connect_all(budget), budget)

    size = corpus.rows * ROW_LINE_BYTES + found["links"] * PAIR_LINE_BYTES + (found["dense_bytes"] or 0)
    partitions = workspace.partitions(size)
    with workspace.stage("cluster", partitions, long_rows=one_per_cluster or found["dense"] > 0):
        links = links_in(verified)
        labels = small(components(links, found["links"], workspace.checkpoint), 2 * found["links"])
        lines = cluster_lines(rows_with_nodes(corpus.signed, shared), links, labels, order)
        dense = dense_rows_in(verified) if found["dense"] else None
        decided = _save_verdicts(workspace, "verdicts", decide(lines, dense, order, method, budget, partitions))
        pairs = decided.frame.where(F.col("duplicate_of").isNotNull())
        pair_count = decided.figures["pairs"]
        if one_per_cluster:
            decided = _keep_only_leaders(workspace, corpus, method, decided)

    score = F.col("score").alias(method.score_name)
    verdicts = decided.frame.where(F.col("keep").isNotNull())
    ends = F.col("id"), F.col("duplicate_of")
    counts = {name: decided.figures[name] for name in ("clusters", "clustered_rows", "dropped")}
    return Clustering(
        verdicts.select("row", "id", "cluster_id", "cluster_size", "keep", "duplicate_of", score),
        pairs.select(F.least(*ends).alias("id_a"), F.greatest(*ends).alias("id_b"), score),
        {**counts, "largest_cluster": decided.figures["largest"] or 0, "pairs": pair_count, **found["summary"]},
    )


def _save_verdicts(workspace: Workspace, name: str, verdicts: DataFrame) -> Saved:
    return workspace.save(
        name,
        verdicts,
        clusters=F.count_if(F.col("row") == F.col("leader")),
        clustered_rows=F.count("row"),
        dropped=F.count_if(~F.col("keep")),
        largest=F.max("cluster_size"),
        pairs=F.count("duplicate_of"),
    )


def _keep_only_leaders(workspace: Workspace, corpus: Corpus, method: Method, decided: Saved) -> Saved:
    """Every row becomes a duplicate of its cluster's first. The score is measured anew, and may miss the limit."""
    rows = decided.frame.where(F.col("keep").isNotNull())
    leaders = rows.where("row = leader").select("leader", F.col("id").alias("leader_id"))
    rows = rows.join(leaders, "leader", "inner")
    is_leader, is_direct = F.col("row") == F.col("leader"), F.col("duplicate_of").eqNullSafe(F.col("leader_id"))

    remote = rows.where(~is_leader & ~is_direct).join(corpus.signed.select("row", "size"), "row", "inner")
    words_before = F.sum(F.col("size") + PAIR_LINE_BYTES / 8).over(Window.partitionBy("leader").orderBy("row"))
    group = F.xxhash64("leader", F.floor(words_before / COLD_SLICE_WORDS)).alias("group")
    pairs, found = workspace.save(
        "remote",
        remote.select(group, F.col("row").alias("node"), F.col("leader").alias("partner"), "size"),
        size=F.sum("size"),
    )
    features = corpus.features_for(rows_wanted(pairs), 2 * found["lines"])
    scores = score_pairs(pairs.drop("size"), features, method, workspace.partitions(16 * (found["size"] or 0)))
    rows = rows.join(scores.select(F.col("node").alias("row"), F.col("score").alias("measured")), "row", "left")
    changed = {
        "keep": is_leader,
        "duplicate_of": F.when(~is_leader, F.col("leader_id")),
        "score": F.coalesce("measured", "score"),
    }
    return _save_verdicts(workspace, "leaders", rows.withColumns(changed))
