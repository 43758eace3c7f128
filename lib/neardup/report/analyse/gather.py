"""The steps of a report that need Spark."""

from pyspark.sql import DataFrame

from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.report.analyse.accuracy import evaluate, labels_in
from neardup.report.analyse.cuts import spans_of, survey_cuts
from neardup.report.analyse.survey import at_once, rates_by, survey, unmatched
from neardup.report.findings import CutFindings, Findings
from neardup.report.load.checking import check_inputs
from neardup.report.load.inputs import Inputs
from neardup.report.load.result import Outcome
from neardup.report.load.sources import Side
from neardup.report.render.review import bytes_a_line
from neardup.settings.base import flag
from neardup.settings.dedup import DedupJob
from neardup.settings.report import ReportOptions

# What the driver takes of a row: for a comparison, and for a list.
COMPARED_BYTES, LISTED_BYTES = 64_000, 16_000
_ONLY_FOR_TEXT = ("unit", "ngram", "punctuation", "weights")
_RULES = {"chat_rule": "parts", "number_rule": "value"}


def gather(
    workspace: Workspace, result: Outcome, inputs: Inputs, options: ReportOptions, labels: DataFrame | None
) -> Findings | CutFindings:
    """`labels` stands in for the file that the options name."""
    summary, side, notes = result.summary, inputs.dropped, list(inputs.notes)
    if not side and (options.by or options.show):
        raise InputError(f"--by and --show name columns of the input, which this report cannot read. {notes[0]}")
    if result.is_trim and options.show:
        raise InputError("a report of `trim` shows the text that was cut. Leave out --show.")
    if result.is_batch:
        notes.append("Figures cover only the rows that this batch added or changed.")
    truth = _labels(result, options, labels)
    if side and not inputs.are_untouched:
        notes += check_inputs(workspace, result, side, inputs.kept)

    found: Findings | CutFindings
    with workspace.stage("survey", Size(rows=summary.get("spans", summary.get("rows", 0)))):
        if side and result.is_trim:
            found, marked, count = survey_cuts(result, side, options.review_rows), spans_of(result), summary["spans"]
        else:
            found, marked, count = survey(result, options.review_rows), result.dropped, summary["dropped"]
        if side and (by := options.by or next(iter(result.options.within), None)):
            found.by, found.rates = by, rates_by(side, by, marked, count)
    if side and isinstance(found, Findings):
        with workspace.stage("read", Size(rows=summary["rows"])):
            if result.is_match:
                _add_unmatched(found, result, side, inputs.kept)
            _add_texts(found, side, inputs.kept)
    if truth is not None and isinstance(found, Findings):
        found.evaluation = evaluate(workspace, result, side, truth)
    found.notes, found.settings, found.output = notes, _settings(result), result.folder
    return found


def _labels(result: Outcome, options: ReportOptions, given: DataFrame | None) -> DataFrame | None:
    if given is None and not options.labels:
        return None
    if result.is_batch:
        raise InputError(f"`{result.command}` writes only what changed. Give --labels the OUTPUT of `export`.")
    if result.is_trim:
        raise InputError("--labels names true clusters, and `trim` makes none. Leave it out.")
    id_column = result.options.id_column
    if given is not None:
        return labels_in(given, given.columns, id_column, options.label_column)
    source = read_input(result.spark, str(options.labels), DedupJob.of(column=options.label_column), id_column)
    return labels_in(source.rows, source.columns, id_column, options.label_column)


def _add_unmatched(found: Findings, result: Outcome, side: Side, reference: Side | None) -> None:
    summary = result.summary
    found.unmatched = unmatched(side, result.dropped.select("id"), summary["dropped"], summary["rows"])
    if reference and getattr(result.options, "one_to_one", False):
        taken = result.dropped.select("duplicate_of")
        found.unmatched_references = unmatched(reference, taken, summary["matches"], summary["reference_rows"])


def _add_texts(found: Findings, dropped: Side, kept: Side | None) -> None:
    def wanted(keep: bool) -> list[tuple[str, int]]:
        listed = [member.id for cluster in found.largest for member in cluster.members if member.keep == keep]
        if alone := found.unmatched_references if keep else found.unmatched:
            listed += alone.ids
        return [
            *((pair.duplicate_of if keep else pair.id, COMPARED_BYTES) for pair in found.weakest),
            *((name, LISTED_BYTES) for name in listed),
            *((member.id, bytes_a_line(found)) for member in found.review if member.keep == keep),
        ]

    if kept is dropped:
        found.dropped_texts = found.kept_texts = dropped.texts(wanted(False) + wanted(True))
    elif kept:
        found.dropped_texts, found.kept_texts = at_once(
            lambda: dropped.texts(wanted(False)), lambda: kept.texts(wanted(True))
        )
    else:
        found.dropped_texts = dropped.texts(wanted(False))


def _settings(result: Outcome) -> dict[str, str]:
    """As flags, less those that are unset or that the method has no use for."""
    settings = result.options.recorded() if result.options else {}
    unused = {"max_comparisons", "keep_readings"} | {name for name in _RULES if settings.get(name) == _RULES[name]}
    unused |= set() if getattr(result.options, "compares_records", False) else {"record_rule"}
    unused |= set() if settings.get("write_kept", True) else {"kept_format"}
    if declared := getattr(result.options, "declared", None):
        unused |= {"threshold"} if declared.score == "distance" else set()
        unused |= set() if declared.compares_text else set(_ONLY_FOR_TEXT)
    return {
        flag(name): "on" if value is True else ", ".join(value) if isinstance(value, list) else str(value)
        for name, value in settings.items()
        if name not in unused and value is not False and value not in (None, [])
    }
