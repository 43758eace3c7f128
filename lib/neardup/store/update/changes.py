"""The steps of a batch. A store keeps no links: the clusters that a batch can touch are worked out again."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.pipeline.dedup import find_duplicates
from neardup.rows.keep.terms import Ordering, keep_terms
from neardup.stages.decide import Order
from neardup.stages.search import Search
from neardup.store.probe import stored_keys
from neardup.store.reading import stored_corpus
from neardup.store.state import Manifest
from neardup.store.tables import Segment, schema_of
from neardup.store.update.differences import ROWS_A_FILE, ChangeCounts, Decided, write_differences
from neardup.store.update.large_clusters import LargeCluster, large_cluster_in
from neardup.store.update.touched import Touched, stored_rows, touched_by


def write_changes(
    workspace: Workspace, segment: Segment, state: Manifest, added: Counted | None, deleted: Counted | None, budget: int
) -> tuple[Manifest, ChangeCounts]:
    """Write a segment that adds rows `with_features` and deletes other ids. Returns the manifest to commit."""
    keys = _write_rows(workspace, segment, state, added) if added else None
    touched = touched_by(workspace, segment.store, state, added, keys, deleted)
    large = large_cluster_in(workspace, touched) if added else None
    decided = _decide_beside(workspace, large, added, budget) if large else None
    decided = decided or _decide(workspace, touched, added, budget)
    return write_differences(workspace, segment, state, decided, added.rows if added else 0)


def _write_rows(workspace: Workspace, segment: Segment, state: Manifest, added: Counted) -> DataFrame:
    """Write the new rows and their key blocks, and return those as read back."""
    rows = added.frame.coalesce(1) if added.rows < ROWS_A_FILE else added.frame
    with workspace.stage("commit"):
        segment.write("rows", rows.select(*schema_of(state, "rows").names))
        segment.write("keys", stored_keys(rows, state.layout.method()))
    return segment.read("keys", schema_of(state, "keys"))


def _decide(workspace: Workspace, touched: Touched, added: Counted | None, budget: int) -> Decided:
    """Run `dedup` on the touched rows and the new ones. Of rows that tie in the keep order, the older comes first."""
    state = touched.state
    method, settings = state.layout.method(), state.layout.settings
    stored, removed = stored_rows(workspace, touched)
    rows = stored.where(F.isnull("is_added")).drop("is_added")
    rows = rows.unionByName(added.frame.select(*rows.columns)) if added else rows
    corpus = stored_corpus(workspace, rows, state)
    terms = keep_terms(settings["keep"], settings["keep_readings"])
    order = Order([*(term.ordering for term in terms), Ordering("arrival")], naming=["arrival"])
    search = Search(workspace, method, budget)
    verdicts, candidates = find_duplicates(search, corpus, order, settings["one_per_cluster"])
    after = verdicts.clusters.withColumnRenamed(method.score_name, "score")
    counts = ChangeCounts(state.live_rows, removed=removed, rows_touched=corpus.counts.rows, **candidates.summary())
    return Decided(stored, rows, touched.verdicts.frame, after, counts)


def _decide_beside(workspace: Workspace, large: LargeCluster, added: Counted | None, budget: int) -> Decided | None:
    """Decide without the hidden rows of a large cluster. Returns None if they turn out to matter."""
    decided = _decide(workspace, large.shown, added, budget)
    after = large.whole_verdicts(workspace, decided.rows, decided.after)
    return decided._replace(after=after) if after else None
