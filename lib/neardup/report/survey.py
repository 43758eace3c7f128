"""Counts over a whole result, and the bounded choice of rows to show."""

from itertools import groupby

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from neardup.report.findings import Findings, Member, Pair, Rate, Scores, SizeClass
from neardup.report.limits import STEP_SLACK
from neardup.report.result import Published
from neardup.report.sources import Side
from neardup.stages.columns import find_column
from neardup.stages.joins import small

SCORE_STEPS = 40
# The page holds the weakest pairs of all, and the weakest of each step so that the slider always has some to show.
WEAKEST_PAIRS, PAIRS_A_STEP = 200, 10
LARGEST_CLUSTERS, MEMBERS_SHOWN = 20, 6
# Where the review sheet cannot hold every row, no one cluster may fill it.
REVIEWED_A_CLUSTER = 100
LARGEST_SINGLE_SIZE = 4
RATES_SHOWN, VALUE_CHARACTERS = 15, 200


def survey(result: Published, review_rows: int) -> Findings:
    """All but the text."""
    scores, step = _scores(result)
    sizes, members = _sizes(result)
    return Findings(
        summary=result.summary,
        settings=result.options.recorded() if result.command != "delete" else {},
        measure=result.measure,
        limit=result.limit,
        scores=scores,
        sizes=sizes,
        weakest=_weakest(result, step),
        largest=_largest(result),
        review=_review(result, review_rows, members > review_rows),
        members=members,
    )


def _naturally(*names: str) -> list[Column]:
    """Ids are text here, and 9 must come before 10."""
    return [key for name in names for key in (F.length(name), F.col(name))]


def _scores(result: Published) -> tuple[Scores, Column]:
    """Also each match's place among the steps."""
    limit, score = result.limit, F.col("score")
    # With --one-per-cluster a score can fall short of the limit.
    reach = F.abs(score - limit.perfect)
    farthest = max(result.dropped.agg(F.max(reach)).collect()[0][0] or 0, abs(limit.value - limit.perfect))
    size = limit.step(limit.perfect + farthest, SCORE_STEPS)
    steps_away = F.ceil(reach / size - STEP_SLACK)
    counts = dict(map(tuple, result.dropped.groupBy(steps_away).count().collect()))
    away = range(max(int(abs(limit.value - limit.perfect) / size + STEP_SLACK), 0, *counts), -1, -1)
    values = [round(n * size if limit.is_distance else 1 - n * size, 12) for n in away]
    return Scores(values, [counts.get(n, 0) for n in away]), away[0] - steps_away


def _sizes(result: Published) -> tuple[list[SizeClass], int]:
    """Also the number of members. In a match, a size counts the matches of a reference row."""
    clusters = result.members.groupBy("cluster_id").agg(
        (F.max("cluster_size") - int(result.is_match)).alias("size"), F.count("*").alias("lines")
    )
    size = F.col("size")
    most = F.when(size <= LARGEST_SINGLE_SIZE, size).otherwise(F.pow(2, F.length(F.bin(size - 1))).cast("long"))
    classes = clusters.groupBy(most.alias("most")).agg(F.count("*"), F.sum(size), F.sum("lines")).collect()
    counts = {line[0]: line[1:3] for line in classes}
    sizes, least = [], 1 if result.is_match else 2
    while least <= max(counts, default=0):
        last = least if least <= LARGEST_SINGLE_SIZE else 2 * (least - 1)
        sizes.append(SizeClass(least, last, *counts.get(last, (0, 0))))
        least = last + 1
    return sizes, sum(line[3] for line in classes)


def _weakest(result: Published, step: Column) -> list[Pair]:
    order = [result.strength, *_naturally("id", "duplicate_of")]
    lines = result.dropped.select("id", "duplicate_of", "score", step.alias("step"))
    ranked = lines.withColumn("place", F.row_number().over(Window.partitionBy("step").orderBy(*order)))
    found = ranked.where(F.col("place") <= WEAKEST_PAIRS).collect()
    found.sort(key=lambda line: (line["step"], line["place"]))
    return [Pair(*line[:4]) for n, line in enumerate(found) if n < WEAKEST_PAIRS or line["place"] <= PAIRS_A_STEP]


def _in_cluster_order(result: Published) -> list[Column]:
    """Each kept row, followed by those dropped for it, the weakest first."""
    keeper = F.coalesce("duplicate_of", "id")
    return [F.length(keeper), keeper, F.desc("keep"), result.strength, *_naturally("id")]


def _first_members(result: Published, lines: DataFrame, count: int) -> DataFrame:
    place = F.row_number().over(Window.partitionBy("cluster_id").orderBy(*_in_cluster_order(result)))
    return lines.withColumn("place", place).where(F.col("place") <= count)


def _largest(result: Published) -> list[list[Member]]:
    order = [F.desc("cluster_size"), *_naturally("cluster_id")]
    names = result.members.select("cluster_id", "cluster_size").distinct().orderBy(*order).limit(LARGEST_CLUSTERS)
    chosen = result.members.where(F.col("cluster_id").isin([line[0] for line in names.collect()]))
    lines = (
        _first_members(result, chosen, MEMBERS_SHOWN).orderBy(*order, "place").limit(LARGEST_CLUSTERS * MEMBERS_SHOWN)
    )
    members = [Member(*line) for line in lines.select(*Member._fields).collect()]
    return [list(cluster) for _, cluster in groupby(members, lambda member: member.cluster_id)]


def _review(result: Published, count: int, is_partial: bool) -> list[Member]:
    """Clusters in the order of their weakest match."""
    lines = result.members.withColumn("weakest", F.min(result.strength).over(Window.partitionBy("cluster_id")))
    lines = _first_members(result, lines, REVIEWED_A_CLUSTER if is_partial else count)
    lines = lines.orderBy(F.asc_nulls_last("weakest"), *_naturally("cluster_id"), "place").limit(count)
    members = [Member(*line) for line in lines.select(*Member._fields).collect()]
    return members[:-1] if is_partial and members and members[-1].keep else members


def drop_rates(result: Published, side: Side, by: str) -> list[Rate]:
    """For the most common values of a column."""
    value = F.substring(find_column(side.rows, by, "--by")[0].cast("string"), 1, VALUE_CHARACTERS).alias("value")
    dropped = result.dropped.select("id", F.lit(True).alias("dropped")).distinct()
    rows = side.rows.select(side.id, value).join(small(dropped, result.summary["dropped"]), "id", "left")
    rates = rows.groupBy("value").agg(F.count("*").alias("rows"), F.count("dropped"))
    return [Rate(*line) for line in rates.orderBy(F.desc("rows"), "value").limit(RATES_SHOWN).collect()]
