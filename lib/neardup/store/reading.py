"""Stored rows as the stages take them. Nothing here writes to a store."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.methods.stored import FromFeatures
from neardup.pipeline.corpus import Corpus, corpus_figures, corpus_with_features
from neardup.stages.joins import small
from neardup.stages.probe import sharing_a_key
from neardup.stages.sign import sign
from neardup.store.manifest import Manifest, Store
from neardup.store.tables import live_rows, read_table

# Rows read from a store are numbered from here, and a batch's below.
FIRST_STORED = 1 << 61


def signed_again(stored: DataFrame, method: Method, with_features: bool) -> DataFrame:
    """Signing the few rows that a batch reaches is quicker than reading past the signatures of all the others."""
    values = stored.drop("size").withColumnsRenamed({"features": "value", "scope": "within"})
    return sign(values, FromFeatures(method), with_features)


def with_id_among(rows: DataFrame, id_hashes: DataFrame, count: int) -> DataFrame:
    return rows.join(small(id_hashes, count), F.xxhash64("id") == F.col("id_hash"), "left_semi")


def fetch(workspace: Workspace, store: Store, state: Manifest, id_hashes: DataFrame, count: int) -> Saved:
    """The live rows with these ids, signed and numbered, with their features."""
    signed = signed_again(with_id_among(live_rows(store, state), id_hashes, count), state.layout.method(), True)
    return workspace.save("stored", signed.withColumn("row", F.monotonically_increasing_id() + FIRST_STORED))


def reference_corpus(workspace: Workspace, store: Store, rows: Corpus, method: Method) -> Corpus:
    """The stored rows that can match some input row."""
    with workspace.stage("probe", workspace.partitions(16 * method.bands * store.state.live_rows)):
        keys = read_table(store, store.state, "keys")
        reached = sharing_a_key(keys, rows.signed, rows.rows, method.bands, workspace.checkpoint)
        stored, figures = fetch(workspace, store, store.state, *workspace.checkpoint("reached", reached))
    return corpus_with_features(stored, figures["lines"])


def reference_items(workspace: Workspace, store: Store) -> Saved:
    items = live_rows(store, store.state).selectExpr("id", "scope as within", "size", "features")
    with workspace.stage("read"):
        return workspace.save("reference", items.withColumn("row", F.monotonically_increasing_id()), **corpus_figures())
