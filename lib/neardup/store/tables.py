"""A store's tables as DataFrames, read only through its manifest."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.engine.settings import LISTED_IN_A_JOB, temporary_settings
from neardup.engine.sizing import short_side
from neardup.errors import InputError
from neardup.io.parquet import SCRATCH_FORMAT, WriteResult, local_options, read_parquet, write_parquet
from neardup.store.manifest import Store
from neardup.store.state import FORMAT_VERSION, Manifest, Written
from neardup.store.status import dropped_rows

VERDICT_COLUMNS = ["id", "cluster_id", "keep", "duplicate_of", "score"]


def schema_of(state: Manifest, table: str) -> StructType:
    rows = state.layout.columns()
    if table == "rows":
        return rows.add("arrival", "long").add("scope", "long").add("size", "integer").add("features", "binary")
    if table == "keys":
        return StructType().add("block", "binary")
    kind = rows["id"].dataType
    schema = StructType().add("id", kind)
    if table == "removed":
        return schema.add("arrival", "long")
    if table == "digests":
        return schema.add("arrival", "long").add("compared", "long")
    schema.add("cluster_id", kind).add("cluster_size", "long").add("keep", "boolean").add("duplicate_of", kind)
    schema.add("score", "double").add("previous_keep", "boolean").add("deleted", "boolean")
    return schema.add("commit", "long").add("replaces", "long")


def read_table(store: Store, state: Manifest, table: str) -> DataFrame:
    _migrate(store)
    return read_folders(store, schema_of(state, table), state.tables[table])


def read_folders(store: Store, schema: StructType, folders: list[str]) -> DataFrame:
    spark, paths = store.spark, [file.path for folder in folders for file in store.parquet_files(folder)]
    if not paths:
        return spark.range(0).select(*(F.lit(None).cast(field.dataType).alias(field.name) for field in schema))
    with temporary_settings(spark, {LISTED_IN_A_JOB: str(len(paths))} if store.folder.startswith("file:") else {}):
        return read_parquet(spark, schema, *paths)


def live_rows(store: Store, state: Manifest) -> DataFrame:
    """Read the stored rows that have not been deleted or replaced."""
    rows = read_table(store, state, "rows")
    if not state.removed_rows:
        return rows
    return rows.join(
        short_side(read_table(store, state, "removed"), state.removed_rows), ["id", "arrival"], "left_anti"
    )


def live_verdicts(store: Store, state: Manifest) -> DataFrame:
    """Read the latest verdict on each row that is in a cluster. `cluster_size` is out of date, and is left out."""
    written = read_table(store, state, "verdicts")
    in_cluster = written.where(F.col("cluster_id").isNotNull())
    if state.replaced_verdicts:
        replaced = written.where(F.col("replaces").isNotNull()).select("id", F.col("replaces").alias("commit"))
        in_cluster = in_cluster.join(short_side(replaced, state.replaced_verdicts), ["id", "commit"], "left_anti")
    return in_cluster.select(*VERDICT_COLUMNS, "commit")


def _migrate(store: Store) -> None:
    """Bring format 1 up to date in memory, for the next commit to write. It kept no record of its files, so those
    that are there must add up to the counts that it did keep.
    """
    old = store.manifest
    if not old or old.format_version > 1:
        return
    written = {folder: Written.of(store.parquet_files(folder)) for table in old.tables.values() for folder in table}
    added = {"format_version": FORMAT_VERSION, "written": written, "dropped_rows": dropped_rows(store)}
    state = store.manifest = old.model_copy(update=added | {"revision": old.commit})
    rows, keys, removed, verdicts, changes = (
        read_table(store, state, table) for table in ("rows", "keys", "removed", "verdicts", "changes")
    )
    sizes = changes.groupBy("id").agg(F.max_by("cluster_size", "commit").alias("cluster_size"))
    tallies = [
        rows.selectExpr("count(*) as rows", "count_if(size > 0) as signed"),
        keys.selectExpr(f"coalesce(sum(length(block)), 0) div {8 * (state.layout.bands + 1)} as keyed"),
        removed.selectExpr("count(*) as removed"),
        verdicts.selectExpr("count(replaces) as replaced"),
        live_verdicts(store, state).selectExpr("count(*) as verdicts"),
        sizes.selectExpr("count_if(cluster_size > 1) as clustered"),
    ]
    found = {name: count for tally in tallies for name, count in tally.collect()[0].asDict().items()}
    expected = {
        "rows": state.live_rows + state.removed_rows,
        "keyed": found["signed"],
        "removed": state.removed_rows,
        "replaced": state.replaced_verdicts,
        "verdicts": found["clustered"],
    }
    if any(found[name] != count for name, count in expected.items()):
        store.manifest = old
        raise store.damage_error("some files of its segments are missing")


class Segment:
    """The tables of a commit that is still to be made."""

    def __init__(self, store: Store) -> None:
        _migrate(store)
        self.store, self.name = store, store.new_segment()
        self.more_dropped = 0

    def write(self, table: str, frame: DataFrame, **metrics: Column) -> WriteResult:
        store, folder = self.store, self.folder(table)
        path = f"{store.folder}/{folder}"
        options = SCRATCH_FORMAT if table in ("rows", "keys", "digests") else {}
        if table == "changes":
            metrics["more_dropped"] = F.expr("count_if(not keep and not deleted) - count_if(not previous_keep)")
        written = write_parquet(frame, path, options | local_options(path), metrics)
        store.note_written(folder, written.files)
        self.more_dropped += written.metrics.pop("more_dropped", 0)
        return written

    def folder(self, table: str) -> str:
        return f"{self.name}/{table}"

    def read(self, table: str, schema: StructType) -> DataFrame:
        return read_folders(self.store, schema, [self.folder(table)])

    def discard(self) -> None:
        self.store.files.delete(f"{self.store.folder}/{self.name}")


@contextmanager
def new_segment(store: Store) -> Iterator[Segment]:
    """Start a segment, and discard it if the block fails.

    Commit after the block, not in it: a commit that seems to fail may have happened, and must keep its files.
    """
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
    """Record the files of the manifest's tables, and commit it. If another writer was first, discard the segment."""
    store = segment.store
    before = store.manifest or manifest
    written = {
        folder: before.written.get(folder) or Written.of(store.parquet_files(folder))
        for table in manifest.tables.values()
        for folder in table
    }
    # A compaction writes old changes again, and alters no verdict.
    dropped = before.dropped_rows + (segment.more_dropped if manifest.batch else 0)
    try:
        store.commit(manifest.model_copy(update={"written": written, "dropped_rows": dropped}))
    except InputError:
        if store.is_overtaken() and store.read_manifest(store.next_commit).tables != manifest.tables:
            segment.discard()
        raise
