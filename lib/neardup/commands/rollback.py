from pyspark.sql import SparkSession

from neardup.api.store import run_rollback
from neardup.commands.publishing import Summary, describe_commit, run_and_publish, stage_tables, tell
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.stores import RollbackJob
from neardup.store.manifest import Store


def run(spark: SparkSession, options: RollbackJob, store_path: str, output_path: str) -> None:
    store = Store(spark, store_path)
    output = Output(spark, output_path, [store.folder], ["changes"])

    def work(workspace: Workspace) -> Summary:
        return stage_tables(output, workspace, run_rollback(workspace, store, options), changes="changes")

    header = {"command": "rollback", "store": store.folder, "batch_id": f"rollback to {options.to}"}
    summary = run_and_publish(output, options, header, [None], work)
    undone = ", ".join(summary["undone"]) or "none"
    tell(summary, output, f'Back at the batch "{options.to}". Batches undone: {undone}.', describe_commit(summary))
