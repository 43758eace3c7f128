"""What a run works out from its rows before it starts: the preset, and how to read --keep.

Every choice rests on exact counts over all the rows, so it does not depend on how they lie in files.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame

from neardup.errors import InputError, from_executors
from neardup.inference.hashes import require_hex_hashes
from neardup.inference.keep_order import with_keep_readings
from neardup.inference.presets import ComparedColumns, with_chat_rule, with_preset
from neardup.io.readers.errors import explaining_read_errors
from neardup.rows.expressions import chosen_rows, explaining_failed_sql
from neardup.rows.prepare import holds_signatures, reference_options
from neardup.settings.base import Inference, Options, SomeOptions
from neardup.settings.comparison import Comparison
from neardup.store.manifest import Store, is_store

_INHERITED = ("preset", "chat_rule", "number_rule", "record_rule")


def inferred(options: SomeOptions, rows: DataFrame, reference: DataFrame | Store | None = None) -> SomeOptions:
    """Complete the options of a run from its `rows`. A store that is the `reference` has fixed them already."""
    if isinstance(reference, Store) and not reference.state.is_vacant:
        return options
    with _explaining(options):
        if isinstance(options, Comparison):
            options = _with_comparison(options, rows, reference if not isinstance(reference, Store) else None)
        return with_keep_readings(options, rows, for_store=False)


def inferred_for_store(options: SomeOptions, rows: DataFrame, store: Store) -> SomeOptions:
    """Complete the options of a batch, as far as the store's earlier rows have not fixed them."""
    try:
        with _explaining(options):
            is_first = not store.manifest or store.manifest.is_vacant
            return with_keep_readings(_with_comparison(options, rows) if is_first else options, rows, for_store=True)
    except InputError:
        if not rows.isEmpty():
            raise
        return options  # an empty file need not have the columns


@contextmanager
def _explaining(options: Options) -> Iterator[None]:
    with explaining_failed_sql(options), explaining_read_errors(), from_executors():
        yield


def _with_comparison(options: Any, rows: DataFrame, reference: DataFrame | None = None) -> Any:
    if options.weights not in ("none", "idf") and is_store(rows.sparkSession, options.weights):
        options = _inherited(options, Store(rows.sparkSession, options.weights))
    sides = [ComparedColumns(chosen_rows(rows, options), options.column, "--")]
    if reference is not None:
        comparison, naming = reference_options(options)
        sides.append(ComparedColumns(chosen_rows(reference, naming, "--reference-"), comparison.column, "--reference-"))
    for side in sides if options.method == "hamming" else ():
        require_hex_hashes(side.rows, side.names[0], side.option_prefix)
    if not options.declared.compares_text or any(holds_signatures(side.rows, side.names) for side in sides):
        return options
    return with_chat_rule(with_preset(options, sides), sides)


def _inherited(options: Any, store: Store) -> Any:
    """Apply `--weights STORE`: take all that the store inferred from its first rows, be that weights or not."""
    layout = store.state.layout
    names = [*_INHERITED, *(["keep_readings"] if getattr(options, "keep", None) == layout.settings["keep"] else [])]
    taken = {name: layout.settings[name] for name in names if name in type(options).model_fields}
    taken = {name: value for name, value in taken.items() if name not in options.given}
    inferences = [Inference("preset", taken["preset"], "the store of --weights has it")] if taken.get("preset") else []
    return options.inferring(*inferences, **taken, **({} if layout.weights else {"weights": "none"}))
