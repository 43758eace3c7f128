"""`neardup.dedup`."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from neardup.api.kept import KeptResult
from neardup.api.results import in_scratch
from neardup.inference import inferred
from neardup.io.workspace import Workspace
from neardup.pipeline.dedup import find_duplicates
from neardup.pipeline.fitting import fitted_method
from neardup.pipeline.guards import empty_rows_of, guard_drops, guard_input
from neardup.pipeline.summary import describe_run
from neardup.rows.expressions import require_spark_frame
from neardup.rows.kept import KeptRows, require_free_name
from neardup.rows.prepare import prepare
from neardup.settings.dedup import DedupOptions
from neardup.stages.decide import Order
from neardup.stages.search import Search
from neardup.stages.sign import sign


@dataclass
class DedupResult(KeptResult):
    clusters: DataFrame
    pairs: DataFrame


def dedup(rows: DataFrame, **options: Any) -> DedupResult:
    """Cluster the near-duplicates in `rows`. Options are those of `neardup dedup`, with underscores."""
    require_spark_frame(rows)
    settings = inferred(DedupOptions.of(**options), rows)
    return in_scratch(rows.sparkSession, settings, lambda workspace: run_dedup(workspace, rows, settings), [rows])


def run_dedup(workspace: Workspace, rows: DataFrame, options: DedupOptions) -> DedupResult:
    """Do the work of the function and of the command. `options` are `inferred` already, as for every `run_`."""
    require_free_name(rows, options)
    prepared = prepare(rows, options, options)
    method = fitted_method(workspace, options, prepared)

    corpus = sign(workspace, prepared, method)
    read = corpus.counts
    guard_input(options, read.rows, read.empty_rows, lambda: empty_rows_of(prepared, method))

    search = Search(workspace, method, options.max_comparisons)
    verdicts, candidates = find_duplicates(search, corpus, Order(prepared.keep_order), options.one_per_cluster)
    dropped = verdicts.dropped
    guard_drops(options, dropped, read.rows)

    summary = describe_run(options, prepared.shape, method, read, dropped.rows) | verdicts.counts | candidates.summary()
    summary |= {"kept": read.rows - dropped.rows, "input_digest": read.input_digest}
    kept_rows = KeptRows(rows, options, prepared, read.rows, dropped, read.input_digest)
    return DedupResult(summary, workspace, kept_rows, verdicts.clusters, verdicts.pairs, weights=method.weights)
