"""Stage 5: the clusters are the connected components of the links."""

from contextlib import nullcontext
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, drain, map_batches, numbers
from neardup.engine.sizing import Counted, Size, short_side
from neardup.io.workspace import Workspace
from neardup.kernels.core.union_find import label_components
from neardup.stages.blocks.copies import rows_of
from neardup.stages.search import Corpus, Search
from neardup.stages.verify import Verified

# About 100 bytes an edge at the peak.
MOST_EDGES_A_TASK = 5_000_000


class Clusters(NamedTuple):
    links: DataFrame  # with their `component`
    rows: DataFrame  # `component`, `node` and `id`, and `features` where some rows are dense
    size: Size


def cluster(search: Search, verified: Verified, corpus: Corpus) -> Clusters:
    """Label the links with their components, and turn their nodes back into rows."""
    workspace, (links, dense_rows, dense_bytes) = search.workspace, verified
    size = Size(rows=corpus.counts.rows, links=links.rows, bytes=dense_bytes)
    # A union-find in one task is part of the next stage's job. Only a contraction has jobs of its own.
    with workspace.stage("cluster", size) if links.rows > MOST_EDGES_A_TASK else nullcontext():
        labelled = components(workspace, links)
    rows = rows_of(corpus, labelled.select("component", "node", "partner"), size.partitions(workspace.spark))
    if dense_rows is not None:
        rows = rows.join(short_side(dense_rows, 0, dense_bytes), "node", "left")
    return Clusters(labelled, rows, size)


def components(workspace: Workspace, graph: Counted, depth: int = 0) -> DataFrame:
    """Add `component`, which is one of its nodes, to edges that have a `node` and a `partner`.

    A graph too large for one task is contracted first, after Bögeholz, Brand and Todor, "In-database connected
    component analysis" (arXiv 1802.09478): each node joins the neighbour, or itself, with the least hash. That removes
    a constant share of the nodes in each round whatever the graph's shape, so even a long chain needs few rounds.
    """
    edges = graph.frame
    if graph.rows <= MOST_EDGES_A_TASK:
        return map_batches(edges.coalesce(1), _label, edges.withColumn("component", F.col("node")).schema)

    both_ways = edges.select(F.expr("stack(2, node, partner, partner, node) as (node, partner)"))
    own_hash, best_hash = F.xxhash64("node", F.lit(depth)), F.xxhash64("best", F.lit(depth))
    best = both_ways.groupBy("node").agg(F.min_by("partner", F.xxhash64("partner", F.lit(depth))).alias("best"))
    joined = F.when(best_hash < own_hash, F.col("best")).otherwise(F.col("node"))
    merged = workspace.save("merged", best.select("node", joined.alias("into"))).frame

    moved = edges.join(merged.toDF("node", "a"), "node", "inner").join(merged.toDF("partner", "b"), "partner", "inner")
    smaller = moved.where("a != b").select(F.least("a", "b").alias("node"), F.greatest("a", "b").alias("partner"))
    labels = labels_of(components(workspace, workspace.save("edges", smaller.distinct()), depth + 1))
    expanded = moved.join(labels.toDF("a", "component"), "a", "left")
    component = F.coalesce("component", "a").alias("component")
    return workspace.save("labels", expanded.select(*edges.columns, component)).frame


def labels_of(edges: DataFrame) -> DataFrame:
    """List each `node` of labelled edges once, with its `component`."""
    return edges.select(F.explode(F.array("node", "partner")).alias("node"), "component").distinct()


def _label(batches: Batches) -> Batches:
    if held := list(batches):
        edges = drain(held)
        labels = label_components(numbers(edges["node"]), numbers(edges["partner"]))
        yield from edges.append_column("component", pa.array(labels)).to_batches(100_000)
