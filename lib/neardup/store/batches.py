"""`update` and `delete`: a batch goes in as one commit, or is recognised as a replay."""

from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import row_counts, save_features
from neardup.pipeline.summary import describe_run, guard_drops
from neardup.settings.stores import DeleteOptions, UpdateOptions
from neardup.stages.columns import Prepared, filtered, id_of, prepare
from neardup.stages.sign import RowCounts
from neardup.store.changes import Counted, write_changes
from neardup.store.layouts import cast_without_loss, conformed, first_layout
from neardup.store.manifest import Batch, Manifest, Store
from neardup.store.replays import Applied, applied, replay
from neardup.store.tables import Segment, commit, new_segment, schema_of

NO_DIGEST = "0:0"
NO_ROWS = dict.fromkeys(("lines", *RowCounts._fields), 0)
NO_CHANGES = dict.fromkeys(
    ("dropped", "restored", "changes", "removed", "rows_touched", "candidates", "hot_buckets"), 0
)


class Arriving(NamedTuple):
    """A batch's rows, signed, and the state that they go into."""

    state: Manifest
    prepared: Prepared | None
    signed: DataFrame | None
    rows: int
    digest: str
    summary: dict[str, Any]


def update(workspace: Workspace, store: Store, rows: DataFrame, options: UpdateOptions) -> Applied:
    """`options` come from `Store.with_stored_settings`."""
    store.require_writable(options.single_writer)
    arriving = sign_batch(workspace, store, rows, options)
    if options.batch_id in store.batches:
        return replay(workspace, store, options.batch_id, "update", arriving.digest, arriving.signed)
    with new_segment(store) as segment:
        following, counts = write_batch(workspace, segment, arriving, options)
    batch = Batch(command="update", digest=arriving.digest, summary=arriving.summary | counts)
    return commit_batch(segment, following, options.batch_id, batch)


def delete(workspace: Workspace, store: Store, rows: DataFrame, options: DeleteOptions) -> Applied:
    """Ids that the store does not hold are passed over, and counted."""
    state = store.state
    store.require_writable(options.single_writer)
    ids, count, digest = _ids_to_delete(workspace, store, filtered(rows, options.where), options)
    if options.batch_id in state.batches:
        return replay(workspace, store, options.batch_id, "delete", digest, None)
    with new_segment(store) as segment:
        following, counts = state, NO_CHANGES | {"store_rows": state.live_rows}
        if count and state.live_rows:
            following, counts = write_changes(
                workspace, segment, state, None, Counted(ids, count), options.max_comparisons
            )
    summary = {"rows": count, "not_found": count - counts["removed"], **counts}
    return commit_batch(segment, following, options.batch_id, Batch(command="delete", digest=digest, summary=summary))


def sign_batch(workspace: Workspace, store: Store, rows: DataFrame, options: UpdateOptions) -> Arriving:
    prepared: Prepared | None
    try:
        prepared = prepare(rows, options, options, options.keep)
        state = _state_for(store, prepared, options)
        prepared = conformed(prepared, state.layout, store)
    except InputError:
        if not rows.isEmpty():
            raise
        # An empty file cannot say what its columns would have been.
        prepared, state = None, _state_for(store, None, options)
    layout, signed, figures, digest = state.layout, None, NO_ROWS, NO_DIGEST
    method = layout.method()
    if prepared:
        identifying = _digest("id", "content", "identity", *(ordering.column for ordering in prepared.keep_order))
        signed, figures = save_features(workspace, prepared, method, "batch", digest=identifying)
        digest = f"{figures['lines']}:{figures['digest']}"
    summary = describe_run(options, layout.shape, method, row_counts(figures))
    return Arriving(state, prepared, signed, figures["lines"], digest, summary)


def _state_for(store: Store, prepared: Prepared | None, options: UpdateOptions) -> Manifest:
    if store.manifest and not store.manifest.is_vacant:
        return store.manifest
    undone_rows = store.manifest.undone_rows if store.manifest else 0
    return Manifest(layout=first_layout(prepared, options), batches=store.batches, undone_rows=undone_rows)


def write_batch(
    workspace: Workspace, segment: Segment, arriving: Arriving, options: UpdateOptions
) -> tuple[Manifest, dict[str, Any]]:
    """Returns the manifest to commit, and counts for the summary."""
    state, prepared, signed = arriving.state, arriving.prepared, arriving.signed
    if not (arriving.rows and prepared and signed):
        return state, NO_CHANGES | {"store_rows": state.live_rows}
    arrived = signed.withColumn("arrival", F.lit(segment.store.next_commit).cast("long"))
    added = Counted(arrived, arriving.rows)
    following, counts = write_changes(workspace, segment, state, added, None, options.max_comparisons)
    guard_drops(options, counts["dropped"], arriving.rows)
    return following, counts


def commit_batch(segment: Segment, following: Manifest, batch_id: str, batch: Batch) -> Applied:
    store = segment.store
    batches = following.batches | {batch_id: store.next_commit}
    commit(segment, following.model_copy(update={"batches": batches, "batch": batch}))
    return applied(segment, batch)


def _ids_to_delete(
    workspace: Workspace, store: Store, rows: DataFrame, options: DeleteOptions
) -> tuple[DataFrame, int, str]:
    """The distinct ids, their number and their digest."""
    try:
        named = rows.select(id_of(rows, options.id_column).alias("id"))
    except InputError:
        if not rows.isEmpty():
            raise
        return rows, 0, NO_DIGEST
    if not store.state.is_vacant:
        named = cast_without_loss(named, schema_of(store.state, "rows"), store)
    with workspace.stage("read"):
        ids, figures = workspace.save("ids", named.where(F.col("id").isNotNull()).distinct(), digest=_digest("id"))
    return ids, figures["lines"], f"{figures['lines']}:{figures['digest']}"


def _digest(*columns: str) -> Column:
    return F.coalesce(F.bit_xor(F.xxhash64(*columns, *map(F.isnull, columns))), F.lit(0))
