"""`neardup.match`."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pyspark.sql import DataFrame

from neardup.api.kept import KeptResult
from neardup.api.results import in_scratch
from neardup.errors import InputError
from neardup.inference import inferred
from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.methods.minhash import MinHash
from neardup.pipeline.fitting import fitted_method
from neardup.pipeline.guards import empty_rows_of, guard_drops, guard_input
from neardup.pipeline.match import find_matches
from neardup.pipeline.summary import describe_run
from neardup.rows.counts import RowCounts
from neardup.rows.expressions import require_spark_frame
from neardup.rows.kept import KeptRows
from neardup.rows.prepare import Prepared, prepare, prepare_reference
from neardup.settings.match import MatchOptions
from neardup.settings.methods import Shape
from neardup.stages.match.containment import find_contained, save_items
from neardup.stages.match.ranking import Matches
from neardup.stages.search import Search
from neardup.stages.sign import sign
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
    """Complete the options from the store's settings, and refuse those that do not fit it."""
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
    prepared, side, method = _prepared(workspace, rows, reference, options)

    search = _search_contained if options.containment else _search_similar
    matches, read, about_reference = search(workspace, prepared, side, method, options)
    matched = matches.matched
    guard_input(options, read.rows, read.empty_rows, lambda: empty_rows_of(prepared, method))
    guard_drops(options, matched, read.rows)

    # One to one, it is no fault that almost every row matches; nor that no page holds an item.
    is_expected = options.containment or (options.one_to_one and matched.rows > 0)
    summary = describe_run(options, prepared.shape, method, read, None if is_expected else matched.rows)
    summary |= about_reference | {"input_digest": read.input_digest, "matches": matches.match_count}
    summary |= {"dropped": matched.rows, "kept": read.rows - matched.rows}
    kept_rows = KeptRows(rows, options, prepared, read.rows, matched, read.input_digest)
    return MatchResult(summary, workspace, kept_rows, matches.frame, weights=method.weights)


def _prepared(
    workspace: Workspace, rows: DataFrame, reference: DataFrame | Store, options: MatchOptions
) -> tuple[Prepared, Prepared | Store, Method]:
    """Prepare the input and the reference, and build the method. A store dictates the shape and the method."""
    if isinstance(reference, Store) and not reference.state.is_vacant:
        layout = reference.state.layout
        prepared = prepare(rows, options, options, stored_shape=layout.shape)
        require_same_shape(prepared, layout, reference)
        return prepared, reference, layout.method(options.threshold if options.containment else None)
    prepared = prepare(rows, options, options)
    side = prepare_reference(rows.limit(0) if isinstance(reference, Store) else reference, prepared, options)
    return prepared, side, fitted_method(workspace, options, side, prepared)


def _search_similar(
    workspace: Workspace, prepared: Prepared, side: Prepared | Store, method: Method, options: MatchOptions
) -> Searched:
    rows = sign(workspace, prepared, method)
    if isinstance(side, Store):
        reference, count, digest = reference_corpus(workspace, side, rows, method), side.state.live_rows, None
    else:
        reference = sign(workspace, side, method, is_reference=True)
        count, digest = reference.counts.rows, reference.counts.input_digest
    matches, candidates = find_matches(Search(workspace, method, options.max_comparisons), rows, reference, options)
    return Searched(matches, rows.counts, {"reference_rows": count, "reference_digest": digest, **candidates.summary()})


def _search_contained(
    workspace: Workspace, prepared: Prepared, side: Prepared | Store, method: Method, options: MatchOptions
) -> Searched:
    if not isinstance(method, MinHash):
        raise InputError("--containment needs the text, and signatures do not hold it. Give the datasets themselves.")
    items = reference_items(workspace, side) if isinstance(side, Store) else save_items(workspace, side, method)
    matches, counts = find_contained(workspace, prepared, items, method, options.top)
    unbanded: dict[str, Any] = {"bands": None, "rows_per_band": None, "expected_recall": 1.0, "notes": []}
    digest = None if isinstance(side, Store) else items.counts.input_digest
    return Searched(matches, counts, {"reference_rows": items.counts.rows, "reference_digest": digest, **unbanded})
