"""`update` and `delete`: a batch goes in as one commit, or is recognised as a replay."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.engine.sizing import Counted
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.pipeline.fitting import weights_for
from neardup.pipeline.guards import guard_drops, guard_input
from neardup.pipeline.summary import describe_run
from neardup.rows.counts import RowCounts
from neardup.rows.expressions import chosen_rows
from neardup.rows.prepare import Prepared, digest_sum, id_of, prepare
from neardup.rows.reread import read_again
from neardup.settings.stores import DeleteOptions, UpdateOptions
from neardup.stages.signing.features import save_features
from neardup.store.layouts import (
    cast_without_loss,
    compared_digest,
    conformed,
    digest_of,
    first_layout,
    require_same_shape,
)
from neardup.store.manifest import Store
from neardup.store.replays import IS_NEWLY_DROPPED, Applied, applied, replay
from neardup.store.state import Batch, Manifest
from neardup.store.tables import Segment, commit, live_rows, new_segment, schema_of
from neardup.store.update.changes import write_changes
from neardup.store.update.differences import ROWS_A_FILE, ChangeCounts

NO_DIGEST = "0:0"


class IncomingBatch(NamedTuple):
    """A batch's rows, signed, and the state that they go into."""

    state: Manifest
    summary: dict[str, Any]
    rows: int = 0
    digest: str = NO_DIGEST
    # These are unset for an empty file that has not the columns.
    prepared: Prepared | None = None
    signed: DataFrame | None = None
    input_digest: int = 0


@contextmanager
def updating(
    workspace: Workspace, store: Store, rows: DataFrame, options: UpdateOptions
) -> Iterator[tuple[IncomingBatch, Applied]]:
    """Sign, guard and write a batch, and commit it once the block has ended well. A known batch id is replayed."""
    store.require_writable(options.single_writer)
    incoming = sign_batch(workspace, store, rows, options)
    if options.batch_id in store.batches:
        yield incoming, replay(workspace, store, options.batch_id, "update", incoming.digest, incoming.signed)
        return
    signed = incoming.signed or rows
    guard_input(options, incoming.rows, incoming.summary["empty_rows"], lambda: signed.where("size = 0"))
    with new_segment(store) as segment:
        following, counts = write_batch(workspace, segment, incoming, options)
        batch = Batch(command="update", digest=incoming.digest, summary=incoming.summary | counts._asdict())
        yield incoming, applied(segment, following, batch, store.next_commit)
    commit_batch(segment, following, options.batch_id, batch)


def delete(workspace: Workspace, store: Store, rows: DataFrame, options: DeleteOptions) -> Applied:
    """Take rows out of the store. Ids that it does not hold are passed over, and counted."""
    state = store.state
    store.require_writable(options.single_writer)
    ids, digest = _ids_to_delete(workspace, store, rows, options)
    if options.batch_id in state.batches:
        return replay(workspace, store, options.batch_id, "delete", digest, None)
    with new_segment(store) as segment:
        following, counts = state, ChangeCounts(state.live_rows)
        if ids.rows and state.live_rows:
            following, counts = write_changes(workspace, segment, state, None, ids, options.max_comparisons)
    summary = {"rows": ids.rows, "not_found": ids.rows - counts.removed, **counts._asdict()}
    batch = Batch(command="delete", digest=digest, summary=summary)
    commit_batch(segment, following, options.batch_id, batch)
    return applied(segment, following, batch, store.state.commit)


def sign_batch(
    workspace: Workspace, store: Store, rows: DataFrame | None, options: UpdateOptions, ids: Counted | None = None
) -> IncomingBatch:
    """Compute and save the features of a batch. With `ids` it is only those rows, though the user's SQL sees all."""
    prepared, state = _prepared(workspace, store, rows, options)
    layout, method = state.layout, state.layout.method()
    if not prepared:
        return IncomingBatch(state, describe_run(options, layout.shape, method, RowCounts()))
    if ids:
        prepared = prepared._replace(rows=read_again(workspace, prepared.rows, F.col("id"), ids))
    # Of the values as they were read: one to check kept/ against, and one for `sync` to see a row's change by.
    digests = {"read": F.xxhash64(*prepared.deciding), "compared": compared_digest(prepared)}
    fitted = conformed(prepared._replace(rows=prepared.rows.withColumns(digests)), layout, store)
    identifying = _digest("id", "digest_rest", "digest", *(ordering.column for ordering in prepared.keep_order))
    saved = save_features(workspace, fitted, method, "batch", content=identifying, read=digest_sum(F.col("read")))
    summary = describe_run(options, layout.shape, method, RowCounts.of(saved))
    digest = f"{saved.rows}:{saved.metrics['content']}"
    return IncomingBatch(state, summary, saved.rows, digest, prepared, saved.frame, saved.metrics["read"])


def _prepared(
    workspace: Workspace, store: Store, rows: DataFrame | None, options: UpdateOptions
) -> tuple[Prepared | None, Manifest]:
    """Prepare the rows, and find the state that they go into. A store's first rows fix its layout."""
    fixed = store.manifest if store.manifest and not store.manifest.is_vacant else None
    prepared = None
    try:
        if rows:
            prepared = prepare(rows, options, options, stored_shape=fixed.layout.shape if fixed else None)
        if prepared and fixed:
            require_same_shape(prepared, fixed.layout, store)
    except InputError:
        if not (rows and rows.isEmpty()):
            raise
        prepared = None  # an empty file cannot say what its columns would have been
    if fixed:
        # A term of --keep that had no value so far has its reading from this batch.
        settings = fixed.layout.settings | options.model_dump(mode="json", include={"keep_readings"})
        return prepared, fixed.model_copy(update={"layout": fixed.layout.model_copy(update={"settings": settings})})
    undone_rows = store.manifest.undone_rows if store.manifest else 0
    layout = first_layout(prepared, options, weights_for(workspace, options, prepared) if prepared else None)
    return prepared, Manifest(layout=layout, batches=store.batches, undone_rows=undone_rows)


def write_batch(
    workspace: Workspace,
    segment: Segment,
    incoming: IncomingBatch,
    options: UpdateOptions,
    deleted: Counted | None = None,
) -> tuple[Manifest, ChangeCounts]:
    """Write the segment and guard its drops. Returns the manifest to commit, and counts for the summary."""
    state, signed = incoming.state, incoming.signed
    added = Counted(_arrived(segment, signed), incoming.rows) if signed and incoming.rows else None
    if not (added or deleted):
        return state, ChangeCounts(state.live_rows)
    following, counts = write_changes(workspace, segment, state, added, deleted, options.max_comparisons)
    if options.max_drop_fraction is not None and counts.dropped:
        dropped = segment.read("changes", schema_of(state, "changes")).where(IS_NEWLY_DROPPED)
        guard_drops(options, Counted(dropped, counts.dropped), incoming.rows + (deleted.rows if deleted else 0))
    return following, counts


def guard_whole_store(store: Store, following: Manifest, incoming: IncomingBatch, options: UpdateOptions) -> None:
    """Apply the guards on the input to all the rows that the store would hold after this batch."""

    def empty_rows() -> DataFrame:
        return live_rows(store, following).where("size = 0")

    # By default one row with something to compare is enough, which spares most nights a read of the store.
    is_fine = options.max_empty_fraction is None and incoming.rows > incoming.summary["empty_rows"]
    guard_input(options, following.live_rows, 0 if is_fine else empty_rows().count(), empty_rows)


def with_digests(segment: Segment, following: Manifest, incoming: IncomingBatch) -> Manifest:
    """Keep what each row's compared values were, for a later comparison with SOURCE."""
    if not (incoming.rows and incoming.signed):
        return following
    rows = _arrived(segment, incoming.signed).select(*schema_of(following, "digests").names)
    segment.write("digests", rows.coalesce(1) if incoming.rows < ROWS_A_FILE else rows)
    digests = [*following.tables["digests"], segment.folder("digests")]
    return following.model_copy(update={"tables": following.tables | {"digests": digests}})


def _arrived(segment: Segment, signed: DataFrame) -> DataFrame:
    return signed.withColumn("arrival", F.lit(segment.store.next_commit).cast("long"))


def commit_batch(segment: Segment, following: Manifest, batch_id: str, batch: Batch) -> None:
    batches = following.batches | {batch_id: segment.store.next_commit}
    commit(segment, following.model_copy(update={"batches": batches, "batch": batch}))


def _ids_to_delete(workspace: Workspace, store: Store, rows: DataFrame, options: DeleteOptions) -> tuple[Counted, str]:
    """Save the distinct ids, and return them with their digest."""
    try:
        chosen = chosen_rows(rows, options)
        named = chosen.select(id_of(chosen, options.id_column).alias("id"))
    except InputError:
        if not rows.isEmpty():
            raise
        return Counted(rows, 0), NO_DIGEST
    if not store.state.is_vacant:
        named = cast_without_loss(named, schema_of(store.state, "rows"), store)
    with workspace.stage("read"):
        ids = workspace.save("ids", named.where(F.col("id").isNotNull()).distinct(), digest=_digest("id"))
    return ids, f"{ids.rows}:{ids.metrics['digest']}"


def _digest(*columns: str) -> Column:
    return digest_sum(digest_of(map(F.col, columns)))
