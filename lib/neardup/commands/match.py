from pyspark.sql import DataFrame, SparkSession

from neardup.api.match import run_match, settings_for_store
from neardup.commands.kept import kept_tables, stage_kept
from neardup.commands.publishing import Summary, run_and_publish, stage_tables, tell
from neardup.inference import inferred
from neardup.io.provenance import located
from neardup.io.readers import read_input, read_reference
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.match import MatchJob
from neardup.store.manifest import Store, is_store
from neardup.wording import agreeing, counted


def run(spark: SparkSession, options: MatchJob, input_path: str, reference_path: str, output_path: str) -> None:
    input_path, reference_path = located(spark, input_path), located(spark, reference_path)
    header: Summary = {"command": "match", "input": input_path, "reference": reference_path}
    reference: DataFrame | Store
    state: str | None
    if is_store(spark, reference_path):
        reference, dataset = Store(spark, reference_path), None
        options = settings_for_store(reference, options)
        roots, state = [reference.folder], str(reference.state.tables)
    else:
        options = options.settled()
        dataset = read_reference(spark, reference_path, options, lean=True)
        reference, roots, state = dataset.rows, list(dataset.roots), dataset.fingerprint()
    source = read_input(spark, input_path, options, options.id_column, lean=True)
    output = Output(spark, output_path, [*source.roots, *roots], ["matches", *kept_tables(source, options)])
    options = inferred(options, source.rows, reference)

    def work(workspace: Workspace) -> Summary:
        result = run_match(workspace, source.rows, reference, options)
        stage_tables(output, workspace, result, matches="matches")
        stage_kept(output, workspace, result.kept_rows, source, options)
        return result.summary

    summary = run_and_publish(output, options, header, [source.fingerprint(), state], work, source, dataset)
    matched, others = summary["dropped"], summary["kept"]
    tell(
        summary,
        output,
        f"{counted(summary['rows'], 'row')}: {matched:,} {agreeing(matched, 'matches', 'match')} the reference, "
        f"{others:,} {agreeing(others, 'does', 'do')} not. "
        f"The reference has {counted(summary['reference_rows'], 'row')}.",
    )
