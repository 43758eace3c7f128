"""From links between two lists to matches that use no row twice."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.methods.base import Method
from neardup.stages.batches import Batches, map_batches
from neardup.stages.components import Checkpoint, components

# Up to this many links, one task takes them all sooner than their components could be found.
FEW_LINKS = 2_000_000


def one_to_one(links: DataFrame, count: int, method: Method, checkpoint: Checkpoint, partitions: int) -> DataFrame:
    """Of `count` links (`id`, `reference_id`, `score`), those that are taken: best first, and ties by ids.

    Links compete only within a connected component. Spark sorts them, so a task holds only one component's used ids.
    """
    links = links.select("id", "reference_id", "score")
    if count <= FEW_LINKS:
        grouped = links.withColumn("component", F.lit(0)).repartition(1)
    else:
        # Two ids with one hash would only join two components, which changes no match.
        ends = links.withColumns({"node": F.xxhash64("id"), "partner": F.xxhash64("reference_id", F.lit("reference"))})
        grouped = components(ends, count, checkpoint).repartition(partitions, "component")
    best_first = F.asc("score") if method.score_name == "distance" else F.desc("score")
    in_order = grouped.sortWithinPartitions("component", best_first, "id", "reference_id")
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
