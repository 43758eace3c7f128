"""The part of a store that a batch can change: the rows that it names or shares a bucket with, and their clusters.

No link leaves that part, so deciding it alone gives what deciding the whole store would.
"""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import ROW_BYTES
from neardup.sql import union_of
from neardup.stages.joins import small
from neardup.stages.sign import id_hash
from neardup.store.manifest import Store
from neardup.store.reading import sharing_a_key_with, with_id_among
from neardup.store.state import Manifest
from neardup.store.tables import Counted, live_rows, live_verdicts, read_table

# For sizing tasks: a row of a batch seldom reaches more stored rows than this.
REACHED_BY_A_ROW = 16


class Touched(NamedTuple):
    store: Store
    state: Manifest
    sent: Counted  # `id`, and `is_added` or else deleted
    reached: Counted  # `id_hash`
    verdicts: Counted  # of every member of the clusters that were reached

    @property
    def size_bytes(self) -> int:
        return ROW_BYTES * (self.reached.rows + self.verdicts.rows)


def touched_by(
    workspace: Workspace,
    store: Store,
    state: Manifest,
    added: Counted | None,
    keys: DataFrame | None,
    deleted: Counted | None,
) -> Touched:
    """`keys` are those of the rows `added`."""
    given = [(part, part is added) for part in (added, deleted) if part]
    ids = union_of(part.frame.select("id", F.lit(is_added).alias("is_added")) for part, is_added in given)
    sent, verdicts = Counted(ids, sum(part.rows for part, _ in given)), live_verdicts(store, state)
    hashes = ids.select(id_hash().alias("id_hash"))
    if not state.live_rows:
        return Touched(store, state, sent, Counted(hashes.limit(0), 0), Counted(verdicts.limit(0), 0))
    partitions = workspace.partitions(ROW_BYTES * (min(state.live_rows, REACHED_BY_A_ROW * sent.rows) + sent.rows))
    with workspace.stage("probe", partitions, few_rows=True):
        if added and keys:
            hashes = hashes.union(sharing_a_key_with(workspace, store, state, Counted(keys, added.rows)))
        reached = Counted(*workspace.checkpoint("reached", hashes))
    with workspace.stage("probe", partitions, long_rows=False):
        # A replaced verdict may name a cluster that its row has left. Reading that one too does no harm.
        clusters = with_id_among(read_table(store, state, "verdicts"), *reached).select("cluster_id")
        members = verdicts.join(small(clusters, reached.rows), "cluster_id", "left_semi")
        return Touched(store, state, sent, reached, Counted(*workspace.checkpoint("before", members)))


def stored_rows(workspace: Workspace, touched: Touched) -> tuple[DataFrame, int]:
    """Each with `is_added`, which is null unless the batch replaces or deletes it, and the number of those."""
    rows = live_rows(touched.store, touched.state)
    if not touched.reached.rows:
        return rows.limit(0).withColumn("is_added", F.lit(None).cast("boolean")), 0
    with workspace.stage("fetch", workspace.partitions(touched.size_bytes)):
        wanted = touched.reached.frame.union(touched.verdicts.frame.select(id_hash()))
        rows = with_id_among(rows, wanted, touched.reached.rows + touched.verdicts.rows)
        saved = workspace.save("stored", rows.join(small(*touched.sent), "id", "left"), sent=F.count("is_added"))
    return saved.frame, saved.figures["sent"]
