"""From links between two lists to matches that use no row twice."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, map_batches
from neardup.engine.sizing import Counted, Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.stages.cluster import components
from neardup.stages.search import Search

# Up to this many links, one task takes them all sooner than their components could be found.
FEW_LINKS = 2_000_000


def best_first(method: Method) -> Column:
    return F.asc("score") if method.score_name == "distance" else F.desc("score")


def one_to_one(search: Search, links: DataFrame, inputs: DataFrame, partners: DataFrame) -> DataFrame:
    """Match rows one to one. `inputs` and `partners` give the ids of each node, since copies compete too."""
    workspace, method, budget = search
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
    return taken_greedily(workspace, Counted(named, count), method)


def taken_greedily(workspace: Workspace, pairs: Counted, method: Method) -> DataFrame:
    """Take links (`id`, `reference_id`, `score`) best first, with ties by ids, unless one of their rows is used.

    Links compete only within a connected component. Spark sorts them, so a task holds only one component's used ids.
    """
    links = pairs.frame.select("id", "reference_id", "score")
    if pairs.rows <= FEW_LINKS:
        grouped = links.withColumn("component", F.lit(0)).repartition(1)
    else:
        # Two ids with one hash would only join two components, which changes no match.
        ends = links.withColumns({"node": F.xxhash64("id"), "partner": F.xxhash64("reference_id", F.lit("reference"))})
        partitions = Size(links=pairs.rows).partitions(workspace.spark)
        grouped = components(workspace, Counted(ends, pairs.rows)).repartition(partitions, "component")
    in_order = grouped.sortWithinPartitions("component", best_first(method), "id", "reference_id")
    return map_batches(in_order.select("component", *links.columns), _take_greedily, links.schema)


def _take_greedily(batches: Batches) -> Batches:
    current, used_rows, used_references = None, set[object](), set[object]()
    for batch in batches:
        taken = []
        for component, row, reference in zip(*(column.to_pylist() for column in batch.columns[:3])):
            if component != current:
                current, used_rows, used_references = component, set(), set()
            taken.append(row not in used_rows and reference not in used_references)
            if taken[-1]:
                used_rows.add(row)
                used_references.add(reference)
        yield batch.select(["id", "reference_id", "score"]).filter(taken)
