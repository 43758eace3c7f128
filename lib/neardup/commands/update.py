from pyspark.sql import SparkSession

from neardup.api.store import updating
from neardup.commands.kept import kept_tables, stage_kept
from neardup.commands.publishing import Summary, describe_commit, run_and_publish, stage_tables, tell
from neardup.inference import inferred_for_store
from neardup.io.provenance import located
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output, require_apart
from neardup.settings.stores import UpdateJob
from neardup.store.manifest import Store
from neardup.store.replays import id_prefix
from neardup.wording import counted


def run(spark: SparkSession, options: UpdateJob, input_path: str, store_path: str, output_path: str) -> None:
    input_path, store = located(spark, input_path), Store(spark, store_path)
    options = store.with_stored_settings(options)
    source = read_input(spark, input_path, options, options.id_column, lean=True)
    source = source.with_id_prefix(id_prefix(store, options.batch_id))
    require_apart(store.folder, "STORE", source.roots)
    output = Output(spark, output_path, [*source.roots, store.folder], ["changes", *kept_tables(source, options)])
    options = inferred_for_store(options, source.rows, store)

    def work(workspace: Workspace) -> Summary:
        with updating(workspace, source.rows, store, options) as result:
            summary = stage_tables(output, workspace, result, changes="changes")
            kept = stage_kept(output, workspace, result.kept_rows, source, options)
        return summary | ({} if kept is None else {"kept": kept})

    header = {"command": "update", "input": input_path, "store": store.folder, "batch_id": options.batch_id}
    summary = run_and_publish(output, options, header, [None], work, source)
    tell(
        summary,
        output,
        f"{counted(summary['rows'], 'row')} added, replacing {counted(summary['removed'], 'stored row')}.",
        *([f"Deleted since then: {counted(summary['erased'], 'more row')}."] if summary.get("erased") else []),
        describe_commit(summary),
    )
