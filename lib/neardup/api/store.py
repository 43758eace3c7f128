"""`neardup.update`, `delete`, `export`, `compact`, `rollback` and `status`."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

import neardup.store.rollback
import neardup.store.status
from neardup.api.results import Result, in_scratch
from neardup.io.workspace import Workspace
from neardup.settings.running import Resources
from neardup.settings.stores import CompactOptions, DeleteOptions, RollbackOptions, UpdateOptions
from neardup.stages.kept import surviving_rows
from neardup.store import batches, upkeep
from neardup.store.manifest import Store


@dataclass
class ChangesResult(Result):
    changes: DataFrame


@dataclass
class UpdateResult(ChangesResult):
    kept: DataFrame


@dataclass
class ExportResult(Result):
    clusters: DataFrame


def update(rows: DataFrame, store: str, **options: Any) -> UpdateResult:
    """Add a batch to the store at a path, or start one there. Options are those of `neardup update`."""
    given, opened = UpdateOptions.of(**options), Store(rows.sparkSession, store)
    settings = opened.with_stored_settings(given)
    return in_scratch(opened.spark, settings, lambda space: run_update(space, rows, opened, settings), [opened])


def run_update(workspace: Workspace, rows: DataFrame, store: Store, options: UpdateOptions) -> UpdateResult:
    changes, summary, erased = batches.update(workspace, store, rows, options)
    left_out = changes.where("not keep").select("id")
    left_out = left_out.union(erased) if erased else left_out
    most = summary["changes"] + summary.get("erased", 0)
    kept = surviving_rows(rows, options, left_out, most) if summary["rows"] else rows.limit(0)
    return UpdateResult(summary, workspace, changes, kept)


def delete(ids: DataFrame, store: str, **options: Any) -> ChangesResult:
    """Take the rows with these ids out of a store. Options are those of `neardup delete`."""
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
    """A store's current clusters."""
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
    """A store's settings, size and batches. A local store needs no session."""
    return neardup.store.status.status(Store(spark, store))
