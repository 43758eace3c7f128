from pyspark.sql import SparkSession

from neardup.api.sync import sync_with
from neardup.settings.base import described
from neardup.settings.stores import SyncJob
from neardup.wording import counted


def run(spark: SparkSession, options: SyncJob, source: str, store_path: str, target: str) -> None:
    summary = sync_with(spark, source, store_path, target, options).summary
    replaced, snapshot = summary["removed"] - summary["deleted"], summary["snapshot"]
    version = f" at version {snapshot['version']}" if snapshot else ""
    added, target = summary["rows"] - replaced, summary["target"].removeprefix("file://")
    print(
        f"SOURCE{version}: {counted(added, 'row')} new, {replaced:,} changed, {summary['deleted']:,} deleted.",
        f"Commit {summary['commit']}: {counted(summary['dropped'], 'row')} newly dropped, "
        f"{summary['restored']:,} restored.",
        *described(summary["inferred"]),
        *summary["notes"],
        f"{target} holds {summary['target_rows']:,} of {counted(summary['store_rows'], 'row')}.",
        sep="\n",
    )
