from pyspark.sql import SparkSession

from neardup.api.store import run_export
from neardup.commands.publishing import Summary, describe_clusters, run_and_publish, stage_tables, tell
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.running import Writing
from neardup.store.manifest import Store


def run(spark: SparkSession, options: Writing, store_path: str, output_path: str) -> None:
    store = Store(spark, store_path)
    state = str(store.state.tables)
    output = Output(spark, output_path, [store.folder], ["clusters"])

    def work(workspace: Workspace) -> Summary:
        return stage_tables(output, workspace, run_export(workspace, store), clusters="clustered_rows")

    summary = run_and_publish(output, options, {"command": "export", "store": store.folder}, [state], work)
    tell(summary, output, describe_clusters(summary))
