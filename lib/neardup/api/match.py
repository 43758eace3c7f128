"""`neardup.match`."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pyspark.sql import DataFrame

from neardup.api.kept import KeptResult
from neardup.api.results import in_scratch
from neardup.errors import InputError
from neardup.inference import inferred
from neardup.io.workspace import Workspace
from neardup.methods import Shape
from neardup.methods.base import Method
from neardup.methods.minhash import MinHash
from neardup.pipeline.containment import find_contained, save_items
from neardup.pipeline.corpus import sign_corpus
from neardup.pipeline.fitting import fitted_method
from neardup.pipeline.guards import empty_rows_of, guard_drops, guard_input
from neardup.pipeline.match import Matches, best_matches
from neardup.pipeline.summary import describe_run
from neardup.settings.match import MatchOptions
from neardup.stages.columns import Prepared, prepare, prepare_reference
from neardup.stages.expressions import require_spark_frame
from neardup.stages.kept import Survivors
from neardup.stages.sign import RowCounts
from neardup.store.layouts import require_same_shape
from neardup.store.manifest import Store
from neardup.store.reading import reference_corpus, reference_items
from neardup.wording import counted

SomeMatchOptions = TypeVar("SomeMatchOptions", bound=MatchOptions)


class Searched(NamedTuple):
    matches: Matches
    counts: RowCounts  # of the input
    summary: dict[str, Any]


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
    settings = inferred(settings, rows, side)
    return in_scratch(spark, settings, lambda workspace: run_match(workspace, rows, side, settings), [rows, side])


def settings_for_store(store: Store, options: SomeMatchOptions) -> SomeMatchOptions:
    # The input's columns have their own names, and containment uses no bands.
    free = ("column", "id_column", "within", *(["threshold"] if options.containment else []))
    within = store.state.layout.settings["within"]
    options = store.with_stored_settings(options, free)
    stored = store.state.layout
    if stored.shape is Shape.PARTS and options.containment:
        raise InputError(
            f"--containment looks for items in one text, and the store {store.folder} holds rows in parts. "
            "Name the dataset itself."
        )
    if stored.shape is Shape.PARTS and len(options.column) != len(stored.settings["column"]):
        raise InputError(
            f"the store {store.folder} compares {counted(len(stored.settings['column']), 'column')}. Name as many."
        )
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
    matches, counts, searched = search(workspace, prepared, side, method, options)
    matched = matches.frame.where("place = 1").select("id")
    guard_input(options, counts.rows, counts.empty_rows, lambda: empty_rows_of(prepared, method))
    guard_drops(options, matches.matched_rows, counts.rows, matched)
    # One to one, it is no fault that almost every row matches; nor that no page holds an item.
    is_expected = options.containment or (options.one_to_one and matches.matched_rows > 0)
    summary = describe_run(options, prepared.shape, method, counts, None if is_expected else matches.matched_rows)
    summary |= searched
    summary["input_digest"] = counts.input_digest
    summary |= {
        "matches": matches.match_count,
        "dropped": matches.matched_rows,
        "kept": counts.rows - matches.matched_rows,
    }
    survivors = Survivors(rows, options, prepared, counts.rows, matched, matches.matched_rows, counts.input_digest)
    result = MatchResult(summary, workspace, survivors, matches.frame.drop("place"))
    result.weights = method.weights
    return result


def _search_alike(
    workspace: Workspace, prepared: Prepared, side: Prepared | Store, method: Method, options: MatchOptions
) -> Searched:
    rows = sign_corpus(workspace, prepared, method)
    if isinstance(side, Store):
        reference, count, digest = reference_corpus(workspace, side, rows, method), side.state.live_rows, None
    else:
        reference = sign_corpus(workspace, side, method, is_reference=True)
        count, digest = reference.counts.rows, reference.counts.input_digest
    matches, linked = best_matches(workspace, rows, reference, method, options)
    return Searched(matches, rows.counts, {"reference_rows": count, "reference_digest": digest, **linked.summary()})


def _search_contained(
    workspace: Workspace, prepared: Prepared, side: Prepared | Store, method: Method, options: MatchOptions
) -> Searched:
    if not isinstance(method, MinHash):
        raise InputError("--containment needs the text, and signatures do not hold it. Give the datasets themselves.")
    items, item_counts = (
        reference_items(workspace, side) if isinstance(side, Store) else save_items(workspace, side, method)
    )
    matches, counts = find_contained(workspace, prepared, items, item_counts, method, options.top)
    unbanded: dict[str, Any] = {"bands": None, "rows_per_band": None, "expected_recall": 1.0, "notes": []}
    digest = None if isinstance(side, Store) else item_counts.input_digest
    return Searched(matches, counts, {"reference_rows": item_counts.rows, "reference_digest": digest, **unbanded})
