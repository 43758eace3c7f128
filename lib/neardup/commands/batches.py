"""What `update`, `delete` and `rollback` have in common."""

from neardup.api.store import ChangesResult, UpdateResult
from neardup.commands.publishing import Summary
from neardup.io.readers import Input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.settings.stores import Batched
from neardup.store.manifest import Store
from neardup.wording import counted


def batch_header(command: str, input_path: str, source: Input, store: Store, options: Batched) -> Summary:
    read = {"command": command, "input": input_path, "snapshot": source.snapshot}
    return read | {"store": store.folder, "batch_id": options.batch_id}


def stage_changes(workspace: Workspace, output: Output, result: ChangesResult | UpdateResult) -> Summary:
    with workspace.stage("write"):
        output.stage("changes", result.changes, result.summary["changes"])
    return result.summary


def describe_commit(summary: Summary) -> str:
    replay = " This batch was already stored, so nothing changed." if summary["replayed"] else ""
    return (
        f"Commit {summary['commit']}: {counted(summary['dropped'], 'row')} newly dropped, "
        f"{summary['restored']:,} restored, {summary['store_rows']:,} in the store.{replay}"
    )
