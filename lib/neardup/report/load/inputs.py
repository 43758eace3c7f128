"""What a result was made from, as far as that can still be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from neardup.report.load.result import Outcome
from neardup.report.load.sources import Side
from neardup.rows.prepare import reference_options
from neardup.settings.comparison import Comparison
from neardup.settings.rows import Rows
from neardup.store.manifest import Store


@dataclass(frozen=True)
class Inputs:
    dropped: Side | None = None
    kept: Side | None = None  # the same side, unless there is a reference
    store: Store | None = None  # the result's own, or the reference of a match
    notes: list[str] = field(default_factory=list)
    are_untouched: bool = False


def inputs_of(
    result: Outcome,
    read: Sequence[Any],
    show: Sequence[str] = (),
    locations: Sequence[str | None] = (None, None),
    are_untouched: bool = False,
) -> Inputs:
    """`read` is the input and any reference, as DataFrames or stores. The result of a store has that store alone."""
    store = next((each for each in read if isinstance(each, Store)), None)
    frames = [each for each in read if each is not None and each is not store]
    if not frames:
        return Inputs(store=store, notes=["A store holds no text, so rows appear by their ids alone."])

    options = result.options.compared() if result.is_trim else result.options
    has_text = result.is_trim or result.measure != "estimate"
    notes = [] if has_text else ["Rows appear by their ids alone. Whoever signed them can look up their text."]

    def side(role: str, number: int, comparison: Comparison, naming: Rows) -> Side:
        shown, shape = show or (comparison.column if has_text else ()), store.state.layout.shape if store else None
        return Side(role, locations[number], frames[number], comparison, naming, shown, result.weights, shape)

    dropped = side("input", 0, options, options)
    kept: Side | None = dropped
    if store:
        kept = None
        notes.append("The reference is a store, which holds no text, so its rows appear by their ids alone.")
    elif result.is_match:
        kept = side("reference", 1, *reference_options(options))
    return Inputs(dropped, kept, store, notes, are_untouched)
