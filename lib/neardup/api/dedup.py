"""`neardup.dedup`."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from neardup.api.kept import KeptResult
from neardup.api.results import in_scratch
from neardup.inference import inferred
from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import sign_corpus
from neardup.pipeline.dedup import cluster
from neardup.pipeline.fitting import fitted_method
from neardup.pipeline.guards import empty_rows_of, guard_drops, guard_input
from neardup.pipeline.summary import describe_run
from neardup.settings.dedup import DedupOptions
from neardup.stages.columns import prepare
from neardup.stages.decide import Order
from neardup.stages.expressions import require_spark_frame
from neardup.stages.kept import Survivors, require_free_name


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
    """`options` are `inferred` already, as for every `run_` function."""
    require_free_name(rows, options)
    prepared = prepare(rows, options, options)
    method = fitted_method(workspace, options, prepared)
    corpus = sign_corpus(workspace, prepared, method)
    signed = corpus.counts
    guard_input(options, signed.rows, signed.empty_rows, lambda: empty_rows_of(prepared, method))
    order = Order(prepared.keep_order)
    verdicts, pairs, counts, linked = cluster(
        workspace, corpus, method, order, options.one_per_cluster, options.max_comparisons
    )
    dropped = verdicts.where("not keep").select("id", "duplicate_of")
    guard_drops(options, counts.dropped, signed.rows, dropped)
    summary = (
        describe_run(options, prepared.shape, method, signed, counts.dropped) | counts._asdict() | linked.summary()
    )
    survivors = Survivors(rows, options, prepared, signed.rows, dropped, counts.dropped, signed.input_digest)
    summary |= {"kept": signed.rows - counts.dropped, "input_digest": signed.input_digest}
    result = DedupResult(summary, workspace, survivors, verdicts, pairs)
    result.weights = method.weights
    return result
