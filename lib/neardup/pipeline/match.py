"""Each input row's best matches in a reference: the stages of `dedup`, on links from one side to the other."""

from typing import NamedTuple

from pyspark.sql import DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import LINK_BYTES, ROW_BYTES, Corpus
from neardup.pipeline.links import Linked, find_candidates, verify_candidates
from neardup.stages.verify import find_best


class Matches(NamedTuple):
    frame: DataFrame  # the columns of matches/, and each match's `place` among its row's
    match_count: int
    matched_rows: int


def best_matches(
    workspace: Workspace, rows: Corpus, reference: Corpus, method: Method, top: int, budget: int
) -> tuple[Matches, Linked]:
    candidates = find_candidates(workspace, [rows, reference], method, budget)
    linked = verify_candidates(workspace, candidates, [rows, reference], method, find_best(top, budget), budget)
    return rank_links(workspace, linked, rows, reference, method, top), linked


def rank_links(
    workspace: Workspace, linked: Linked, rows: Corpus, reference: Corpus, method: Method, top: int
) -> Matches:
    size = (rows.counts.rows + reference.counts.rows) * ROW_BYTES + linked.link_count * LINK_BYTES
    partitions = workspace.partitions(size)

    def copies(side: Corpus, end: str, name: str) -> DataFrame:
        named = side.rows_of(linked.links.select(F.col(end).alias("component"), end), partitions)
        return named.select(F.col("node").alias(end), F.col("id").alias(name)).hint("merge")

    with workspace.stage("rank", partitions):
        by_id = Window.partitionBy("partner").orderBy("reference_id")
        partners = _first(copies(reference, "partner", "reference_id"), by_id, top)
        links = linked.links.join(partners, "partner", "inner").dropDuplicates(["partner", "node", "reference_id"])
        best = closest(links, "node", method, top).join(copies(rows, "node", "id"), "node", "inner")
        return save_matches(workspace, best, method)


def closest(links: DataFrame, key: str, method: Method, top: int) -> DataFrame:
    """The `top` best lines for each key, with their `place`. Ties go to the smallest reference id."""
    score = F.col("score").asc() if method.score_name == "distance" else F.col("score").desc()
    return _first(links, Window.partitionBy(key).orderBy(score, "reference_id"), top, "place")


def _first(lines: DataFrame, order: WindowSpec, count: int, name: str = "copy") -> DataFrame:
    return lines.withColumn(name, F.row_number().over(order)).where(F.col(name) <= count)


def save_matches(workspace: Workspace, best: DataFrame, method: Method) -> Matches:
    matches = best.select("id", "reference_id", F.col("score").alias(method.score_name), "place")
    saved, found = workspace.save("matches", matches, matched=F.count_if(F.col("place") == 1))
    return Matches(saved, found["lines"], found["matched"])
