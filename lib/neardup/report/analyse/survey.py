"""Counts over a whole result, and the bounded choice of rows to show."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from neardup.engine.sizing import short_side
from neardup.report.findings import Cluster, Findings, Member, Pair, Rate, Scores, SizeClass, Unmatched
from neardup.report.limits import STEP_SLACK
from neardup.report.load.result import Outcome, naturally
from neardup.report.load.sources import Side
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


def at_once(*queries: Callable[[], Any]) -> list[Any]:
    """A small query spends most of its time in being planned, on one core."""
    with ThreadPoolExecutor(len(queries)) as threads:
        return list(threads.map(lambda query: query(), queries))


def survey(result: Outcome, review_rows: int) -> Findings:
    """All but the text."""
    size = _step_size(result)
    steps_away = F.ceil(F.abs(F.col("score") - result.limit.perfect) / size - STEP_SLACK)
    clusters = result.members.groupBy("cluster_id").agg(
        F.max("cluster_size").alias("size"),
        F.count("*").alias("lines"),
        F.count_if("keep").alias("kept"),
        F.min(result.strength).alias("weakest"),
    )

    def sizes_and_review() -> tuple[list[SizeClass], int, list[Member]]:
        sizes, members = _sizes(result, clusters)
        return sizes, members, _review(result, clusters, review_rows, members > review_rows)

    (sizes, members, review), (scores, weakest), largest = at_once(
        sizes_and_review,
        lambda: ((scores := _scores(result, size, steps_away)), _weakest(result, len(scores.values) - 1 - steps_away)),
        lambda: _largest(result, clusters),
    )
    return Findings(
        summary=result.summary,
        measure=result.measure,
        limit=result.limit,
        scores=scores,
        sizes=sizes,
        weakest=weakest,
        largest=largest,
        review=review,
        members=members,
    )


def _step_size(result: Outcome) -> float:
    limit = result.limit
    farthest = abs(limit.value - limit.perfect)
    if not result.options or getattr(result.options, "one_per_cluster", False):  # scores can fall short of the limit
        farthest = max(result.dropped.agg(F.max(F.abs(F.col("score") - limit.perfect))).collect()[0][0] or 0, farthest)
    return limit.step(limit.perfect + farthest, SCORE_STEPS)


def _scores(result: Outcome, size: float, steps_away: Column) -> Scores:
    limit = result.limit
    counts = dict(map(tuple, result.dropped.groupBy(steps_away).count().collect()))
    away = range(max(int(abs(limit.value - limit.perfect) / size + STEP_SLACK), 0, *counts), -1, -1)
    values = [round(n * size if limit.is_distance else 1 - n * size, 12) for n in away]
    return Scores(values, [counts.get(n, 0) for n in away])


def _sizes(result: Outcome, clusters: DataFrame) -> tuple[list[SizeClass], int]:
    """Also the number of members. In a match, a size counts the matches of a reference row."""
    size = F.col("size") - 1 if result.is_match else F.col("size")
    most = F.when(size <= LARGEST_SINGLE_SIZE, size).otherwise(F.pow(2, F.length(F.bin(size - 1))).cast("long"))
    classes = clusters.groupBy(most.alias("most")).agg(F.count("*"), F.sum(size), F.sum("lines")).collect()
    counts = {line[0]: line[1:3] for line in classes}
    sizes, least = [], 1 if result.is_match else 2
    while least <= max(counts, default=0):
        last = least if least <= LARGEST_SINGLE_SIZE else 2 * (least - 1)
        sizes.append(SizeClass(least, last, *counts.get(last, (0, 0))))
        least = last + 1
    return sizes, sum(line[3] for line in classes)


def _weakest(result: Outcome, step: Column) -> list[Pair]:
    order = [result.strength, *naturally("id", "duplicate_of")]
    lines = result.dropped.select("id", "duplicate_of", "score", step.alias("step"))
    ranked = lines.withColumn("place", F.row_number().over(Window.partitionBy("step").orderBy(*order)))
    found = ranked.where(F.col("place") <= WEAKEST_PAIRS).collect()
    found.sort(key=lambda line: (line["step"], line["place"]))
    first = len(found) if len(found) <= MOST_PAIRS else WEAKEST_PAIRS
    return [Pair(*line[:4]) for n, line in enumerate(found) if n < first or line["place"] <= PAIRS_A_STEP]


def _in_cluster_order(result: Outcome) -> list[Column]:
    """Each kept row, followed by those dropped for it, the weakest first."""
    keeper = F.coalesce("duplicate_of", "id")
    return [F.length(keeper), keeper, F.desc("keep"), result.strength, *naturally("id")]


def _first_members(result: Outcome, clusters: DataFrame, order: list[Column], wanted: int, each: int) -> DataFrame:
    """The first members of the first clusters, with their cluster's figures."""
    order = [*order, *naturally("cluster_id")]
    lines = result.members.join(clusters.orderBy(*order).limit(wanted).hint("broadcast"), "cluster_id", "inner")
    place = F.row_number().over(Window.partitionBy("cluster_id").orderBy(*_in_cluster_order(result)))
    return lines.withColumn("place", place).where(F.col("place") <= each).orderBy(*order, "place")


def _largest(result: Outcome, clusters: DataFrame) -> list[Cluster]:
    lines = _first_members(result, clusters, [F.desc("size")], LARGEST_CLUSTERS, MEMBERS_SHOWN)
    found = lines.limit(LARGEST_CLUSTERS * MEMBERS_SHOWN).select("kept", *Member._fields).collect()
    by_cluster = groupby(found, lambda line: (line["cluster_id"], line["kept"]))
    return [Cluster(kept, [Member(*line[1:]) for line in members]) for (_, kept), members in by_cluster]


def _review(result: Outcome, clusters: DataFrame, count: int, is_partial: bool) -> list[Member]:
    """Clusters in the order of their weakest match."""
    each = REVIEWED_A_CLUSTER if is_partial else count
    lines = _first_members(result, clusters, [F.asc_nulls_last("weakest")], count, each).limit(count)
    members = [Member(*line) for line in lines.select(*Member._fields).collect()]
    return members[:-1] if is_partial and members and members[-1].keep else members


def unmatched(side: Side, matched: DataFrame, count: int, in_all: int) -> Unmatched:
    """The first rows of a side that are not among its `count` matched ids."""
    ids = side.rows.select(side.id).join(short_side(matched.toDF("id"), count), "id", "left_anti")
    return Unmatched(
        in_all - count, [line[0] for line in ids.orderBy(*naturally("id")).limit(UNMATCHED_SHOWN).collect()]
    )


def rates_by(side: Side, by: str, ids: DataFrame, count: int) -> list[Rate]:
    """The share of rows that have one of these ids, for the most common values of a column."""
    value = F.substring(find_column(side.rows, by, "--by")[0].cast("string"), 1, VALUE_CHARACTERS).alias("value")
    marked = ids.select("id", F.lit(True).alias("marked")).distinct()
    rows = side.rows.select(side.id, value).join(short_side(marked, count), "id", "left")
    rates = rows.groupBy("value").agg(F.count("*").alias("rows"), F.count("marked"))
    return [Rate(*line) for line in rates.orderBy(F.desc("rows"), "value").limit(RATES_SHOWN).collect()]
