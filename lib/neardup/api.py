"""The jobs as functions on DataFrames, in the caller's SparkSession."""

import atexit
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pyspark.sql import DataFrame, SparkSession

from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import method_for, require_unique_ids, sign_input, width_of
from neardup.pipeline.dedup import cluster
from neardup.pipeline.summary import describe_run, guard_drops, surviving_rows
from neardup.settings import DedupOptions, Resources
from neardup.stages.columns import prepare
from neardup.stages.decide import Order
from neardup.version import __version__

SomeResult = TypeVar("SomeResult", bound="Result")


@dataclass
class Result:
    """Its DataFrames read scratch files, which last until `close`, the end of a `with` block, or Python's exit."""

    summary: dict[str, Any]
    _workspace: Workspace = field(repr=False)

    def close(self) -> None:
        self._workspace.delete()

    def __enter__(self: SomeResult) -> SomeResult:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


@dataclass
class DedupResult(Result):
    clusters: DataFrame
    pairs: DataFrame
    kept: DataFrame


def dedup(rows: DataFrame, **options: Any) -> DedupResult:
    """Cluster the near-duplicates in `rows`. Options are those of `neardup dedup`, with underscores."""
    settings = DedupOptions.of(**options)
    return in_scratch(rows.sparkSession, settings, lambda workspace: run_dedup(workspace, rows, settings))


def run_dedup(workspace: Workspace, rows: DataFrame, options: DedupOptions) -> DedupResult:
    prepared = prepare(rows, options, options, options.keep)
    method = method_for(options, prepared.shape, width_of(prepared))
    corpus = sign_input(workspace, prepared, method)
    verdicts, pairs, figures = cluster(
        workspace,
        corpus,
        method,
        Order(prepared.keep_order),
        options.one_per_cluster,
        options.max_comparisons,
        check_ids=lambda: require_unique_ids(corpus.signed, prepared),
    )
    guard_drops(options, figures["dropped"], corpus.rows)
    summary = describe_run(options, prepared.shape, method, corpus.figures) | figures
    kept = surviving_rows(rows, options, verdicts.where("not keep").select("id"), figures["dropped"])
    summary |= {"kept": corpus.rows - figures["dropped"]}
    return DedupResult(summary, workspace, verdicts.drop("row"), pairs, kept)


def in_scratch(spark: SparkSession, options: Resources, run: Callable[[Workspace], SomeResult]) -> SomeResult:
    # A path without a scheme is on Spark's default file system: HDFS or DBFS on a cluster.
    workspace = Workspace(spark, f"{options.scratch or tempfile.gettempdir()}/neardup-{uuid.uuid4().hex}")

    def clean_up() -> None:
        with suppress(Exception):  # the session may be gone
            workspace.delete()

    try:
        result = run(workspace)
    except BaseException:
        clean_up()
        raise
    atexit.register(clean_up)
    result.summary |= {"version": __version__, "settings": options.recorded(), "seconds": workspace.seconds}
    return result
