"""Connected components of the links."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.kernels.components import label_components
from neardup.stages.batches import Batches, batch_of, map_batches, numbers

# About 100 bytes an edge at the peak.
MOST_EDGES_A_TASK = 5_000_000

# Writes a DataFrame under a name, and returns it as read back, with its number of rows.
Checkpoint = Callable[[str, DataFrame], tuple[DataFrame, int]]


def components(edges: DataFrame, count: int, checkpoint: Checkpoint, depth: int = 0) -> DataFrame:
    """`node`, `component` for each end of `count` edges (`node`, `partner`). A component is named by one of its nodes.

    A graph too large for one task is contracted first, after Bögeholz, Brand and Todor, "In-database connected
    component analysis" (arXiv 1802.09478): each node joins the neighbour, or itself, with the least hash. That removes
    a constant share of the nodes in each round whatever the graph's shape, so even a long chain needs few rounds.
    """
    if count <= MOST_EDGES_A_TASK:
        return map_batches(edges.select("node", "partner").coalesce(1), _label, "node long, component long")

    both_ways = edges.select(F.expr("stack(2, node, partner, partner, node) as (node, partner)"))
    own_hash, best_hash = F.xxhash64("node", F.lit(depth)), F.xxhash64("best", F.lit(depth))
    best = both_ways.groupBy("node").agg(F.min_by("partner", F.xxhash64("partner", F.lit(depth))).alias("best"))
    joined = F.when(best_hash < own_hash, F.col("best")).otherwise(F.col("node"))
    merged, _ = checkpoint(f"merged-{depth}", best.select("node", joined.alias("into")))

    moved = edges.join(merged.toDF("node", "a"), "node", "inner").join(merged.toDF("partner", "b"), "partner", "inner")
    smaller = moved.where("a != b").select(F.least("a", "b").alias("node"), F.greatest("a", "b").alias("partner"))
    labels = components(*checkpoint(f"edges-{depth}", smaller.distinct()), checkpoint, depth + 1)
    expanded = merged.join(labels.toDF("into", "component"), "into", "left")
    return checkpoint(f"labels-{depth}", expanded.select("node", F.coalesce("component", "into").alias("component")))[0]


def _label(batches: Batches) -> Batches:
    if held := list(batches):
        nodes, labels = label_components(*map(numbers, pa.Table.from_batches(held).columns))
        for part in np.array_split(np.arange(len(nodes)), len(nodes) // 100_000 + 1):
            yield batch_of(node=nodes[part], component=labels[part])
