from pyspark.sql import SparkSession

from neardup.api.store import run_delete
from neardup.commands.publishing import Summary, describe_commit, run_and_publish, stage_tables, tell
from neardup.io.provenance import located
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.names import quoted
from neardup.settings.stores import DeleteJob
from neardup.store.manifest import Store
from neardup.wording import counted


def run(spark: SparkSession, options: DeleteJob, ids_path: str, store_path: str, output_path: str) -> None:
    input_path, store = located(spark, ids_path), Store(spark, store_path)
    options = store.with_stored_settings(options, free=("id_column",))
    source = read_input(spark, ids_path, options, options.id_column, lean=True)
    output = Output(spark, output_path, [*source.roots, store.folder], ["changes"])

    def work(workspace: Workspace) -> Summary:
        # A generated id would name a line of this file, not a stored row.
        ids = source.rows.select(*map(quoted, source.columns))
        return stage_tables(output, workspace, run_delete(workspace, ids, store, options), changes="changes")

    header = {"command": "delete", "input": input_path, "store": store.folder, "batch_id": options.batch_id}
    summary = run_and_publish(output, options, header, [None], work, source)
    tell(
        summary,
        output,
        f"{counted(summary['removed'], 'row')} deleted; {counted(summary['not_found'], 'id')} not found in the store. "
        "Run `neardup compact` to purge deleted rows from its files.",
        describe_commit(summary),
    )
