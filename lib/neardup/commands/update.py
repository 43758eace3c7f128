from dataclasses import replace

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from neardup.api.store import run_update
from neardup.commands.batches import batch_header, describe_commit, stage_changes
from neardup.commands.running import Summary, kept_tables, run_and_publish, stage_kept, tell
from neardup.io.output import Output, require_apart
from neardup.io.provenance import located
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.settings.stores import UpdateJob
from neardup.store.manifest import Store
from neardup.store.replays import id_prefix


def run(spark: SparkSession, options: UpdateJob, input_path: str, store_path: str, output_path: str) -> None:
    input_path = located(spark, input_path)
    store = Store(spark, store_path)
    options = store.with_stored_settings(options)
    source = read_input(spark, input_path, options, options.id_column)
    if "id" in source.rows.columns and "id" not in source.columns:
        prefix = F.lit(id_prefix(store, options.batch_id))
        source = replace(source, rows=source.rows.withColumn("id", F.concat(prefix, "id")))
    require_apart(store.folder, "STORE", source.roots)
    output = Output(spark, output_path, [*source.roots, store.folder], ["changes", *kept_tables(source, options)])

    def work(workspace: Workspace) -> Summary:
        result = run_update(workspace, source.rows, store, options)
        with workspace.stage("write"):
            stage_kept(output, result.kept, source, options, None)
        return stage_changes(workspace, output, result)

    summary = run_and_publish(output, options, batch_header("update", input_path, store, options), [None], work)
    tell(
        summary,
        output,
        f"{summary['rows']:,} rows added, {summary['removed']:,} of them in place of stored ones.",
        *([f"{summary['erased']:,} more have been deleted since."] if summary.get("erased") else []),
        describe_commit(summary),
    )
