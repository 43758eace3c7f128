"""`neardup.match`."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from neardup.api.kept import KeptResult
from neardup.api.results import in_scratch
from neardup.errors import InputError
from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.methods.minhash import MinHash
from neardup.pipeline.containment import find_contained
from neardup.pipeline.corpus import require_unique_ids, save_signed, sign_input
from neardup.pipeline.fitting import fitted_method
from neardup.pipeline.match import best_matches
from neardup.pipeline.summary import describe_run, guard_drops
from neardup.settings.match import MatchOptions
from neardup.stages.columns import Prepared, prepare, prepare_reference
from neardup.stages.expressions import require_spark_frame
from neardup.stages.kept import Survivors
from neardup.store.layouts import require_same_shape
from neardup.store.manifest import Store
from neardup.store.reading import reference_corpus, reference_items

Figures = dict[str, Any]
SomeMatchOptions = TypeVar("SomeMatchOptions", bound=MatchOptions)


@dataclass
class MatchResult(KeptResult):
    matches: DataFrame


def match(rows: DataFrame, reference: DataFrame | str, **options: Any) -> MatchResult:
    """Find each row's best match in a DataFrame, or in the store at a path. Options are those of `neardup match`."""
    require_spark_frame(rows)
    settings, spark = MatchOptions.of(**options), rows.sparkSession
    side = Store(spark, reference) if isinstance(reference, str) else reference
    if isinstance(side, Store):
        settings = settings_for_store(side, settings)
    else:
        require_spark_frame(side)
        settings = settings.settled()
    return in_scratch(spark, settings, lambda workspace: run_match(workspace, rows, side, settings), [rows, side])


def settings_for_store(store: Store, options: SomeMatchOptions) -> SomeMatchOptions:
    # The input's columns have their own names, and containment uses no bands.
    free = ("column", "id_column", "within", *(["threshold"] if options.containment else []))
    within = store.state.layout.settings["within"]
    options = store.with_stored_settings(options, free)
    if len(options.within) != len(within):
        raise InputError(
            f"the store {store.folder} was built with {len(within)} --within columns. Name as many, or leave it out."
        )
    return options


def run_match(
    workspace: Workspace, rows: DataFrame, reference: DataFrame | Store, options: MatchOptions
) -> MatchResult:
    if isinstance(reference, Store) and reference.state.is_vacant:
        reference = rows.limit(0)
    stored_shape = reference.state.layout.shape if isinstance(reference, Store) else None
    prepared = prepare(rows, options, options, stored_shape=stored_shape)
    side: Prepared | Store
    if isinstance(reference, Store):
        require_same_shape(prepared, reference.state.layout, reference)
        side, method = reference, reference.state.layout.method(options.threshold if options.containment else None)
    else:
        side = prepare_reference(reference, prepared, options)
        method = fitted_method(workspace, options, side, prepared)
    search = _search_contained if options.containment else _search_alike
    (matches, found), figures, reference_rows = search(workspace, prepared, side, method, options)

    matched = found["matched"]
    guard_drops(options, matched, figures["lines"])
    summary: Figures = {
        **describe_run(options, prepared.shape, method, figures),
        "reference_rows": reference_rows,
        "matches": found["lines"],
        "dropped": matched,
        "kept": figures["lines"] - matched,
        **{name: found[name] for name in ("candidates", "hot_buckets", "largest_bucket") if name in found},
    }
    if options.containment:
        summary |= {"bands": None, "rows_per_band": None, "expected_recall": 1.0, "notes": []}
    survivors = Survivors(rows, options, prepared, figures["lines"], matches.where("place = 1").select("id"), matched)
    return MatchResult(summary, workspace, survivors, matches.drop("place"))


def _search_alike(
    workspace: Workspace, prepared: Prepared, side: Prepared | Store, method: Method, options: MatchOptions
) -> tuple[Saved, Figures, int]:
    rows = sign_input(workspace, prepared, method)
    if isinstance(side, Store):
        reference, count = reference_corpus(workspace, side, rows, method), side.state.live_rows
    else:
        reference = sign_input(workspace, side, method, "reference")
        count = reference.rows

    def check_ids() -> None:
        require_unique_ids(rows.signed, prepared)
        if isinstance(side, Prepared):
            require_unique_ids(reference.signed, side)

    found = best_matches(workspace, rows, reference, method, options.top, options.max_comparisons, check_ids)
    return found, rows.figures, count


def _search_contained(
    workspace: Workspace, prepared: Prepared, side: Prepared | Store, method: Method, options: MatchOptions
) -> tuple[Saved, Figures, int]:
    if not isinstance(method, MinHash):
        raise InputError("--containment needs the text, and signatures do not hold it. Give the datasets themselves.")
    if isinstance(side, Store):
        items, counts = reference_items(workspace, side)
    else:
        items, counts = save_signed(workspace, side, method, "reference", with_features=True)
        with workspace.stage("sign", workspace.partitions(100 * counts["lines"])):
            require_unique_ids(items, side)
    return *find_contained(workspace, prepared, items, counts, method, options.top), counts["lines"]
