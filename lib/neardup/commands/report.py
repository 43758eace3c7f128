from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.progress import progress_for
from neardup.io.writers.output import WORK, read_summary
from neardup.report.findings import CutFindings, Evaluation, Findings
from neardup.report.limits import Limit
from neardup.report.load.opening import open_inputs, open_result
from neardup.report.making import make_report
from neardup.report.render.terminal import plain_console, table
from neardup.settings.report import ReportJob
from neardup.wording import counted


def run(spark: SparkSession, options: ReportJob, output_path: str) -> None:
    result, files = open_result(spark, output_path), filesystem_for(spark, output_path)
    folder = files.qualify(output_path)
    work = f"{folder}/{WORK}"
    try:
        report = make_report(result, open_inputs(result, options), options, work, progress_for(options.quiet))
    finally:
        if files.is_folder(work) and not files.children(work):
            files.delete(work)
    if read_summary(files, folder) != result.summary:
        raise InputError(f"another run has replaced the result in {folder}. Run the report again.")
    report.write(spark, folder)

    found = report.found
    if isinstance(found, Findings) and found.evaluation:
        _tell_accuracy(found.evaluation, found.limit)
    notes = [*found.notes, *(report.notes or _sampling_notes(found))]
    print(*notes, *(f"Written to {path}" for path in report.paths), sep="\n")


def _sampling_notes(found: Findings | CutFindings) -> list[str]:
    if isinstance(found, Findings):
        held, total, noun, order = len(found.review), found.members, "row", "the weakest clusters first"
    else:
        held, total, noun, order = len(found.cuts), found.summary["spans"], "cut", "taken at random"
    return [f"review.csv holds {held:,} of {counted(total, noun)}, {order}."] if held < total else []


def _tell_accuracy(evaluation: Evaluation, limit: Limit) -> None:
    console = plain_console()
    console.print(f"Accuracy on {counted(evaluation.labelled, 'labelled row')}", style="bold")
    lines = table(limit.name.capitalize(), "Precision", "Recall", "F1", "Adjusted Rand", "<")
    for line in evaluation.sweep:
        figures = line.precision, line.recall, line.f1, line.adjusted_rand
        lines.add_row(f"{line.limit:g}", *("-" if x is None else f"{x:.4f}" for x in figures), evaluation.marks(line))
    console.print(lines)
    print(f"Recall here is against the labels. A run's expected recall counts only pairs that reach its {limit.name}.")
    if advice := evaluation.advice(limit):
        print(advice)
    if evaluation.unknown:
        print(f"Left out, as not in the input: {counted(evaluation.unknown, 'labelled id')}.")
