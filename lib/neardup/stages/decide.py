"""Keep verdicts: one sweep over each cluster, in keep order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from neardup.kernels.digests import confine
from neardup.kernels.grouping import as_words, first_equal, positions_in
from neardup.kernels.linking import Links
from neardup.kernels.ragged import from_arrow
from neardup.kernels.verdicts import KEPT, Verdicts, sweep
from neardup.methods.base import Method
from neardup.stages import batches as batching
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.ordering import Ordering
from neardup.stages.verify import explaining_budget

SWEPT = ["component", "node", "partner", "score", "row", "id", "cluster_id", "cluster_size", "features"]


@dataclass(frozen=True)
class Order:
    """Who is kept, and who names a cluster. The smallest id settles both last."""

    keep: Sequence[Ordering] = ()
    # Columns by which the smallest member gives its id to the cluster.
    naming: Sequence[str] = ()


def cluster_lines(rows: DataFrame, links: DataFrame, labels: DataFrame, order: Order) -> DataFrame:
    """The links and the rows (from `with_nodes`) of every cluster, each with its `component`."""
    carried = {"id", *order.naming, *(ordering.column for ordering in order.keep)}
    lines = rows.select("node", "has_copies", "row", *sorted(carried)).unionByName(links, allowMissingColumns=True)
    labelled = lines.join(labels, "node", "left").where(F.col("component").isNotNull() | F.col("has_copies"))
    return labelled.withColumn("component", F.coalesce("component", "node")).drop("has_copies")


def decide(
    lines: DataFrame, dense: DataFrame | None, order: Order, method: Method, budget: int, partitions: int
) -> DataFrame:
    """A line for each row of a cluster, and one with a null `keep` for each link that no verdict names already.

    `leader` is the `row` that comes first in its cluster.
    """
    is_row = F.col("row").isNotNull()
    if dense is None:
        lines = lines.withColumn("features", F.lit(None).cast("binary"))
    else:
        lines = lines.withColumn("holder", F.when(is_row, F.col("node")))
        lines = lines.join(dense.withColumnRenamed("node", "holder"), "holder", "left")
    cluster = Window.partitionBy("component")
    smallest = F.min("id").over(cluster)
    if order.naming:
        smallest = F.min(F.when(is_row, F.struct(*order.naming, "id"))).over(cluster)["id"]
    sort = [F.col("component"), is_row, *(ordering.sort_key() for ordering in order.keep), F.col("id")]
    in_order = (
        lines.repartition(partitions, "component")
        .sortWithinPartitions(*sort)
        .withColumns({"cluster_id": smallest, "cluster_size": F.count("row").over(cluster)})
        .sortWithinPartitions(*sort)  # free, unless a Spark version lets the window disturb the order
        .select(*SWEPT)
    )
    id_type = lines.schema["id"].dataType.simpleString()
    schema = (
        f"row long, leader long, id {id_type}, cluster_id {id_type}, cluster_size long, keep boolean, "
        f"duplicate_of {id_type}, score double"
    )
    wide = "" if dense is None else "features"
    return map_batches(in_order, lambda batches: _decide_partition(batches, method, budget), schema, wide)


def _decide_partition(batches: Batches, method: Method, budget: int) -> Batches:
    """A cluster may span chunks. What later rows depend on is carried over and swept again, with the same outcome."""
    held: list[pa.RecordBatch] = []
    carried_lines = carried_bytes = new_bytes = 0
    with explaining_budget(budget):
        for batch in batches:
            held.append(batch)
            new_bytes += batch.nbytes
            # Waiting for as much again as was carried keeps the total work linear.
            if new_bytes >= max(batching.CHUNK_BYTES, carried_bytes):
                chunk = _Chunk(batching.drain(held), method, budget)
                yield from chunk.results(carried_lines, is_last=False)
                carried = chunk.still_needed()
                del chunk
                held, carried_lines, carried_bytes, new_bytes = carried.to_batches(), len(carried), carried.nbytes, 0
        if held:
            yield from _Chunk(batching.drain(held), method, budget).results(carried_lines, is_last=True)


class _Chunk:
    """The sweep of some whole clusters and the start of one more. Rows are numbered by their place in `self.rows`."""

    def __init__(self, lines: pa.Table, method: Method, budget: int) -> None:
        self.lines = lines
        is_row, nodes = numbers(lines["row"].is_valid()), numbers(lines["node"])
        self.rows, self.link_lines = np.flatnonzero(is_row), np.flatnonzero(~is_row)
        self.component = numbers(lines["component"])
        self.original = first_equal(nodes[self.rows])

        ends = positions_in(nodes[self.rows], np.append(nodes[self.link_lines], numbers(lines["partner"].drop_null())))
        later, earlier = ends.reshape(2, -1).max(axis=0), ends.reshape(2, -1).min(axis=0)
        # Groups overlap, so a link can have been found twice. One whose rows are still to come waits.
        usable = (first_equal(later, earlier) == np.arange(len(later))) & (earlier >= 0)
        self.links = Links(later[usable], earlier[usable], numbers(lines["score"].drop_null())[usable])
        self.waiting = self.link_lines[earlier < 0]

        is_original = self.original == np.arange(len(self.rows))
        self.dense = np.flatnonzero(is_original & (from_arrow(lines["features"]).sizes[self.rows] > 0))
        signed = method.signed_rows(from_arrow(lines["features"].take(self.rows[self.dense]), np.uint64))
        confine(signed.keys, as_words(self.component[self.rows[self.dense]] + 1))
        self.verdicts: Verdicts = sweep(self.original, self.links, self.dense, signed, budget)

    def results(self, carried_lines: int, is_last: bool) -> Iterator[pa.RecordBatch]:
        component, (keeper, score) = self.component[self.rows], self.verdicts
        unfinished = self.component[self.waiting]
        if len(unfinished) and (is_last or (unfinished != self.component[-1]).any()):
            raise RuntimeError("a linked row is missing from the scratch files")
        new = np.flatnonzero(self.rows >= carried_lines)
        kept = keeper[new] == KEPT
        lines = self.lines.drop_columns("features").take(self.rows[new])
        yield batch_of(
            row=lines["row"],
            leader=self.lines["row"].take(self.rows[first_equal(component)[new]]),
            id=lines["id"],
            cluster_id=lines["cluster_id"],
            cluster_size=lines["cluster_size"],
            keep=pa.array(kept),
            duplicate_of=self.lines["id"].take(pa.array(self.rows[keeper[new]], mask=kept)),
            score=pa.array(score[new], mask=kept),
        )
        a, b, link_score = self.links
        extra = (keeper[a] != b) & (is_last | (component[a] != self.component[-1]))
        no_number, ids = pa.nulls(int(extra.sum()), pa.int64()), self.lines["id"]
        yield batch_of(
            row=no_number,
            leader=no_number,
            id=ids.take(self.rows[a[extra]]),
            cluster_id=pa.nulls(len(no_number), ids.type),
            cluster_size=no_number,
            keep=pa.nulls(len(no_number), pa.bool_()),
            duplicate_of=ids.take(self.rows[b[extra]]),
            score=link_score[extra],
        )

    def still_needed(self) -> pa.Table:
        """Of the last cluster: its links and its first copies. A dropped dense row trades its features for a link."""
        is_open = self.component == self.component[-1]
        firsts = np.flatnonzero(is_open[self.rows] & (self.original == np.arange(len(self.rows))))
        keeper, score = self.verdicts
        traded = self.dense[is_open[self.rows[self.dense]] & (keeper[self.dense] != KEPT)]
        nodes = numbers(self.lines["node"])[self.rows]
        known = {
            "component": self.component[self.rows[traded]],
            "node": nodes[traded],
            "partner": nodes[keeper[traded]],
            "score": score[traded],
        }
        schema = self.lines.schema
        new_links = pa.table(
            [known.get(field.name, pa.nulls(len(traded), field.type)) for field in schema], schema=schema
        )
        lines = np.append(self.link_lines[is_open[self.link_lines]], self.rows[firsts])
        is_dropped = np.append(np.zeros(len(lines) - len(firsts), bool), keeper[firsts] != KEPT)
        features = self.lines["features"].take(pa.array(lines, mask=is_dropped))
        rest = self.lines.drop_columns("features").take(lines).append_column(schema.field("features"), features)
        return pa.concat_tables([new_links, rest])
