"""From the links of a `match` to each input row's best reference rows."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from neardup.engine.sizing import Counted, Size
from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.settings.match import MatchOptions
from neardup.stages.blocks.copies import rows_of
from neardup.stages.match.one_to_one import best_first, one_to_one
from neardup.stages.search import Corpus, Search


class Matches(NamedTuple):
    frame: DataFrame  # the columns of matches/
    match_count: int
    matched: Counted  # the `id` of each input row that has a match


def rank_matches(search: Search, links: Counted, sides: Sequence[Corpus], options: MatchOptions) -> Matches:
    """Turn the links' nodes into ids, and save the `top` matches of each row, or those that are one to one."""
    workspace, method, _ = search
    size = Size(rows=sum(side.counts.rows for side in sides), links=links.rows)
    with workspace.stage("rank", size, few_rows=size.fits_one_task) as partitions:
        distinct = links.frame.dropDuplicates(["node", "partner"])
        inputs = _ids_at(links.frame, "node", sides[0], "id", partitions)
        partners = _ids_at(links.frame, "partner", sides[1], "reference_id", partitions)
        if options.one_to_one:
            best = one_to_one(search, distinct, inputs, partners).withColumn("place", F.lit(1))
        else:
            partners = _first(partners, Window.partitionBy("partner").orderBy("reference_id"), options.top, "copy")
            best = closest(distinct.join(partners, "partner", "inner"), "node", method, options.top)
            best = best.join(inputs, "node", "inner")
        return save_matches(workspace, best, method)


def closest(links: DataFrame, key: str, method: Method, top: int) -> DataFrame:
    """Keep the `top` best links of each key, with their `place`. Ties go to the smallest reference id."""
    return _first(links, Window.partitionBy(key).orderBy(best_first(method), "reference_id"), top, "place")


def save_matches(workspace: Workspace, best: DataFrame, method: Method) -> Matches:
    matches = best.select("id", "reference_id", F.col("score").alias(method.score_name), "place")
    saved = workspace.save("matches", matches, matched="count_if(place = 1)")
    matched = Counted(saved.frame.where("place = 1").select("id"), saved.metrics["matched"])
    return Matches(saved.frame.drop("place"), saved.rows, matched)


def _ids_at(links: DataFrame, end: str, side: Corpus, name: str, partitions: int) -> DataFrame:
    """List the ids that the nodes at one `end` of the links stand for."""
    named = rows_of(side, links.selectExpr(f"{end} as component", end), partitions)
    return named.selectExpr(f"node as {end}", f"id as {name}").hint("merge")


def _first(rows: DataFrame, order: WindowSpec, count: int, name: str) -> DataFrame:
    return rows.withColumn(name, F.row_number().over(order)).where(F.col(name) <= count)
