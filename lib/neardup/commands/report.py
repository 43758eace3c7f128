from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.progress import progress_for
from neardup.io.writers.output import WORK, read_summary
from neardup.report.findings import CutFindings, Evaluation, Findings
from neardup.report.load.opening import open_inputs, open_result
from neardup.report.making import make_report
from neardup.report.render.formatting import plain_console, table
from neardup.report.threshold import Threshold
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
        _print_accuracy(found.evaluation, found.threshold)
    notes = [*found.notes, *(report.notes or _sampling_notes(found))]
    print(*notes, *(f"Written to {path}" for path in report.paths), sep="\n")


def _sampling_notes(found: Findings | CutFindings) -> list[str]:
    if isinstance(found, Findings):
        held, total, noun, order = len(found.review), found.members, "row", "the weakest clusters first"
    else:
        held, total, noun, order = len(found.cuts), found.summary["spans"], "cut", "taken at random"
    return [f"review.csv holds {held:,} of {counted(total, noun)}, {order}."] if held < total else []


def _print_accuracy(evaluation: Evaluation, threshold: Threshold) -> None:
    console, name = plain_console(), threshold.name
    console.print(f"Accuracy on {counted(evaluation.labelled, 'labelled row')}", style="bold")
    sweep = table(name.capitalize(), "Precision", "Recall", "F1", "Adjusted Rand", "<")
    for point in evaluation.sweep:
        metrics = point.precision, point.recall, point.f1, point.adjusted_rand
        cells = ["-" if metric is None else f"{metric:.4f}" for metric in metrics]
        sweep.add_row(f"{point.threshold:g}", *cells, evaluation.marks(point))
    console.print(sweep)
    print(f"Recall here is against the labels. A run's expected recall counts only pairs that reach its {name}.")
    if advice := evaluation.advice(threshold):
        print(advice)
    if evaluation.unknown:
        print(f"Left out, as not in the input: {counted(evaluation.unknown, 'labelled id')}.")
