from pyspark.sql import SparkSession

from neardup.api.trim import run_trim
from neardup.commands.kept import kept_tables, stage_kept
from neardup.commands.publishing import Summary, read_against, run_and_publish, stage_tables, tell
from neardup.inference import inferred
from neardup.io.provenance import located
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.trim import TrimJob
from neardup.wording import agreeing, counted


def run(spark: SparkSession, options: TrimJob, input_path: str, output_path: str) -> None:
    header: Summary = {"command": "trim", "input": located(spark, input_path)}
    source, reference = read_input(spark, header["input"], options, options.id_column, lean=True), None
    if options.against:
        header["reference"] = located(spark, options.against)
        reference = read_against(spark, options)
    inputs = [source, reference] if reference else [source]
    roots = [root for dataset in inputs for root in dataset.roots]
    output = Output(spark, output_path, roots, ["spans", *kept_tables(source, options)])
    options = inferred(options, source.rows)

    def work(workspace: Workspace) -> Summary:
        result = run_trim(workspace, source.rows, reference.rows if reference else None, options)
        stage_tables(output, workspace, result, spans="spans")
        stage_kept(output, workspace, result.kept_rows, source, options)
        return result.summary

    states = [dataset.fingerprint() for dataset in inputs]
    summary = run_and_publish(output, options, header, states, work, source, reference)
    cut, tokens = summary["tokens_cut"], summary["tokens"]
    tell(
        summary,
        output,
        f"{counted(summary['rows'], 'row')}: {summary['rows_trimmed']:,} trimmed, {summary['dropped']:,} dropped. "
        f"{cut:,} of {counted(tokens, 'token')} ({cut / max(tokens, 1):.1%}) {agreeing(cut, 'is', 'are')} cut, "
        f"in {counted(summary['spans'], 'place')}.",
    )
