"""`neardup.update`, `delete`, `export`, `compact`, `rollback` and `status`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

import neardup.store.rollback
import neardup.store.status
from neardup.api.kept import KeptResult
from neardup.api.results import Result, in_scratch
from neardup.engine.sizing import Counted
from neardup.inference import inferred_for_store
from neardup.io.workspace import Workspace
from neardup.rows.expressions import require_spark_frame
from neardup.rows.kept import KeptRows, require_free_name
from neardup.rows.prepare import prepare
from neardup.settings.running import Resources
from neardup.settings.stores import CompactOptions, DeleteOptions, RollbackOptions, UpdateOptions
from neardup.store import upkeep
from neardup.store.manifest import Store
from neardup.store.update import batches


@dataclass
class ChangesResult(Result):
    changes: DataFrame


@dataclass
class UpdateResult(KeptResult):
    changes: DataFrame


@dataclass
class ExportResult(Result):
    clusters: DataFrame


def update(rows: DataFrame, store: str, **options: Any) -> UpdateResult:
    """Add a batch to the store at a path, or start one there. Options are those of `neardup update`."""
    require_spark_frame(rows)
    given, opened = UpdateOptions.of(**options), Store(rows.sparkSession, store)
    settings = inferred_for_store(opened.with_stored_settings(given), rows, opened)

    def run(workspace: Workspace) -> UpdateResult:
        with updating(workspace, rows, opened, settings) as result:
            return result

    return in_scratch(opened.spark, settings, run, [opened])


@contextmanager
def updating(workspace: Workspace, rows: DataFrame, store: Store, options: UpdateOptions) -> Iterator[UpdateResult]:
    """Add a batch, and commit it once the block has ended well, so that a check in the block can still stop it."""
    require_free_name(rows, options)
    with batches.updating(workspace, store, rows, options) as (incoming, (changes, summary, erased)):
        dropped = changes.where("not keep").select("id", "duplicate_of")
        if erased:  # they are in no output, and give no keeper a value
            dropped = dropped.join(erased, "id", "left_anti").unionByName(erased, allowMissingColumns=True)
        most = summary["changes"] + summary.get("erased", 0)
        prepared, naming = incoming.prepared, options
        if not prepared:  # an empty file, which has not the columns that the options name
            naming = options.of(batch_id=options.batch_id, select=["string(null) AS id", "string(null) AS text"])
            prepared = prepare(rows, naming, naming)
        kept_rows = KeptRows(rows, naming, prepared, incoming.rows, Counted(dropped, most), incoming.input_digest)
        yield UpdateResult(summary, workspace, kept_rows, changes)


def delete(ids: DataFrame, store: str, **options: Any) -> ChangesResult:
    """Take the rows with these ids out of a store. Options are those of `neardup delete`."""
    require_spark_frame(ids)
    given, opened = DeleteOptions.of(**options), Store(ids.sparkSession, store)
    settings = opened.with_stored_settings(given, free=("id_column",))
    return in_scratch(opened.spark, settings, lambda space: run_delete(space, ids, opened, settings), [opened])


def run_delete(workspace: Workspace, ids: DataFrame, store: Store, options: DeleteOptions) -> ChangesResult:
    deleted = batches.delete(workspace, store, ids, options)
    return ChangesResult(deleted.summary, workspace, deleted.changes)


def rollback(spark: SparkSession, store: str, to: str, **options: Any) -> ChangesResult:
    """Restore a store to its state after the batch `to`. Options are those of `neardup rollback`."""
    settings, opened = RollbackOptions.of(to=to, **options), Store(spark, store)
    return in_scratch(spark, settings, lambda space: run_rollback(space, opened, settings), [opened])


def run_rollback(workspace: Workspace, store: Store, options: RollbackOptions) -> ChangesResult:
    undone = neardup.store.rollback.rollback(workspace, store, options)
    return ChangesResult(undone.summary, workspace, undone.changes)


def export(spark: SparkSession, store: str, scratch: str | None = None, **options: Any) -> ExportResult:
    """Read a store's current clusters."""
    settings, opened = Resources.of(scratch=scratch, **options), Store(spark, store)
    return in_scratch(spark, settings, lambda space: run_export(space, opened), [opened])


def run_export(workspace: Workspace, store: Store) -> ExportResult:
    clusters, summary = upkeep.export(workspace, store)
    return ExportResult(summary, workspace, clusters)


def compact(spark: SparkSession, store: str, **options: Any) -> dict[str, Any]:
    """Merge a store's files and purge its deleted and replaced rows. Returns counts."""
    settings, opened = CompactOptions.of(**options), Store(spark, store)

    def run(workspace: Workspace) -> Result:
        return Result(upkeep.compact(workspace, opened, settings.single_writer), workspace)

    with in_scratch(spark, settings, run) as result:
        return result.summary


def status(spark: SparkSession | None, store: str) -> dict[str, Any]:
    """Describe a store's settings, size and batches. A local store needs no session."""
    return neardup.store.status.status(Store(spark, store))
