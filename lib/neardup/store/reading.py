"""Stored rows as the stages take them. Nothing here writes to a store."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.methods.stored import FromFeatures
from neardup.pipeline.codes import near_a_code
from neardup.pipeline.corpus import COUNTING_ROWS, Corpus, row_counts, sign_corpus
from neardup.stages.columns import Prepared
from neardup.stages.featured import features_as_values
from neardup.stages.features import for_search
from neardup.stages.joins import small
from neardup.stages.probe import key_blocks, sharing_a_key
from neardup.stages.sign import RowCounts, id_hash
from neardup.store.manifest import Store
from neardup.store.state import Manifest
from neardup.store.tables import Counted, live_rows, read_table


def stored_corpus(workspace: Workspace, rows: DataFrame, state: Manifest, is_reference: bool = False) -> Corpus:
    """Signing the few rows that a batch reaches is quicker than reading past the signatures of all the others."""
    layout = state.layout
    prepared = Prepared(features_as_values(rows), layout.shape, (), (layout.settings["id_column"], "--id-column"), {})
    return sign_corpus(workspace, prepared, FromFeatures(layout.method()), is_reference)


def stored_keys(rows: DataFrame, method: Method) -> DataFrame:
    return key_blocks(features_as_values(rows), FromFeatures(method), for_search)


def sharing_a_key_with(workspace: Workspace, store: Store, state: Manifest, keys: Counted) -> DataFrame:
    """The `id_hash` of every stored row that may be linked to the rows with these `stored_keys`. One may repeat."""
    method, stored = state.layout.method(), read_table(store, state, "keys")
    if not method.coder:
        return sharing_a_key(stored, *keys, method.bands, workspace.checkpoint)
    if not state.layout.has_codes:  # until the first compaction
        stored = stored_keys(live_rows(store, state), method)
    return near_a_code(workspace, stored, state.live_rows + state.removed_rows, *keys, method.coder)


def with_id_among(rows: DataFrame, id_hashes: DataFrame, count: int) -> DataFrame:
    return rows.join(small(id_hashes, count), id_hash() == F.col("id_hash"), "left_semi")


def reference_corpus(workspace: Workspace, store: Store, rows: Corpus, method: Method) -> Corpus:
    """The stored rows that can match some input row."""
    with workspace.stage("probe", workspace.partitions(16 * method.bands * store.state.live_rows)):
        wanted = Counted(key_blocks(rows.prepared.rows, method, for_search), rows.counts.rows)
        reached = sharing_a_key_with(workspace, store, store.state, wanted)
        found = with_id_among(live_rows(store, store.state), *workspace.checkpoint("reached", reached))
        stored = workspace.save("stored", found).frame
    return stored_corpus(workspace, stored, store.state, is_reference=True)


def reference_items(workspace: Workspace, store: Store) -> tuple[DataFrame, RowCounts]:
    items = live_rows(store, store.state).select("id", "scope", "size", "features", id_hash().alias("row_digest"))
    with workspace.stage("read"):
        saved, figures = workspace.save("reference", items, **COUNTING_ROWS)
    return saved, row_counts(figures)
