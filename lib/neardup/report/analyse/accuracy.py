"""Measures a result against true labels, at its own threshold and stricter ones. Rows without a label are left out."""

import math
from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import IntegralType

from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.kernels.search.linking import ComparableRows, Links
from neardup.kernels.search.measures import Measure
from neardup.kernels.search.spanning import connecting_links
from neardup.report.findings import Accuracy, Evaluation
from neardup.report.load.inputs import InputSide
from neardup.report.load.result import OpenedResult
from neardup.rows.reread import read_again
from neardup.stages.blocks.copies import rows_of
from neardup.stages.candidates import find_candidates
from neardup.stages.cluster import components, labels_of
from neardup.stages.search import Search
from neardup.stages.sign import sign
from neardup.stages.skew.hot_buckets import HotSearch
from neardup.stages.verify import verify
from neardup.wording import counted

SWEEP_STEPS = 12


def evaluate(workspace: Workspace, result: OpenedResult, side: InputSide | None, labels: DataFrame) -> Evaluation:
    """Measure accuracy. Without the input's `side`, every labelled id counts as a row, and clusters get no sweep."""
    with workspace.stage("labels"):
        # In a match, a blank label says that the row has no counterpart.
        labels = labels.dropna(subset=["id"] if result.is_match else ["id", "label"]).distinct()
        present = side.rows.select(side.id) if side else labels.select("id").distinct()
        marked = labels.join(present.withColumn("known", F.lit(True)), "id", "left")
        saved = workspace.save("labels", marked, known=F.count("known"))
        labels = saved.frame.where("known").drop("known")
        labelled = labels.select("id").distinct().count()
    if not labelled:
        raise InputError(
            f"--labels has {counted(saved.rows, 'labelled id')}, and none is an id of the input. "
            "Give the ids that the run used, with a label beside each."
        )
    if labelled < saved.metrics["known"] and not result.is_match:
        repeated = labels.groupBy("id").count().where("count > 1").agg(F.min("id")).collect()[0][0]
        raise InputError(f"--labels puts id {repeated:.60} in more than one cluster. Give each id one label.")

    thresholds = [result.threshold.value, *result.threshold.stricter(SWEEP_STEPS)]
    if result.is_match:
        with workspace.stage("accuracy"):
            sweep = _match_accuracy(result, labels, thresholds)
    else:
        clusters = result.members.select("id", F.lit(0).alias("level"), F.col("cluster_id").alias("cluster"))
        if side and thresholds[1:] and result.summary["clusters"]:
            clusters = clusters.union(_stricter_clusters(workspace, result, side, labels, thresholds))
        with workspace.stage("accuracy"):
            sweep = _cluster_accuracy(clusters, labels, labelled, thresholds if side else thresholds[:1])
    return Evaluation(labelled, saved.rows - saved.metrics["known"], sweep)


def _match_accuracy(result: OpenedResult, labels: DataFrame, thresholds: Sequence[float]) -> list[Accuracy]:
    """Count pairs at each threshold. A row's best matches at a stricter one are its present ones that reach it."""
    label = F.col("label")
    if isinstance(result.table.schema["reference_id"].dataType, IntegralType):
        label = F.regexp_replace(label, r"\.0$", "")  # as pandas writes whole numbers in a column with blanks
    true = labels.where("label is not null").select("id", label.alias("duplicate_of"), F.lit(1).alias("true"))
    found = result.dropped.join(labels, "id", "left_semi").join(true, ["id", "duplicate_of"], "left")
    tests = [result.threshold.is_reached_by(F.col("score"), threshold) for threshold in thresholds]
    counts = found.agg(*map(F.count_if, tests), *(F.count(F.when(test, F.col("true"))) for test in tests)).collect()[0]
    true_pairs = true.count()
    return [Accuracy(value, counts[n], true_pairs, counts[len(tests) + n], None) for n, value in enumerate(thresholds)]


def _cluster_accuracy(
    clusters: DataFrame, labels: DataFrame, labelled: int, thresholds: Sequence[float]
) -> list[Accuracy]:
    """Count pairs at each threshold from the sizes of groups, so that none is ever listed."""

    def pairs_in(size: str) -> Column:
        return F.coalesce(F.sum(F.expr(f"{size} * ({size} - 1) div 2")), F.lit(0))

    true_pairs = labels.groupBy("label").count().agg(pairs_in("count")).collect()[0][0]
    cells = clusters.join(labels, "id", "inner").groupBy("level", "cluster", "label").count()
    sizes = cells.groupBy("level", "cluster").agg(F.sum("count").alias("size"), pairs_in("count").alias("correct"))
    by_level = sizes.groupBy("level").agg(pairs_in("size"), F.sum("correct")).collect()
    found, correct = ({row[0]: row[column] for row in by_level} for column in (1, 2))
    return [
        Accuracy(threshold, found.get(level, 0), true_pairs, correct.get(level, 0), math.comb(labelled, 2))
        for level, threshold in enumerate(thresholds)
    ]


def _stricter_clusters(
    workspace: Workspace, result: OpenedResult, side: InputSide, labels: DataFrame, thresholds: Sequence[float]
) -> DataFrame:
    """Cluster again at every threshold but the first, into `id`, `level` and `cluster`.

    pairs/ may join two close rows only by way of a weak link, so links are found again. A stricter threshold can only
    split a cluster, so the search is confined to the clusters with two labelled rows, their other rows included.
    """
    judged = result.members.join(labels, "id", "left_semi").groupBy("cluster_id").count().where("count > 1")
    with workspace.stage("labels"):
        wanted = workspace.save("judged", result.members.join(judged, "cluster_id", "left_semi").select("id"))
    rows = read_again(workspace, side.prepared.rows, F.col("id"), wanted)
    corpus = sign(workspace, side.prepared._replace(rows=rows), side.method)
    search = Search(workspace, side.method, result.options.max_comparisons)
    links = verify(search, find_candidates(search, [corpus]), [corpus], _connect_at_each(thresholds[1:])).links.frame

    # Each level has its own copy of the graph, so that one pass labels them all.
    level = F.explode(F.sequence(F.lit(1), F.lit(len(thresholds) - 1))).alias("level")
    value = F.array(*(F.lit(float(threshold)) for threshold in thresholds))[F.col("level")]
    node, partner = (F.xxhash64(end, "level").alias(end) for end in ("node", "partner"))
    with workspace.stage("accuracy"):
        edges = links.select("*", level).where(result.threshold.is_reached_by(F.col("score"), value))
        labelled = labels_of(components(workspace, workspace.save("levels", edges.select(node, partner))))
    ends = links.select(F.col("node").alias("component"), "node", "partner")
    nodes = rows_of(corpus, ends, Size(rows=wanted.rows).partitions(workspace.spark)).select("id", "node", level)
    cluster = F.coalesce("component", "node").cast("string").alias("cluster")
    return nodes.select("id", "level", node).join(labelled, "node", "left").select("id", "level", cluster)


def _connect_at_each(thresholds: Sequence[float]) -> HotSearch:
    """Search hot buckets for a spanning forest at each threshold, so that each level's clusters stay connected."""

    def search(rows: ComparableRows, _nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
        measures = [Measure(rows.measure.kind, float(threshold)) for threshold in thresholds]
        forests = [connecting_links(rows._replace(measure=measure), 0, budget)[0] for measure in measures]
        return Links(*map(np.concatenate, zip(*forests))), True

    return search
