"""A store as the reference of a match. Nothing here writes to it."""

from pyspark.sql import functions as F

from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import Corpus, corpus_figures
from neardup.stages.probe import can_probe_for, sharing_a_key
from neardup.store.changes import stored_corpus
from neardup.store.manifest import Store
from neardup.store.tables import live_rows, read_table


def reference_corpus(workspace: Workspace, store: Store, rows: Corpus, method: Method) -> Corpus:
    """The stored rows, less as many as can cheaply be told to share no bucket with the input."""
    stored = live_rows(store, store.state).drop("features", "within")
    with workspace.stage("probe"):
        if can_probe_for(rows.rows, method.bands):
            stored = sharing_a_key(stored, rows.signed, rows.rows, method.bands, stored.columns)
        return stored_corpus(workspace, stored, read_table(store, store.state, "rows"), "reference")


def reference_items(workspace: Workspace, store: Store) -> Saved:
    items = live_rows(store, store.state).select("id", "within", "size", "features")
    with workspace.stage("read"):
        return workspace.save("reference", items.withColumn("row", F.monotonically_increasing_id()), **corpus_figures())
