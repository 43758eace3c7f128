"""Connected components of the links."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Checkpoint
from neardup.kernels.components import label_components
from neardup.stages.batches import Batches, drain, map_batches, numbers

# About 100 bytes an edge at the peak.
MOST_EDGES_A_TASK = 5_000_000


def components(edges: DataFrame, count: int, checkpoint: Checkpoint, depth: int = 0) -> DataFrame:
    """Add `component`, which is one of its nodes, to `count` edges that have a `node` and a `partner`.

    A graph too large for one task is contracted first, after Bögeholz, Brand and Todor, "In-database connected
    component analysis" (arXiv 1802.09478): each node joins the neighbour, or itself, with the least hash. That removes
    a constant share of the nodes in each round whatever the graph's shape, so even a long chain needs few rounds.
    """
    if count <= MOST_EDGES_A_TASK:
        return map_batches(edges.coalesce(1), _label, edges.withColumn("component", F.col("node")).schema)

    both_ways = edges.select(F.expr("stack(2, node, partner, partner, node) as (node, partner)"))
    own_hash, best_hash = F.xxhash64("node", F.lit(depth)), F.xxhash64("best", F.lit(depth))
    best = both_ways.groupBy("node").agg(F.min_by("partner", F.xxhash64("partner", F.lit(depth))).alias("best"))
    joined = F.when(best_hash < own_hash, F.col("best")).otherwise(F.col("node"))
    merged, _ = checkpoint(f"merged-{depth}", best.select("node", joined.alias("into")))

    moved = edges.join(merged.toDF("node", "a"), "node", "inner").join(merged.toDF("partner", "b"), "partner", "inner")
    smaller = moved.where("a != b").select(F.least("a", "b").alias("node"), F.greatest("a", "b").alias("partner"))
    labels = labels_of(components(*checkpoint(f"edges-{depth}", smaller.distinct()), checkpoint, depth + 1))
    expanded = moved.join(labels.toDF("a", "component"), "a", "left")
    return checkpoint(
        f"labels-{depth}", expanded.select(*edges.columns, F.coalesce("component", "a").alias("component"))
    )[0]


def labels_of(edges: DataFrame) -> DataFrame:
    """`node` and `component`, once for each end of some `components`."""
    return edges.select(F.explode(F.array("node", "partner")).alias("node"), "component").distinct()


def _label(batches: Batches) -> Batches:
    if held := list(batches):
        edges = drain(held)
        labels = label_components(numbers(edges["node"]), numbers(edges["partner"]))
        yield from edges.append_column("component", pa.array(labels)).to_batches(100_000)
