"""What a task of stages/decide.py does: it sweeps over the rows of its clusters in keep order."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from neardup.engine.batches import Batches, batch_of, numbers
from neardup.engine.shuffle import Chunks
from neardup.kernels.core.grouping import as_words, first_equal, is_first, positions_in, ragged_by
from neardup.kernels.core.ragged import from_arrow
from neardup.kernels.search.linking import Links
from neardup.kernels.search.verdicts import KEPT, sweep
from neardup.methods.base import Method
from neardup.methods.signing import sign_features
from neardup.stages.search import explaining_budget

# A row of a cluster. `leader` comes first in the cluster. `others` are the earlier rows, but for `duplicate_of`, to
# which it has a listed link.
VERDICTS = (
    "id {id}, cluster_id {id}, cluster_size long, keep boolean, duplicate_of {id}, score double, "
    "leader {id}, others array<{id}>, other_scores array<double>"
)


def sweep_clusters(chunks: Chunks, method: Method, budget: int) -> Batches:
    """Turn chunks of links and rows into `VERDICTS`.

    A cluster may span chunks. What its later rows depend on is carried over and swept again, with the same outcome.
    """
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
    """The verdicts on some whole clusters and on the start of one more. A row is known here by its position."""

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
        self.keeper, self.score = sweep(self.original, self.listed, self.dense, signed.comparable(method), budget)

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
        """Select the last cluster's links and first copies. A dropped dense row's features give way to a link."""
        is_open = self.component == self.component[-1]
        dropped = self.dense[is_open[self.dense] & (self.keeper[self.dense] != KEPT)]
        new_links = {
            "component": self.component[dropped],
            "node": self.node[dropped],
            "partner": self.node[self.keeper[dropped]],
            "score": self.score[dropped],
        }
        links = self.links.filter(numbers(self.links["component"]) == self.component[-1])
        firsts = np.flatnonzero(is_open & (self.original == np.arange(len(is_open))))
        with_features = pa.array(firsts, mask=self.keeper[firsts] != KEPT)
        rows = [
            self.rows[name].take(with_features if name == "features" else firsts) for name in self.rows.column_names
        ]
        return pa.concat_tables([links, pa.table(new_links, links.schema)]), pa.table(rows, schema=self.rows.schema)
