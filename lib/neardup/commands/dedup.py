from pyspark.sql import SparkSession

from neardup.api.dedup import run_dedup
from neardup.commands.kept import kept_tables, stage_kept
from neardup.commands.publishing import Summary, describe_clusters, run_and_publish, stage_tables, tell
from neardup.inference import inferred
from neardup.io.provenance import located
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.dedup import DedupJob


def run(spark: SparkSession, options: DedupJob, input_path: str, output_path: str) -> None:
    input_path = located(spark, input_path)
    source = read_input(spark, input_path, options, options.id_column, lean=True)
    output = Output(spark, output_path, source.roots, ["clusters", "pairs", *kept_tables(source, options)])
    options = inferred(options, source.rows)

    def work(workspace: Workspace) -> Summary:
        result = run_dedup(workspace, source.rows, options)
        stage_tables(output, workspace, result, clusters="clustered_rows", pairs="pairs")
        stage_kept(output, workspace, result.kept_rows, source, options)
        return result.summary

    header = {"command": "dedup", "input": input_path}
    summary = run_and_publish(output, options, header, [source.fingerprint()], work, source)
    tell(summary, output, describe_clusters(summary))
