from pyspark.sql import SparkSession

from neardup.api.sign import run_sign
from neardup.commands.publishing import Summary, run_and_publish, stage_tables, tell
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.sign import SignJob
from neardup.wording import counted


def run(spark: SparkSession, options: SignJob, input_path: str, output_path: str) -> None:
    source = read_input(spark, input_path, options, options.id_column, lean=True)
    output = Output(spark, output_path, source.roots, ["signatures"])

    def work(workspace: Workspace) -> Summary:
        result = run_sign(workspace, source.rows, options.secret, options)
        stage_tables(output, workspace, result, signatures="rows")
        source.require_unchanged()
        return result.summary

    # This OUTPUT goes to another party, so it does not say where the input is. Nothing is reused: the salt may differ.
    summary = run_and_publish(output, options, {"command": "sign", "snapshot": source.snapshot}, [None], work)
    tell(summary, output, f"{counted(summary['rows'], 'row')} signed.", *source.notes)
