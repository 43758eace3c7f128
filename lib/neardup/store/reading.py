"""Stored rows, as the stages take them. Nothing here writes to a store."""

from pyspark.sql import DataFrame

from neardup.engine.sizing import Counted, Size
from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.methods.stored import FromFeatures
from neardup.rows.counts import COUNTING_ROWS, RowCounts
from neardup.rows.prepare import Prepared
from neardup.rows.reread import id_hash, read_again
from neardup.stages.match.containment import Items
from neardup.stages.search import Corpus
from neardup.stages.sign import sign
from neardup.stages.signing.features import features_as_values
from neardup.store.manifest import Store
from neardup.store.probe import key_blocks, sharing_a_key_with
from neardup.store.state import Manifest
from neardup.store.tables import live_rows


def stored_corpus(workspace: Workspace, rows: DataFrame, state: Manifest, is_reference: bool = False) -> Corpus:
    """Sign stored rows again from their features. For the few that a batch reaches, that beats reading signatures."""
    layout = state.layout
    prepared = Prepared(features_as_values(rows), layout.shape, (), (layout.settings["id_column"], "--id-column"), {})
    return sign(workspace, prepared, FromFeatures(layout.method()), is_reference)


def reference_corpus(workspace: Workspace, store: Store, rows: Corpus, method: Method) -> Corpus:
    """Find and sign the stored rows that can match some input row."""
    with workspace.stage("probe", Size(words=2 * method.bands * store.state.live_rows)):
        wanted = Counted(key_blocks(rows.prepared.rows, method), rows.counts.rows)
        reached = workspace.save("reached", sharing_a_key_with(workspace, store, store.state, wanted))
        found = read_again(workspace, live_rows(store, store.state), id_hash(), reached, wide="features")
        stored = workspace.save("stored", found).frame
    return stored_corpus(workspace, stored, store.state, is_reference=True)


def reference_items(workspace: Workspace, store: Store) -> Items:
    items = live_rows(store, store.state).select("id", "scope", "size", "features", id_hash().alias("row_checksum"))
    with workspace.stage("read"):
        saved = workspace.save("reference", items, **COUNTING_ROWS)
    return Items(saved.frame, RowCounts.of(saved))
