"""Keep verdicts: one sweep over each cluster, in keep order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.kernels.grouping import as_words, first_equal, is_first, positions_in, ragged_by
from neardup.kernels.linking import Links
from neardup.kernels.ragged import from_arrow
from neardup.kernels.verdicts import KEPT, sweep
from neardup.methods.base import Method
from neardup.stages.batches import Batches, batch_of, numbers
from neardup.stages.cogroup import Chunks, map_groups
from neardup.stages.features import sign_features
from neardup.stages.ordering import Ordering
from neardup.stages.verify import explaining_budget

# A row of a cluster. `leader` comes first in the cluster. `others` are the earlier rows, but for `duplicate_of`, to
# which it has a listed link.
VERDICTS = (
    "id {id}, cluster_id {id}, cluster_size long, keep boolean, duplicate_of {id}, score double, "
    "leader {id}, others array<{id}>, other_scores array<double>"
)


@dataclass(frozen=True)
class Order:
    """Who is kept, and who names a cluster. The smallest id settles both last."""

    keep: Sequence[Ordering] = ()
    # Columns by which the smallest member gives its id to the cluster.
    naming: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        return sorted({*self.naming, *(ordering.column for ordering in self.keep)})


def decide(links: DataFrame, rows: DataFrame, order: Order, method: Method, budget: int, partitions: int) -> DataFrame:
    """`VERDICTS`. Links and rows have their `component`, and rows their `node`, `id` and the order's columns.

    Where some rows are dense, the rows have `features` too.
    """
    smallest, over = "min(id)", "over (partition by component)"
    if order.naming:
        smallest = f"min_by(id, if(id is null, null, struct({', '.join(order.naming)}, id)))"
    swept = [name for name in (*rows.columns, "cluster_id", "cluster_size") if name not in order.columns]
    return map_groups(
        [links, rows],
        "component",
        [*(ordering.sort_key() for ordering in order.keep), "id", "node", "partner"],
        partitions,
        lambda chunks: sweep_clusters(([links, rows.select(swept)] for links, rows in chunks), method, budget),
        VERDICTS.format(id=rows.schema["id"].dataType.simpleString()),
        wide="features" if "features" in swept else "",
        streams_last=True,
        over_group={"cluster_id": F.expr(f"{smallest} {over}"), "cluster_size": F.expr(f"count(id) {over}")},
    )


def pairs_in(verdicts: DataFrame) -> DataFrame:
    """`id_a`, `id_b`, `score`: each dropped row with its keeper, and the other listed links."""
    ends = "inline(arrays_zip(array_append(others, duplicate_of), array_append(other_scores, score))) as (other, score)"
    pairs = verdicts.selectExpr("id", ends).where("other is not null")
    return pairs.selectExpr("least(id, other) as id_a", "greatest(id, other) as id_b", "score")


def sweep_clusters(chunks: Chunks, method: Method, budget: int) -> Batches:
    """A cluster may span chunks. What later rows depend on is carried over and swept again, with the same outcome."""
    held: list[Sequence[pa.Table]] = []
    carried_rows = carried_bytes = new_bytes = 0
    with explaining_budget(budget):
        for chunk in chunks:
            held.append(chunk)
            new_bytes += sum(table.nbytes for table in chunk)
            # Waiting for as much again as was carried keeps the total work linear.
            if new_bytes >= carried_bytes:
                swept = _Sweep(held, method, budget)
                yield swept.verdicts(carried_rows)
                links, rows = swept.still_needed()
                del swept
                held, carried_rows, carried_bytes, new_bytes = [[links, rows]], len(rows), links.nbytes + rows.nbytes, 0
        if new_bytes:
            yield _Sweep(held, method, budget).verdicts(carried_rows)


class _Sweep:
    """Some whole clusters and the start of one more. A row is known here by its position."""

    def __init__(self, held: list[Sequence[pa.Table]], method: Method, budget: int) -> None:
        self.links, self.rows = links, rows = [pa.concat_tables(tables).combine_chunks() for tables in zip(*held)]
        held.clear()
        self.component, self.node = numbers(rows["component"]), numbers(rows["node"])
        self.original = first_equal(self.node)

        ends = positions_in(self.node, np.append(numbers(links["node"]), numbers(links["partner"]))).reshape(2, -1)
        later, earlier = ends.max(axis=0), ends.min(axis=0)
        # Buckets overlap, so a link can have been found twice. One whose rows are still to come waits.
        usable = is_first(later, earlier) & (earlier >= 0)
        self.listed = Links(later[usable], earlier[usable], numbers(links["score"])[usable])

        features = from_arrow(rows["features"] if "features" in rows.column_names else pa.nulls(len(rows)), np.uint64)
        self.dense = np.flatnonzero((self.original == np.arange(len(rows))) & (features.sizes > 0))
        signed = sign_features(features.take(self.dense), as_words(self.component[self.dense] + 1), method)
        self.keeper, self.score = sweep(self.original, self.listed, self.dense, signed.linkable(method), budget)

    def verdicts(self, first: int) -> pa.RecordBatch:
        ids, kept, (later, earlier, scores) = self.rows["id"].combine_chunks(), self.keeper == KEPT, self.listed
        is_other = self.keeper[later] != earlier
        order, offsets = ragged_by(later[is_other], len(ids))
        return batch_of(
            id=ids,
            cluster_id=self.rows["cluster_id"],
            cluster_size=self.rows["cluster_size"],
            keep=pa.array(kept),
            duplicate_of=ids.take(pa.array(self.keeper, mask=kept)),
            score=pa.array(self.score, mask=kept),
            leader=ids.take(first_equal(self.component)),
            others=pa.ListArray.from_arrays(offsets, ids.take(earlier[is_other][order])),
            other_scores=pa.ListArray.from_arrays(offsets, scores[is_other][order]),
        ).take(np.arange(first, len(ids)))

    def still_needed(self) -> tuple[pa.Table, pa.Table]:
        """Of the last cluster: its links and its first copies. A dropped dense row trades its features for a link."""
        is_open = self.component == self.component[-1]
        traded = self.dense[is_open[self.dense] & (self.keeper[self.dense] != KEPT)]
        new_links = {
            "component": self.component[traded],
            "node": self.node[traded],
            "partner": self.node[self.keeper[traded]],
            "score": self.score[traded],
        }
        links = self.links.filter(numbers(self.links["component"]) == self.component[-1])
        firsts = np.flatnonzero(is_open & (self.original == np.arange(len(is_open))))
        with_features = pa.array(firsts, mask=self.keeper[firsts] != KEPT)
        rows = [
            self.rows[name].take(with_features if name == "features" else firsts) for name in self.rows.column_names
        ]
        return pa.concat_tables([links, pa.table(new_links, links.schema)]), pa.table(rows, schema=self.rows.schema)
