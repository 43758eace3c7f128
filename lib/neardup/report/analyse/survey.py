"""Counts over a whole result, and the bounded choice of rows to show."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from neardup.engine.sizing import short_side
from neardup.report.findings import Cluster, Findings, Member, Pair, Rate, Scores, SizeClass, Unmatched
from neardup.report.load.inputs import InputSide
from neardup.report.load.result import OpenedResult, natural_order
from neardup.report.threshold import STEP_SLACK
from neardup.rows.expressions import find_column

SCORE_STEPS = 40
# The page holds the weakest pairs of all, and the weakest of each step so that the slider always has some to show.
WEAKEST_PAIRS, PAIRS_A_STEP = 200, 10
MOST_PAIRS = WEAKEST_PAIRS + PAIRS_A_STEP * SCORE_STEPS
LARGEST_CLUSTERS, MEMBERS_SHOWN, UNMATCHED_SHOWN = 20, 25, 500
# Where the review sheet cannot hold every row, no one cluster may fill it.
REVIEWED_A_CLUSTER = 100
LARGEST_SINGLE_SIZE = 4
RATES_SHOWN, VALUE_CHARACTERS = 15, 200


def in_parallel(*queries: Callable[[], Any]) -> list[Any]:
    """Run queries in threads, since a small one spends most of its time in being planned, on one core."""
    with ThreadPoolExecutor(len(queries)) as threads:
        return list(threads.map(lambda query: query(), queries))


def survey_clusters(result: OpenedResult, review_rows: int) -> Findings:
    """Count a result's scores and cluster sizes, and choose the rows to show. Their text is read later."""
    size = _step_size(result)
    steps_away = F.ceil(F.abs(F.col("score") - result.threshold.perfect) / size - STEP_SLACK)
    clusters = result.members.groupBy("cluster_id").agg(
        F.max("cluster_size").alias("size"),
        F.count("*").alias("listed"),
        F.count_if("keep").alias("kept"),
        F.min(result.strength).alias("weakest"),
    )

    def sizes_and_review() -> tuple[list[SizeClass], int, list[Member]]:
        sizes, members = _sizes(result, clusters)
        return sizes, members, _review(result, clusters, review_rows, members > review_rows)

    (sizes, members, review), (scores, weakest), largest = in_parallel(
        sizes_and_review,
        lambda: ((scores := _scores(result, size, steps_away)), _weakest(result, len(scores.values) - 1 - steps_away)),
        lambda: _largest(result, clusters),
    )
    return Findings(
        summary=result.summary,
        measure=result.measure,
        threshold=result.threshold,
        scores=scores,
        sizes=sizes,
        weakest=weakest,
        largest=largest,
        review=review,
        members=members,
    )


def _step_size(result: OpenedResult) -> float:
    threshold = result.threshold
    farthest = abs(threshold.value - threshold.perfect)
    if not result.options or getattr(result.options, "one_per_cluster", False):  # scores can fall short of it
        weakest = result.dropped.agg(F.max(F.abs(F.col("score") - threshold.perfect))).collect()[0][0]
        farthest = max(weakest or 0, farthest)
    return threshold.step(threshold.perfect + farthest, SCORE_STEPS)


def _scores(result: OpenedResult, size: float, steps_away: Column) -> Scores:
    threshold = result.threshold
    counts = dict(map(tuple, result.dropped.groupBy(steps_away).count().collect()))
    away = range(max(int(abs(threshold.value - threshold.perfect) / size + STEP_SLACK), 0, *counts), -1, -1)
    values = [round(n * size if threshold.is_distance else 1 - n * size, 12) for n in away]
    return Scores(values, [counts.get(n, 0) for n in away])


def _sizes(result: OpenedResult, clusters: DataFrame) -> tuple[list[SizeClass], int]:
    """Count clusters by size, and their listed members. In a match, a size counts the matches of a reference row."""
    size = F.col("size") - 1 if result.is_match else F.col("size")
    most = F.when(size <= LARGEST_SINGLE_SIZE, size).otherwise(F.pow(2, F.length(F.bin(size - 1))).cast("long"))
    classes = clusters.groupBy(most.alias("most")).agg(F.count("*"), F.sum(size), F.sum("listed")).collect()
    counts = {row[0]: row[1:3] for row in classes}
    sizes, least = [], 1 if result.is_match else 2
    while least <= max(counts, default=0):
        last = least if least <= LARGEST_SINGLE_SIZE else 2 * (least - 1)
        sizes.append(SizeClass(least, last, *counts.get(last, (0, 0))))
        least = last + 1
    return sizes, sum(row[3] for row in classes)


def _weakest(result: OpenedResult, step: Column) -> list[Pair]:
    order = [result.strength, *natural_order("id", "duplicate_of")]
    rows = result.dropped.select("id", "duplicate_of", "score", step.alias("step"))
    ranked = rows.withColumn("rank", F.row_number().over(Window.partitionBy("step").orderBy(*order)))
    found = ranked.where(F.col("rank") <= WEAKEST_PAIRS).collect()
    found.sort(key=lambda row: (row["step"], row["rank"]))
    first = len(found) if len(found) <= MOST_PAIRS else WEAKEST_PAIRS
    return [Pair(*row[:4]) for n, row in enumerate(found) if n < first or row["rank"] <= PAIRS_A_STEP]


def _first_members(result: OpenedResult, clusters: DataFrame, order: list[Column], wanted: int, each: int) -> DataFrame:
    """Select the first members of the first clusters: each kept row, then those dropped for it, the weakest first."""
    order = [*order, *natural_order("cluster_id")]
    rows = result.members.join(clusters.orderBy(*order).limit(wanted).hint("broadcast"), "cluster_id", "inner")
    keeper = F.coalesce("duplicate_of", "id")
    in_cluster = F.length(keeper), keeper, F.desc("keep"), result.strength, *natural_order("id")
    rank = F.row_number().over(Window.partitionBy("cluster_id").orderBy(*in_cluster))
    return rows.withColumn("rank", rank).where(F.col("rank") <= each).orderBy(*order, "rank")


def _largest(result: OpenedResult, clusters: DataFrame) -> list[Cluster]:
    rows = _first_members(result, clusters, [F.desc("size")], LARGEST_CLUSTERS, MEMBERS_SHOWN)
    found = rows.limit(LARGEST_CLUSTERS * MEMBERS_SHOWN).select("kept", *Member._fields).collect()
    by_cluster = groupby(found, lambda row: (row["cluster_id"], row["kept"]))
    return [Cluster(kept, [Member(*row[1:]) for row in members]) for (_, kept), members in by_cluster]


def _review(result: OpenedResult, clusters: DataFrame, count: int, is_partial: bool) -> list[Member]:
    """Choose the rows of the review sheet, by cluster, in the order of each cluster's weakest match."""
    each = REVIEWED_A_CLUSTER if is_partial else count
    rows = _first_members(result, clusters, [F.asc_nulls_last("weakest")], count, each).limit(count)
    members = [Member(*row) for row in rows.select(*Member._fields).collect()]
    return members[:-1] if is_partial and members and members[-1].keep else members


def unmatched(side: InputSide, matched: DataFrame, count: int, in_all: int) -> Unmatched:
    """Find the first rows of a side that are not among its `count` matched ids."""
    ids = side.rows.select(side.id).join(short_side(matched.toDF("id"), count), "id", "left_anti")
    first = ids.orderBy(*natural_order("id")).limit(UNMATCHED_SHOWN).collect()
    return Unmatched(in_all - count, [row[0] for row in first])


def rates_by(side: InputSide, by: str, ids: DataFrame, count: int) -> list[Rate]:
    """Count all rows, and those with one of these ids, for the most common values of a column."""
    value = F.substring(find_column(side.rows, by, "--by")[0].cast("string"), 1, VALUE_CHARACTERS).alias("value")
    marked = ids.select("id", F.lit(True).alias("marked")).distinct()
    rows = side.rows.select(side.id, value).join(short_side(marked, count), "id", "left")
    rates = rows.groupBy("value").agg(F.count("*").alias("rows"), F.count("marked"))
    return [Rate(*row) for row in rates.orderBy(F.desc("rows"), "value").limit(RATES_SHOWN).collect()]
