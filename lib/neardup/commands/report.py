import uuid
from typing import NamedTuple

from pyspark.sql import SparkSession

from neardup.commands.running import fingerprint_of, located
from neardup.errors import InputError
from neardup.io.output import REPORT_FILES, WORK, read_summary
from neardup.io.progress import progress_for
from neardup.io.readers import Input, explaining_read_errors, read_input
from neardup.io.workspace import Workspace
from neardup.report.accuracy import evaluate, labels_in
from neardup.report.findings import Findings
from neardup.report.page import EXCERPT_CHARACTERS, page
from neardup.report.result import Published
from neardup.report.review import review_sheet
from neardup.report.sources import Side, require_same_scores
from neardup.report.survey import drop_rates, survey
from neardup.report.terminal import plain_console, table
from neardup.settings.dedup import DedupJob
from neardup.settings.match import MatchJob
from neardup.settings.report import ReportJob
from neardup.settings.rows import Rows
from neardup.store.manifest import Store, is_store

# What the driver takes of each row: for a comparison, and in all for the review sheet.
COMPARED_BYTES, REVIEW_BYTES = 64_000, 40_000_000


class Sources(NamedTuple):
    dropped: Side | None
    kept: Side | None  # the same side, unless this is a match
    notes: list[str]
    are_untouched: bool = False


def run(spark: SparkSession, options: ReportJob, output_path: str) -> None:
    result = Published.at(spark, output_path)
    work = f"{result.folder}/{WORK}"
    workspace = Workspace(spark, f"{options.scratch or work}/report-{uuid.uuid4().hex}", progress_for(options.quiet))
    try:
        with explaining_read_errors():
            found = _find(workspace, result, options)
    finally:
        workspace.delete()
        if result.files.is_folder(work) and not result.files.children(work):
            result.files.delete(work)

    contents = page(found), review_sheet(found, _review_bytes(found) // max(len(found.fields), 1))
    if read_summary(result.files, result.folder) != result.summary:
        raise InputError(f"another run has replaced the result in {result.folder}. Run the report again.")
    for name, content in zip(REPORT_FILES, contents):
        result.files.write_bytes(f"{result.folder}/{name}", content)
    _tell(found, result.folder)


def _find(workspace: Workspace, result: Published, options: ReportJob) -> Findings:
    dropped, kept, notes, are_untouched = _open_sources(result, options)
    if not dropped and (options.by or options.show):
        raise InputError(f"--by and --show name columns of the input, which this report cannot read. {notes[0]}")
    if options.labels and result.is_batch:
        raise InputError(f"`{result.command}` writes only what changed. Give --labels the OUTPUT of `export`.")
    labels = None
    if options.labels:
        id_column = result.options.id_column
        source = read_input(result.spark, options.labels, DedupJob.of(column=options.label_column), id_column)
        labels = labels_in(source, id_column, options.label_column)

    if dropped and not are_untouched:
        with workspace.stage("check"):
            dropped.require_rows(result.summary["rows"])
            if kept and kept is not dropped:
                kept.require_rows(result.summary["reference_rows"])
            require_same_scores(workspace, result, dropped, kept)
        notes.append(
            "The files that the run read may have been moved or rewritten since. They give as many rows, and "
            + ("the same score for every match" if kept else "every matched id")
            + "; any other edit would go unnoticed."
        )
    with workspace.stage("survey", workspace.partitions(100 * result.summary["rows"])):
        found = survey(result, options.review_rows)
        found.notes, found.by = notes, options.by or next(iter(result.options.within), None)
        if dropped and found.by:
            found.rates = drop_rates(result, dropped, found.by)
    if dropped and dropped.shown_columns:
        with workspace.stage("read"):
            _add_texts(found, dropped, kept)
    if labels is not None:
        found.evaluation = evaluate(workspace, result, dropped, labels)
    return found


def _open_sources(result: Published, options: ReportJob) -> Sources:
    spark, summary, job = result.spark, result.summary, result.options
    if options.reference and not result.is_match:
        raise InputError(f"--reference is for a match, and this is the OUTPUT of `{result.command}`. Leave it out.")
    if result.command not in ("dedup", "match"):
        scope = " Figures cover only the rows that this batch added or changed." * result.is_batch
        return Sources(None, None, [f"A store holds no text, so rows appear by their ids alone.{scope}"])

    location = located(spark, options.input) if options.input else summary["input"]
    source = _reopen(spark, "input", location, job, job.id_column)
    has_text = result.measure != "estimate"
    dropped = Side("input", location, source.rows, job, job, options.show or job.column * has_text)
    kept: Side | None = dropped
    states = [source.fingerprint()]
    notes = [] if has_text else ["Rows appear by their ids alone. Whoever signed them can look up their text."]
    if isinstance(job, MatchJob):
        location = located(spark, options.reference) if options.reference else summary["reference"]
        if is_store(spark, location):
            kept = None
            notes.append("The reference is a store, which holds no text, so its rows appear by their ids alone.")
            states.append(str(Store(spark, location).state.tables))
        else:
            naming = Rows(id_column=job.reference_id_column or job.id_column)
            own = {"format": job.reference_format, "column": job.reference_column or job.column, "where": None}
            likeness = job.model_copy(update=own)
            reference = _reopen(spark, "reference", location, likeness, naming.id_column)
            shown = options.show or likeness.column * has_text
            kept = Side("reference", location, reference.rows, likeness, naming, shown)
            states.append(reference.fingerprint())
    fingerprint = fingerprint_of(spark, result.command, job, states)
    return Sources(dropped, kept, notes, bool(fingerprint) and fingerprint == summary["fingerprint"])


def _reopen(spark: SparkSession, role: str, location: str, job: DedupJob | MatchJob, id_column: str) -> Input:
    try:
        return read_input(spark, location, job, id_column)
    except InputError as error:
        raise InputError(
            f"the report needs the run's {role}: {error} If it has moved, say where with --{role}."
        ) from None


def _review_bytes(found: Findings) -> int:
    return min(REVIEW_BYTES // max(len(found.review), 1), COMPARED_BYTES)


def _add_texts(found: Findings, dropped: Side, kept: Side | None) -> None:
    def wanted(*verdicts: bool) -> list[tuple[str, int]]:
        paired = [pair.duplicate_of if keep else pair.id for pair in found.weakest for keep in verdicts]
        largest = [member for cluster in found.largest for member in cluster]
        return [
            *((name, COMPARED_BYTES) for name in paired),
            *(
                (member.id, 4 * EXCERPT_CHARACTERS * len(dropped.fields))
                for member in largest
                if member.keep in verdicts
            ),
            *((member.id, _review_bytes(found)) for member in found.review if member.keep in verdicts),
        ]

    found.fields = list(dropped.shown_columns)
    if kept is dropped:
        found.dropped_texts = found.kept_texts = dropped.texts(wanted(False, True))
    else:
        found.dropped_texts, found.kept_texts = dropped.texts(wanted(False)), kept.texts(wanted(True)) if kept else {}
        found.fields += kept.shown_columns[len(found.fields) :] if kept else []


def _tell(found: Findings, folder: str) -> None:
    console = plain_console()
    if evaluation := found.evaluation:
        console.print(f"Accuracy on {evaluation.labelled:,} labelled rows", style="bold")
        lines = table(found.limit.name.capitalize(), "Precision", "Recall", "F1", "Adjusted Rand", "<")
        for line in evaluation.sweep:
            figures = line.precision, line.recall, line.f1, line.adjusted_rand
            marks = ["this run"] * (line is evaluation.sweep[0]) + ["best F1"] * (line is evaluation.best)
            lines.add_row(f"{line.limit:g}", *("-" if x is None else f"{x:.4f}" for x in figures), ", ".join(marks))
        console.print(lines)
        if evaluation.unknown:
            console.print(f"{evaluation.unknown:,} labelled ids are not in the input, and were left out.")
    partial = [f"review.csv holds {len(found.review):,} of {found.members:,} rows, the weakest clusters first."]
    written = (f"Written to {folder.removeprefix('file://')}/{name}" for name in REPORT_FILES)
    print(*found.notes, *partial * (len(found.review) < found.members), *written, sep="\n")
