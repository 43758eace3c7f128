"""What a commit changed, told when it is made and again whenever its batch is sent again."""

from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.store.manifest import Store
from neardup.store.state import Batch, Manifest
from neardup.store.tables import Segment, live_rows, read_folders, read_table, schema_of

IS_NEWLY_DROPPED = "not keep and not deleted and previous_keep is not false"


class Applied(NamedTuple):
    changes: DataFrame
    summary: dict[str, Any]
    # The ids of a replayed batch that were deleted since. They must not be written again.
    erased: DataFrame | None = None


def id_prefix(store: Store, batch_id: str) -> str:
    """Choose what sets a batch's generated ids apart from those of a file with the same name. Format 1 had nothing."""
    is_old = batch_id in store.batches and store.read_manifest(store.batches[batch_id]).format_version == 1
    return "" if is_old else f"{batch_id}/"


def change_counts() -> dict[str, Any]:
    return {
        "dropped": F.count_if(F.expr(IS_NEWLY_DROPPED)),
        "restored": F.count_if(F.expr("keep and not previous_keep")),
        "deleted": F.count_if("deleted"),
    }


def applied(segment: Segment, following: Manifest, batch: Batch, number: int) -> Applied:
    """Read the changes of a segment that is written, whether or not it is committed yet."""
    folders = [folder for folder in following.tables["changes"] if folder == segment.folder("changes")]
    changed = read_folders(segment.store, schema_of(following, "changes"), folders)
    return Applied(_as_published(following, changed), batch.summary | {"commit": number, "replayed": False})


def replay(
    workspace: Workspace, store: Store, batch_id: str, command: str, digest: str, sent: DataFrame | None
) -> Applied:
    """Check that a batch is the one that had this id, and give its changes again. `sent` has the `id` of its rows."""
    number = store.state.batches[batch_id]
    batch = store.read_manifest(number).batch
    if not batch or (batch.command, batch.digest) != (command, digest):
        raise InputError(
            f'the store {store.folder} already has a batch "{batch_id}", with other content. '
            "Give this one a new --batch-id: rows that it sends again replace the stored ones."
        )
    return recounted(workspace, store, number, batch, sent)


def recounted(workspace: Workspace, store: Store, number: int, batch: Batch, sent: DataFrame | None) -> Applied:
    """Read an earlier commit's changes as they stand now, since a compaction takes erased ids out of them."""
    state, erased = store.state, None
    with workspace.stage("replay", Size(rows=state.live_rows), long_rows=False):
        history = read_table(store, state, "changes")
        changed = workspace.save("replayed", history.where(F.col("commit") == number), **change_counts())
        now = {"commit": number, "replayed": True, "store_rows": state.live_rows, "changes": changed.rows}
        summary = batch.summary | now | {name: changed.metrics[name] for name in ("dropped", "restored")}
        if batch.command == "delete":
            summary["removed"] = changed.metrics["deleted"]
        if sent and batch.summary["rows"] and number < state.commit:
            # An id that was deleted and sent anew is live, but not with this batch's row.
            deleted = history.where((F.col("commit") > number) & F.col("deleted"))
            surviving = live_rows(store, state).select("id").join(deleted, "id", "left_anti")
            missing = workspace.save("erased", sent.select("id").join(surviving, "id", "left_anti"))
            erased, rows = missing.frame, summary["rows"] - missing.rows
            summary |= {"rows": rows, "erased": missing.rows, "removed": min(summary["removed"], rows)}
    return Applied(_as_published(state, changed.frame), summary, erased)


def _as_published(state: Manifest, changed: DataFrame) -> DataFrame:
    return changed.drop("commit", "replaces").withColumnRenamed("score", state.layout.method().score_name)
