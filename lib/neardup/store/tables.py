"""A store's tables as DataFrames, read only through its manifest."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.errors import InputError
from neardup.io.workspace import SCRATCH_FORMAT, local_options, read_parquet, write_parquet
from neardup.stages.joins import small
from neardup.store.manifest import Manifest, Store

VERDICT_COLUMNS = ["id", "cluster_id", "keep", "duplicate_of", "score"]


def schema_of(state: Manifest, table: str) -> StructType:
    rows = StructType.fromJson(state.layout.user_columns)
    if table == "rows":
        return rows.add("arrival", "long").add("scope", "long").add("size", "integer").add("features", "binary")
    if table == "keys":
        return StructType().add("block", "binary")
    kind = rows["id"].dataType
    schema = StructType().add("id", kind)
    if table == "removed":
        return schema.add("arrival", "long")
    schema.add("cluster_id", kind).add("cluster_size", "long").add("keep", "boolean").add("duplicate_of", kind)
    schema.add("score", "double").add("previous_keep", "boolean").add("deleted", "boolean")
    return schema.add("commit", "long").add("replaces", "long")


def read_table(store: Store, state: Manifest, table: str) -> DataFrame:
    schema = schema_of(state, table)
    if folders := state.tables[table]:
        return read_parquet(store.spark, schema, *(f"{store.folder}/{folder}" for folder in folders))
    return store.spark.range(0).select(*(F.lit(None).cast(field.dataType).alias(field.name) for field in schema))


def live_rows(store: Store, state: Manifest) -> DataFrame:
    rows = read_table(store, state, "rows")
    if not state.removed_rows:
        return rows
    return rows.join(small(read_table(store, state, "removed"), state.removed_rows), ["id", "arrival"], "left_anti")


def live_verdicts(store: Store, state: Manifest) -> DataFrame:
    """The latest line of each row that is in a cluster. Its `cluster_size` is out of date, and is left out."""
    lines = read_table(store, state, "verdicts")
    in_cluster = lines.where(F.col("cluster_id").isNotNull())
    if state.replaced_verdicts:
        replaced = lines.where(F.col("replaces").isNotNull()).select("id", F.col("replaces").alias("commit"))
        in_cluster = in_cluster.join(small(replaced, state.replaced_verdicts), ["id", "commit"], "left_anti")
    return in_cluster.select(*VERDICT_COLUMNS, "commit")


class Segment:
    """The tables of a commit that is still to be made."""

    def __init__(self, store: Store) -> None:
        self.store, self.name = store, store.new_segment()

    def write(self, table: str, frame: DataFrame, **figures: Column) -> dict[str, Any]:
        path = f"{self.store.folder}/{self.folder(table)}"
        options = SCRATCH_FORMAT if table in ("rows", "keys") else {}
        return write_parquet(frame, path, options | local_options(path), figures)

    def folder(self, table: str) -> str:
        return f"{self.name}/{table}"

    def read(self, table: str, schema: StructType) -> DataFrame:
        return read_parquet(self.store.spark, schema, f"{self.store.folder}/{self.folder(table)}")

    def discard(self) -> None:
        self.store.files.delete(f"{self.store.folder}/{self.name}")


@contextmanager
def new_segment(store: Store) -> Iterator[Segment]:
    """Commit after the block, not in it: a commit that seems to fail may have happened, and must keep its files."""
    segment = Segment(store)
    try:
        yield segment
    except Exception as error:
        segment.discard()
        # The winner may have compacted away the files that this run was reading.
        if not isinstance(error, InputError) and store.is_overtaken():
            raise store.overtaken_error() from None
        raise


def commit(segment: Segment, manifest: Manifest) -> None:
    store = segment.store
    try:
        store.commit(manifest)
    except InputError:
        if store.is_overtaken() and store.read_manifest(store.next_commit).tables != manifest.tables:
            segment.discard()
        raise
