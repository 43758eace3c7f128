"""A result against true labels, at its own limit and at stricter ones. Rows without a label are left out."""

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
from neardup.report.load.result import Outcome, spelled
from neardup.report.load.sources import Side
from neardup.rows.expressions import find_column
from neardup.rows.prepare import id_of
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


def labels_in(rows: DataFrame, columns: Sequence[str], id_column: str, label_column: str) -> DataFrame:
    """`id` and `label`, as text. Ids are in a column named as the run's, or else in `id`. A blank label is null."""
    own = {name.lower() for name in columns}
    name = id_column if own & {id_column.lower(), id_column.lower().partition(".")[0]} else "id"
    if name == "id" != id_column and "id" not in own:
        raise InputError(f'--labels has no column "{id_column}" or "id". Its columns are {", ".join(columns)}.')
    label = spelled(rows, find_column(rows, label_column, "--label-column")[0])
    return rows.select(spelled(rows, id_of(rows, name)).alias("id"), F.when(F.trim(label) != "", label).alias("label"))


def evaluate(workspace: Workspace, result: Outcome, side: Side | None, labels: DataFrame) -> Evaluation:
    """Without the input's `side`, every labelled id is taken for one of its rows, and there is no sweep of clusters."""
    with workspace.stage("labels"):
        # In a match, a blank label says that the row has no counterpart.
        labels = labels.where(
            "id is not null" if result.is_match else "id is not null and label is not null"
        ).distinct()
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

    limits = [result.limit.value, *result.limit.stricter(SWEEP_STEPS)]
    if result.is_match:
        with workspace.stage("accuracy"):
            sweep = _match_accuracy(result, labels, limits)
    else:
        clusters = result.members.select("id", F.lit(0).alias("level"), F.col("cluster_id").alias("cluster"))
        if side and limits[1:] and result.summary["clusters"]:
            clusters = clusters.union(_stricter_clusters(workspace, result, side, labels, limits))
        with workspace.stage("accuracy"):
            sweep = _cluster_accuracy(clusters, labels, labelled, limits if side else limits[:1])
    return Evaluation(labelled, saved.rows - saved.metrics["known"], sweep)


def _reaches(result: Outcome, limit: float | Column) -> Column:
    return F.col("score") <= limit if result.limit.is_distance else F.col("score") >= limit


def _match_accuracy(result: Outcome, labels: DataFrame, limits: Sequence[float]) -> list[Accuracy]:
    """A row's best matches at a stricter limit are those of its present ones that reach it."""
    label = F.col("label")
    if isinstance(result.table.schema["reference_id"].dataType, IntegralType):
        label = F.regexp_replace(label, r"\.0$", "")  # as pandas writes whole numbers in a column with blanks
    true = labels.where("label is not null").select("id", label.alias("duplicate_of"), F.lit(1).alias("true"))
    found = result.dropped.join(labels, "id", "left_semi").join(true, ["id", "duplicate_of"], "left")
    tests = [_reaches(result, limit) for limit in limits]
    counts = found.agg(*map(F.count_if, tests), *(F.count(F.when(test, F.col("true"))) for test in tests)).collect()[0]
    true_pairs = true.count()
    return [Accuracy(limit, counts[n], true_pairs, counts[len(limits) + n], None) for n, limit in enumerate(limits)]


def _cluster_accuracy(clusters: DataFrame, labels: DataFrame, labelled: int, limits: Sequence[float]) -> list[Accuracy]:
    """Pairs are counted from the sizes of groups, and never listed."""

    def pairs_in(size: str) -> Column:
        return F.coalesce(F.sum(F.expr(f"{size} * ({size} - 1) div 2")), F.lit(0))

    true_pairs = labels.groupBy("label").count().agg(pairs_in("count")).collect()[0][0]
    cells = clusters.join(labels, "id", "inner").groupBy("level", "cluster", "label").count()
    sizes = cells.groupBy("level", "cluster").agg(F.sum("count").alias("size"), pairs_in("count").alias("correct"))
    lines = sizes.groupBy("level").agg(pairs_in("size"), F.sum("correct")).collect()
    found, correct = ({line[0]: line[column] for line in lines} for column in (1, 2))
    return [
        Accuracy(limit, found.get(level, 0), true_pairs, correct.get(level, 0), math.comb(labelled, 2))
        for level, limit in enumerate(limits)
    ]


def _stricter_clusters(
    workspace: Workspace, result: Outcome, side: Side, labels: DataFrame, limits: Sequence[float]
) -> DataFrame:
    """`id`, `level`, `cluster` for every limit but the first.

    pairs/ may join two close rows only by way of a weak link, so links are found again. A stricter limit can only
    split a cluster, so the search is confined to the clusters with two labelled rows, their other rows included.
    """
    judged = result.members.join(labels, "id", "left_semi").groupBy("cluster_id").count().where("count > 1")
    with workspace.stage("labels"):
        wanted = workspace.save("judged", result.members.join(judged, "cluster_id", "left_semi").select("id"))
    rows = read_again(workspace, side.prepared.rows, F.col("id"), wanted)
    corpus = sign(workspace, side.prepared._replace(rows=rows), side.method)
    search = Search(workspace, side.method, result.options.max_comparisons)
    links = verify(search, find_candidates(search, [corpus]), [corpus], _connect_at_each(limits[1:])).links.frame

    # Each level has its own copy of the graph, so that one pass labels them all.
    level = F.explode(F.sequence(F.lit(1), F.lit(len(limits) - 1))).alias("level")
    limit = F.array(*(F.lit(float(limit)) for limit in limits))[F.col("level")]
    node, partner = (F.xxhash64(end, "level").alias(end) for end in ("node", "partner"))
    with workspace.stage("accuracy"):
        edges = links.select("*", level).where(_reaches(result, limit)).select(node, partner)
        labelled = labels_of(components(workspace, workspace.save("levels", edges)))
    ends = links.select(F.col("node").alias("component"), "node", "partner")
    nodes = rows_of(corpus, ends, Size(rows=wanted.rows).partitions(workspace.spark)).select("id", "node", level)
    cluster = F.coalesce("component", "node").cast("string").alias("cluster")
    return nodes.select("id", "level", node).join(labelled, "node", "left").select("id", "level", cluster)


def _connect_at_each(limits: Sequence[float]) -> HotSearch:
    """A spanning forest for each limit, so that the links which reach any one of them connect its clusters."""

    def search(rows: ComparableRows, _nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
        measures = [Measure(rows.measure.kind, float(limit)) for limit in limits]
        forests = [connecting_links(rows._replace(measure=measure), 0, budget)[0] for measure in measures]
        return Links(*map(np.concatenate, zip(*forests))), True

    return search
