"""`neardup.update`, `delete`, `export` and `compact`."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from neardup.api.results import Result, in_scratch
from neardup.io.workspace import Workspace
from neardup.settings.running import Resources
from neardup.settings.stores import DeleteOptions, UpdateOptions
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
    return in_scratch(opened.spark, settings, lambda workspace: run_update(workspace, rows, opened, settings))


def run_update(workspace: Workspace, rows: DataFrame, store: Store, options: UpdateOptions) -> UpdateResult:
    changes, summary = batches.update(workspace, store, rows, options)
    dropped = changes.where("not keep").select("id")
    return UpdateResult(summary, workspace, changes, surviving_rows(rows, options, dropped, summary["changes"]))


def delete(ids: DataFrame, store: str, **options: Any) -> ChangesResult:
    """Take the rows with these ids out of a store. Options are those of `neardup delete`."""
    given, opened = DeleteOptions.of(**options), Store(ids.sparkSession, store)
    settings = opened.with_stored_settings(given, free=("id_column",))

    def run(workspace: Workspace) -> ChangesResult:
        changes, summary = batches.delete(workspace, opened, ids, settings)
        return ChangesResult(summary, workspace, changes)

    return in_scratch(opened.spark, settings, run)


def export(spark: SparkSession, store: str, scratch: str | None = None) -> ExportResult:
    """A store's current clusters."""

    def run(workspace: Workspace) -> ExportResult:
        clusters, summary = upkeep.export(workspace, Store(spark, store))
        return ExportResult(summary, workspace, clusters)

    return in_scratch(spark, Resources.of(scratch=scratch), run)


def compact(spark: SparkSession, store: str) -> dict[str, Any]:
    """Merge a store's files and purge its deleted and replaced rows. Returns counts."""
    return in_scratch(
        spark, Resources.of(), lambda space: Result(upkeep.compact(space, Store(spark, store)), space)
    ).summary
