"""Each input row's best matches in a reference: the stages of `dedup`, on links from one side to the other."""

from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import LINK_BYTES, ROW_BYTES, Corpus
from neardup.pipeline.links import Linked, find_candidates, verify_candidates
from neardup.settings.match import MatchOptions
from neardup.stages.one_to_one import one_to_one
from neardup.stages.verify import find_best


class Matches(NamedTuple):
    frame: DataFrame  # the columns of matches/, and each match's `place` among its row's
    match_count: int
    matched_rows: int


def best_matches(
    workspace: Workspace, rows: Corpus, reference: Corpus, method: Method, options: MatchOptions
) -> tuple[Matches, Linked]:
    sides, budget = [rows, reference], options.max_comparisons
    top = reference.counts.rows if options.one_to_one else options.top
    candidates = find_candidates(workspace, sides, method, budget)
    linked = verify_candidates(workspace, candidates, sides, method, partial(find_best, top), budget)
    size = (rows.counts.rows + reference.counts.rows) * ROW_BYTES + linked.link_count * LINK_BYTES
    partitions = workspace.partitions(size)
    with workspace.stage("rank", partitions, few_rows=partitions == 1):
        links = linked.links.dropDuplicates(["node", "partner"])
        inputs = _ids_at(linked.links, "node", rows, "id", partitions)
        partners = _ids_at(linked.links, "partner", reference, "reference_id", partitions)
        if options.one_to_one:
            best = _each_used_once(workspace, links, inputs, partners, method, budget)
        else:
            partners = _first(partners, Window.partitionBy("partner").orderBy("reference_id"), top)
            best = closest(links.join(partners, "partner", "inner"), "node", method, top).join(inputs, "node", "inner")
        return save_matches(workspace, best, method), linked


def _ids_at(links: DataFrame, end: str, side: Corpus, name: str, partitions: int) -> DataFrame:
    """The rows that one end of the links stands for."""
    named = side.rows_of(links.selectExpr(f"{end} as component", end), partitions)
    return named.selectExpr(f"node as {end}", f"id as {name}").hint("merge")


def _each_used_once(
    workspace: Workspace, links: DataFrame, inputs: DataFrame, partners: DataFrame, method: Method, budget: int
) -> DataFrame:
    """Copies compete with each other, so each gets its own links."""
    inputs, partners = workspace.save("inputs", inputs).frame, workspace.save("partners", partners).frame
    copies = links.join(inputs.groupBy("node").agg(F.expr("count(1) as a")), "node", "inner")
    copies = copies.join(partners.groupBy("partner").agg(F.expr("count(1) as b")), "partner", "inner")
    count = copies.agg(F.expr("sum(a * b)")).collect()[0][0] or 0
    if count > budget:
        raise InputError(
            f"one to one, {count:,} pairs would compete, which is over --max-comparisons {budget:,}. "
            "Run dedup on each list first, raise --threshold, or raise the limit."
        )
    named = links.join(inputs, "node", "inner").join(partners, "partner", "inner")
    taken = one_to_one(named, count, method, workspace.checkpoint, workspace.partitions(count * LINK_BYTES))
    return taken.withColumn("place", F.lit(1))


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
