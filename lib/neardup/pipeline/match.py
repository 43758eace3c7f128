"""Each input row's best matches in a reference: the stages of `dedup`, on links from one side to the other."""

from collections.abc import Callable

from pyspark.sql import DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import Corpus
from neardup.pipeline.dedup import ROW_LINE_BYTES
from neardup.pipeline.links import PAIR_LINE_BYTES, find_buckets, find_links, rows_with_nodes
from neardup.stages.buckets import FIRST_REFERENCE
from neardup.stages.sign import with_features
from neardup.stages.verify import find_best, links_in


def _far_side(reference: Corpus) -> DataFrame:
    # Digests are inverted on one side, so that an input row is never collapsed into its copy in the reference.
    apart = {name: F.bitwise_not(name) for name in ("identity", "content", "id_hash")}
    return reference.signed.withColumns(apart | {"row": F.col("row") + FIRST_REFERENCE})


def both_sides(rows: Corpus, reference: Corpus, method: Method) -> Corpus:
    """Only reference rows keep their `id`, since the two sides' ids may differ in type."""

    def features_for(wanted: DataFrame, lines: int) -> DataFrame:
        node = F.col("node")
        far = reference.features_for(
            wanted.where(node >= FIRST_REFERENCE).withColumn("node", node - FIRST_REFERENCE), lines
        )
        near = rows.features_for(wanted.where(node < FIRST_REFERENCE), lines)
        # The sides' values may differ in type, and a store has none.
        far = with_features(far, method).withColumn("node", node + FIRST_REFERENCE)
        return with_features(near, method).unionByName(far)

    signed = _far_side(reference).unionByName(rows.signed.drop("id"), allowMissingColumns=True)
    return Corpus(signed, features_for, {"lines": rows.rows + reference.rows})


def best_matches(
    workspace: Workspace,
    rows: Corpus,
    reference: Corpus,
    method: Method,
    top: int,
    budget: int,
    check_ids: Callable[[], None],
) -> Saved:
    both = both_sides(rows, reference, method)
    shared = find_buckets(workspace, both, method, check_ids, across_sides=True)
    verified, found = find_links(workspace, both, shared, method, find_best(top, budget), budget, across_sides=True)

    with workspace.stage("rank", workspace.partitions(both.rows * ROW_LINE_BYTES + found["links"] * PAIR_LINE_BYTES)):
        copies = rows_with_nodes(_far_side(reference), shared).select(
            F.col("node").alias("partner"), F.col("id").alias("reference_id")
        )
        copies = _first(copies, Window.partitionBy("partner").orderBy("reference_id"), top)
        links = links_in(verified).dropDuplicates(["node", "partner"]).join(copies, "partner", "inner")
        best = closest(links, "node", method, top)
        saved = save_matches(workspace, rows_with_nodes(rows.signed, shared).join(best, "node", "inner"), method)
    return Saved(saved.frame, saved.figures | found["summary"])


def closest(links: DataFrame, key: str, method: Method, top: int) -> DataFrame:
    """The `top` best lines for each key, with their `place`. Ties go to the smallest reference id."""
    score = F.col("score").asc() if method.score_name == "distance" else F.col("score").desc()
    return _first(links, Window.partitionBy(key).orderBy(score, "reference_id"), top, "place")


def _first(lines: DataFrame, order: WindowSpec, count: int, name: str = "copy") -> DataFrame:
    return lines.withColumn(name, F.row_number().over(order)).where(F.col(name) <= count)


def save_matches(workspace: Workspace, best: DataFrame, method: Method) -> Saved:
    """The frame has `place` beside the columns of matches/."""
    lines = best.select("id", "reference_id", F.col("score").alias(method.score_name), "place")
    return workspace.save("matches", lines, matched=F.count_if(F.col("place") == 1))
