"""`rollback`: a commit that names the tables of an earlier one, whose files stay until a compaction."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.settings.stores import RollbackOptions
from neardup.store.manifest import Store
from neardup.store.replays import Applied, applied, change_counts, recounted
from neardup.store.state import Batch, Manifest
from neardup.store.tables import VERDICT_COLUMNS, commit, live_rows, live_verdicts, new_segment, schema_of


def rollback(workspace: Workspace, store: Store, options: RollbackOptions) -> Applied:
    state = store.state
    store.require_writable(options.single_writer)
    if state.batch and (state.batch.command, state.batch.digest) == ("rollback", options.to):
        return recounted(workspace, store, state.commit, state.batch, None)  # a retry still needs the changes
    earlier = _state_after(store, options)
    size = Size(rows=max(state.live_rows, earlier.live_rows))
    with new_segment(store) as segment, workspace.stage("rollback", size, long_rows=False):
        changed = _differences(_rows_with_verdicts(store, state), _rows_with_verdicts(store, earlier))
        numbers = {"commit": F.lit(store.next_commit).cast("long"), "replaces": F.lit(None).cast("long")}
        changed = changed.withColumns(numbers).select(*schema_of(state, "changes").names)
        count, counts, _ = segment.write("changes", changed, **change_counts())
    summary = {
        "to": options.to,
        "undone": [batch_id for batch_id in state.batches if batch_id not in earlier.batches],
        "dropped": counts["dropped"],
        "restored": counts["restored"],
        "changes": count,
        "removed": counts["deleted"],
        "store_rows": earlier.live_rows,
    }
    in_files = state.live_rows + state.removed_rows + state.undone_rows
    batch = Batch(command="rollback", digest=options.to, summary=summary)
    restored = {
        "tables": earlier.tables | {"changes": [*earlier.tables["changes"], segment.folder("changes")]},
        "undone_rows": in_files - earlier.live_rows - earlier.removed_rows,
        "batch": batch,
    }
    commit(segment, earlier.model_copy(update=restored))
    return applied(segment, store.state, batch, store.state.commit)


def _state_after(store: Store, options: RollbackOptions) -> Manifest:
    """Read the manifest to go back to, and refuse one that is gone or that would bring back erased rows."""
    state = store.state
    if options.to not in state.batches:
        raise InputError(f'the store {store.folder} has no batch "{options.to}". `neardup status` lists its batches.')
    number = state.batches[options.to]
    later = {commit: store.read_manifest(commit).batch for commit in range(number + 1, state.commit + 1)}
    if compactions := [commit for commit, batch in later.items() if not batch]:
        reachable = [batch_id for batch_id, commit in state.batches.items() if commit > compactions[-1]]
        remedy = f'The earliest to go back to is "{reachable[0]}".' if reachable else "Use `delete` and `update`."
        raise InputError(f'`compact` ran after the batch "{options.to}", and removed the files of that state. {remedy}')
    in_force = {batch_id: later.get(commit) for batch_id, commit in state.batches.items()}
    deletes = [batch_id for batch_id, batch in in_force.items() if batch and batch.command == "delete"]
    if deletes and not options.undo_deletes:
        raise InputError(
            f'that would undo the `delete` of batch "{deletes[0]}", and bring back erased rows. '
            "Add --undo-deletes if that is meant, or go back to a later batch."
        )
    # A state without rows has only a stand-in for the id's type, and the changes need the real one.
    return store.read_manifest(number).model_copy(update={"layout": state.layout})


def _rows_with_verdicts(store: Store, state: Manifest) -> DataFrame:
    """Read every live row with its verdict. One that is in no cluster has a null `cluster_id`, and is kept."""
    size = F.count("*").over(Window.partitionBy("cluster_id"))
    verdicts = live_verdicts(store, state).select(*VERDICT_COLUMNS, size.alias("cluster_size"))
    rows = live_rows(store, state).select("id", "arrival").join(verdicts, "id", "left")
    return rows.fillna({"keep": True, "cluster_size": 1})


def _differences(before: DataFrame, after: DataFrame) -> DataFrame:
    """List the rows whose verdict differs. A row that comes back is listed even if alone, since no batch shows it."""
    compared = F.struct("arrival", *VERDICT_COLUMNS[1:])
    was = before.select("id", compared.alias("was"), F.col("keep").alias("previous_keep"))
    changed = after.withColumn("now", compared).join(was, "id", "full").where(~F.col("now").eqNullSafe(F.col("was")))
    return changed.withColumn("deleted", F.isnull("arrival")).fillna({"keep": False})
