"""`neardup.trim`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, DataType, NullType, StringType

from neardup.api.kept import KeptResult
from neardup.api.results import in_scratch
from neardup.engine.sizing import Counted
from neardup.errors import InputError
from neardup.inference import inferred
from neardup.io.workspace import Workspace
from neardup.methods import build_method
from neardup.passages.cuts import trimmed_text
from neardup.passages.rules import Passages
from neardup.passages.search import FoundPassages, find_passages
from neardup.pipeline.guards import empty_rows_of, guard_drops, guard_input
from neardup.rows.expressions import find_column, require_spark_frame
from neardup.rows.kept import KeptRows, Rewrite, path_of
from neardup.rows.prepare import prepare, prepare_reference
from neardup.settings.methods import Shape
from neardup.settings.trim import TrimOptions
from neardup.sql.parsing import selections
from neardup.wording import agreeing, counted


@dataclass
class TrimResult(KeptResult):
    spans: DataFrame


def trim(rows: DataFrame, against: DataFrame | None = None, **options: Any) -> TrimResult:
    """Cut repeated passages out of `rows`, or those that `against` holds. Options are those of `neardup trim`."""
    inputs = [rows] if against is None else [rows, against]
    for frame in inputs:
        require_spark_frame(frame)
    settings = TrimOptions.of(**options)
    if against is None:
        settings.refuse_reference_options()
    settings = inferred(settings, rows)
    return in_scratch(
        rows.sparkSession, settings, lambda workspace: run_trim(workspace, rows, against, settings), inputs
    )


def run_trim(workspace: Workspace, rows: DataFrame, against: DataFrame | None, options: TrimOptions) -> TrimResult:
    compared, column = options.compared(), options.column[0]
    prepared = prepare(rows, compared, compared)
    if prepared.shape is not Shape.TEXT:
        raise InputError(f'column "{column}" holds {prepared.shape.value}, but trim cuts text. Name it with --column.')
    kind = None if options.drop_over == 0 else _type_to_write(rows, options)
    reference = None if against is None else prepare_reference(against, prepared, compared)
    drop_over = 1 if options.drop_over is None else options.drop_over
    passages = Passages(
        options.min_tokens, options.lines, options.punctuation, options.sentences, drop_over, options.min_remaining or 0
    )

    found = find_passages(workspace, prepared, reference, passages)
    located, cut, read = found.located.frame, found.located.metrics, found.input
    guard_input(options, read.rows, read.empty_rows, lambda: empty_rows_of(prepared, build_method(compared)))
    guard_drops(options, Counted(located.where("tokens_cut > 0"), cut["tokens_lost"]), read.tokens, "token")

    rewrite = None
    if kind and cut["rows_trimmed"]:
        places = located.where("not is_dropped and tokens_cut > 0").select("id", "first_bytes", "end_bytes")
        rewrite = Rewrite(column, places, cut["spans"], partial(trimmed_text, kind=kind, passages=passages))
    dropped = Counted(located.where("is_dropped").select("id"), cut["dropped"])
    kept_rows = KeptRows(rows, options, prepared, read.rows, dropped, read.digest, rewrite)
    return TrimResult(_summary_of(found, options), workspace, kept_rows, found.spans)


def _type_to_write(rows: DataFrame, options: TrimOptions) -> DataType:
    """Find the type of the column to trim. Text that is only put together for comparing has no place in kept/."""
    name = options.column[0]
    path = path_of(rows.schema, name)
    is_stored = path and path[0].lower() not in map(str.lower, dict(selections(options.select)))
    if is_stored and isinstance(kind := find_column(rows, name, "--column")[1], (StringType, BinaryType, NullType)):
        return kind
    raise InputError(
        f'column "{name}" is a chat or is computed, so trimmed text cannot be written back to it. '
        "Name a stored string column with --column, or drop whole rows with --drop-over 0."
    )


def _summary_of(found: FoundPassages, options: TrimOptions) -> dict[str, Any]:
    read, cut, notes = found.input, found.located.metrics, []
    if found.reference and (short := found.reference.short_rows):
        lack = "no line of" if options.lines else "under"
        notes.append(
            f"{short:,} of {counted(found.reference.rows, 'reference row')} {agreeing(short, 'has', 'have')} "
            f"{lack} {counted(options.min_tokens, 'token')}, so {agreeing(short, 'its', 'their')} copies were not "
            "looked for. Lower --min-tokens to find them."
        )
    return {
        **{name: getattr(read, name) for name in ("rows", "empty_rows", "tokens")},
        **{f"reference_{name}": getattr(found.reference, name) for name in ("rows", "digest") if found.reference},
        **{name: cut[name] for name in ("tokens_cut", "spans", "rows_trimmed", "dropped")},
        "kept": read.rows - cut["dropped"],
        "tokens_kept": read.tokens - cut["tokens_lost"],
        "input_digest": read.digest,
        "notes": notes,
    }
