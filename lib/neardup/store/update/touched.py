"""The part of a store that a batch can change: the rows that it names or shares a bucket with, and their clusters.

No link leaves that part, so deciding it alone gives what deciding the whole store would.
"""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.sizing import Counted, Size, short_side
from neardup.io.workspace import Workspace
from neardup.rows.reread import id_hash, read_again
from neardup.sql.columns import union_of
from neardup.store.manifest import Store
from neardup.store.probe import sharing_a_key_with
from neardup.store.state import Manifest
from neardup.store.tables import live_rows, live_verdicts, read_table

# For sizing tasks: a row of a batch seldom reaches more stored rows than this.
REACHED_BY_A_ROW = 16


class Touched(NamedTuple):
    store: Store
    state: Manifest
    sent: Counted  # `id`, and `is_added` or else deleted
    reached: Counted  # `id_hash`
    verdicts: Counted  # of every member of the clusters that were reached

    @property
    def size(self) -> Size:
        return Size(rows=self.reached.rows + self.verdicts.rows)


def touched_by(
    workspace: Workspace,
    store: Store,
    state: Manifest,
    added: Counted | None,
    keys: DataFrame | None,
    deleted: Counted | None,
) -> Touched:
    """Probe the store with the `keys` of the rows `added`, and read the verdicts of every cluster that is reached."""
    given = [(piece, piece is added) for piece in (added, deleted) if piece]
    ids = union_of(piece.frame.select("id", F.lit(is_added).alias("is_added")) for piece, is_added in given)
    sent, verdicts = Counted(ids, sum(piece.rows for piece, _ in given)), live_verdicts(store, state)
    hashes = ids.select(id_hash().alias("id_hash"))
    if not state.live_rows:
        return Touched(store, state, sent, Counted(hashes.limit(0), 0), Counted(verdicts.limit(0), 0))
    size = Size(rows=min(state.live_rows, REACHED_BY_A_ROW * sent.rows) + sent.rows)
    with workspace.stage("probe", size, few_rows=True):
        if added and keys:
            hashes = hashes.union(sharing_a_key_with(workspace, store, state, Counted(keys, added.rows)))
        reached = workspace.save("reached", hashes)
    with workspace.stage("probe", size, long_rows=False):
        # A replaced verdict may name a cluster that its row has left. Reading that one too does no harm.
        clusters = read_again(workspace, read_table(store, state, "verdicts"), id_hash(), reached).select("cluster_id")
        members = verdicts.join(short_side(clusters, reached.rows), "cluster_id", "left_semi")
        return Touched(store, state, sent, reached, workspace.save("before", members))


def stored_rows(workspace: Workspace, touched: Touched) -> tuple[DataFrame, int]:
    """Read the touched rows, and count those that the batch replaces or deletes. `is_added` is null in the others."""
    rows = live_rows(touched.store, touched.state)
    if not touched.reached.rows:
        return rows.limit(0).withColumn("is_added", F.lit(None).cast("boolean")), 0
    with workspace.stage("fetch", touched.size):
        wanted = touched.reached.frame.union(touched.verdicts.frame.select(id_hash()))
        rows = read_again(workspace, rows, id_hash(), Counted(wanted, int(touched.size.rows)), wide="features")
        saved = workspace.save(
            "stored",
            rows.join(short_side(touched.sent.frame, touched.sent.rows), "id", "left"),
            sent=F.count("is_added"),
        )
    return saved.frame, saved.metrics["sent"]
