"""What `update` and `delete` have in common."""

from pyspark.sql import DataFrame

from neardup.commands.running import Summary
from neardup.io.output import Output
from neardup.settings.stores import Batched
from neardup.store.manifest import Store


def batch_header(command: str, input_path: str, store: Store, options: Batched) -> Summary:
    return {"command": command, "input": input_path, "store": store.folder, "batch_id": options.batch_id}


def stage_changes(output: Output, changes: DataFrame, summary: Summary) -> Summary:
    """A replay has fewer lines than the commit had, if a compaction has since erased some of its ids."""
    return summary | {"changes": output.stage("changes", changes, None if summary["replayed"] else summary["changes"])}


def describe_commit(summary: Summary) -> str:
    replay = " This batch was already stored, so nothing changed." if summary["replayed"] else ""
    return (
        f"Commit {summary['commit']}: {summary['dropped']:,} rows newly dropped, {summary['restored']:,} restored, "
        f"{summary['store_rows']:,} in the store.{replay}"
    )
