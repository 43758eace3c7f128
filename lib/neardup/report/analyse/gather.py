"""Runs the Spark jobs of a report in order."""

from pyspark.sql import DataFrame

from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.report.analyse.accuracy import evaluate
from neardup.report.analyse.cuts import survey_cuts
from neardup.report.analyse.survey import in_parallel, rates_by, survey_clusters, unmatched
from neardup.report.findings import CutFindings, Findings, Texts
from neardup.report.load.checking import check_inputs
from neardup.report.load.inputs import Inputs, InputSide
from neardup.report.load.opening import open_labels
from neardup.report.load.result import OpenedResult, with_text_ids
from neardup.settings.base import flag
from neardup.settings.report import ReportOptions

# What the driver takes of a row: for a comparison, and for a list.
COMPARED_BYTES, LISTED_BYTES = 64_000, 16_000
_ONLY_FOR_TEXT = ("unit", "ngram", "punctuation", "weights")
_RULES = {"chat_rule": "parts", "number_rule": "value"}


def gather(
    workspace: Workspace, result: OpenedResult, inputs: Inputs, options: ReportOptions, labels: DataFrame | None
) -> Findings | CutFindings:
    """Check the inputs, survey the result, read the rows to show, and measure accuracy. `labels` replaces --labels."""
    summary, side, notes = result.summary, inputs.input_side, list(inputs.notes)
    if not side and (options.by or options.show):
        raise InputError(f"--by and --show name columns of the input, which this report cannot read. {notes[0]}")
    if result.is_trim and options.show:
        raise InputError("a report of `trim` shows the text that was cut. Leave out --show.")
    if result.is_batch:
        notes.append("Figures cover only the rows that this batch added or changed.")
    truth = open_labels(result, options, labels)
    if side and not inputs.are_unchanged:
        notes += check_inputs(workspace, result, side, inputs.keeper_side)

    found: Findings | CutFindings
    with workspace.stage("survey", Size(rows=summary.get("spans", summary.get("rows", 0)))):
        if side and result.is_trim:
            found = survey_cuts(workspace, result, side, options.review_rows)
            marked, count = with_text_ids(result.table), summary["spans"]
        else:
            found, marked, count = survey_clusters(result, options.review_rows), result.dropped, summary["dropped"]
        if side and (by := options.by or next(iter(result.options.within), None)):
            found.by, found.rates = by, rates_by(side, by, marked, count)
    if side and isinstance(found, Findings):
        with workspace.stage("read", Size(rows=summary["rows"])):
            if result.is_match:
                _add_unmatched(found, result, side, inputs.keeper_side)
            _add_texts(found, side, inputs.keeper_side)
    if truth is not None and isinstance(found, Findings):
        found.evaluation = evaluate(workspace, result, side, truth)
    found.notes, found.settings, found.output = notes, _settings_as_flags(result), result.folder
    return found


def _add_unmatched(found: Findings, result: OpenedResult, side: InputSide, reference: InputSide | None) -> None:
    summary = result.summary
    found.unmatched = unmatched(side, result.dropped.select("id"), summary["dropped"], summary["rows"])
    if reference and getattr(result.options, "one_to_one", False):
        taken = result.dropped.select("duplicate_of")
        found.unmatched_references = unmatched(reference, taken, summary["matches"], summary["reference_rows"])


def _add_texts(found: Findings, dropped: InputSide, kept: InputSide | None) -> None:
    def wanted(keep: bool) -> list[tuple[str, int]]:
        listed = [member.id for cluster in found.largest for member in cluster.members if member.keep == keep]
        if without_match := found.unmatched_references if keep else found.unmatched:
            listed += without_match.ids
        return [
            *((pair.duplicate_of if keep else pair.id, COMPARED_BYTES) for pair in found.weakest),
            *((name, LISTED_BYTES) for name in listed),
            *((member.id, found.bytes_a_review_row) for member in found.review if member.keep == keep),
        ]

    if kept is dropped:
        found.dropped_texts = found.kept_texts = dropped.texts(wanted(False) + wanted(True))
    else:
        found.dropped_texts, found.kept_texts = in_parallel(
            lambda: dropped.texts(wanted(False)), lambda: kept.texts(wanted(True)) if kept else Texts()
        )


def _settings_as_flags(result: OpenedResult) -> dict[str, str]:
    """List the run's settings by flag, less those that are unset or that its method has no use for."""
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
