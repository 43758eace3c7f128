"""`neardup.sync`."""

from typing import Any

from pyspark.sql import SparkSession

from neardup.api.results import in_scratch
from neardup.api.store import ChangesResult
from neardup.engine.settings import cleaning_up_after_readers
from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.inference import inferred_for_store
from neardup.io.lake.snapshot import UnprovenError
from neardup.io.provenance import located
from neardup.io.readers import Input, read_input
from neardup.io.readers.errors import explaining_read_errors
from neardup.io.readers.losses import require_exact_rows
from neardup.io.workspace import Workspace
from neardup.io.writers.output import require_apart
from neardup.rows.kept import require_free_name
from neardup.settings.stores import SyncOptions
from neardup.sql.volatility import Dependency, dependencies_of
from neardup.store.manifest import Store
from neardup.store.replays import Applied, applied
from neardup.store.state import Batch
from neardup.store.sync.mirror import Mirror
from neardup.store.sync.pending import Pending, compared_in_full
from neardup.store.sync.target import Target
from neardup.store.sync.watermark import Watermark, appended_since
from neardup.store.tables import new_segment
from neardup.store.update import batches

SCRATCH = "-scratch"


def sync(spark: SparkSession, source: str, store: str, target: str, **options: Any) -> ChangesResult:
    """Make the table `target` equal to `source` without its duplicates. Options are those of `neardup sync`."""
    given = SyncOptions.of(**options)
    with cleaning_up_after_readers(spark):
        return sync_with(spark, source, store, target, given)


def sync_with(spark: SparkSession, source: str, store_path: str, target_path: str, given: SyncOptions) -> ChangesResult:
    store, source = Store(spark, store_path), located(spark, source)
    options = store.with_stored_settings(given)
    opened, target = read_input(spark, source, options, options.id_column), Target(spark, target_path)
    require_apart(store.folder, "STORE", [*opened.roots, *target.roots()])
    for root in target.roots():
        require_apart(root, "TARGET", opened.roots)
    require_free_name(opened.rows, options)
    require_exact_rows(opened)
    _require_repeatable_choice(opened, options)
    _require_made_by_sync(store)
    store.require_writable(options.single_writer)
    options = inferred_for_store(options, opened.rows, store)
    # Every executor can reach the store, and `compact` clears what a killed run leaves among its segments.
    scratch, number = f"{store.folder}/{store.new_segment()}{SCRATCH}", store.next_commit
    resources = options.model_copy(update={"scratch": options.scratch or scratch})
    try:
        with explaining_read_errors():
            result = in_scratch(
                spark, resources, lambda space: run_sync(space, source, opened, store, target, options), [store]
            )
        result.close()
    finally:
        store.files.delete(scratch)
    for folder, commit in store.segments().items():
        if folder.endswith(SCRATCH) and commit <= number:
            store.files.delete(f"{store.folder}/{folder}")
    return result


def run_sync(
    workspace: Workspace, location: str, source: Input, store: Store, target: Target, options: SyncOptions
) -> ChangesResult:
    watermark, now = Watermark.of(store, target), Watermark.before_writing(location, source, target, options)
    store_id = store.manifest.store_id if store.manifest else None
    target.require_writable(store_id, was_begun=watermark == Watermark(target=target.location))
    mirror, batch, appended, notes = Mirror(workspace, source, store, target, options), None, None, []
    try:
        appended = appended_since(watermark, now, source, store, target, options)
        batch = _commit(workspace, source, store, Pending(appended), options, only_adds=True)
    except Exception as doubt:
        if store.is_overtaken():
            raise store.overtaken_error() from None
        # Any other message may quote a value. If the fault is the input's, the full comparison meets it again.
        why = doubt if isinstance(doubt, UnprovenError) else f"its new rows could not be added ({type(doubt).__name__})"
        appended, notes = None, [f"SOURCE was compared in full, because {why}."] if watermark.target else []
    is_in_full = batch is None
    batch = batch or _commit(workspace, source, store, _pending(mirror), options)

    if store.is_overtaken():
        raise InputError(f"another writer committed to {store.folder} during this run. Run this again.")
    if is_in_full or appended is not None:
        with workspace.stage("write", Size(rows=store.state.live_rows)):
            notes += mirror.write(watermark, appended, batch)
    now.model_copy(update={"revision": store.state.revision, "target_identity": target.identity}).save(store)

    summary = batch.summary | {
        "command": "sync",
        "input": location,
        "store": store.folder,
        "target": target.location,
        "snapshot": source.snapshot,
        "target_snapshot": target.table and target.table.snapshot,
        "compared_in_full": is_in_full,
        "target_rows": store.state.live_rows - store.state.dropped_rows,
        "notes": [*batch.summary.get("notes", ()), *source.notes, *notes],
    }
    return ChangesResult(summary, workspace, batch.changes)


def _require_made_by_sync(store: Store) -> None:
    if store.manifest and not store.manifest.is_vacant and not store.manifest.tables["digests"]:
        raise InputError(
            f"the store {store.folder} was filled by `update`, and `sync` would delete its rows that SOURCE lacks. "
            "Name a new folder."
        )


def _require_repeatable_choice(source: Input, options: SyncOptions) -> None:
    if Dependency.CHANCE in dependencies_of(options.where or "", options.select, source.rows.columns):
        raise InputError(
            "--where draws random numbers, so each read of SOURCE would choose other rows. "
            'For a sample, hash the id, as in --where "pmod(xxhash64(id), 10) = 0".'
        )


def _pending(mirror: Mirror) -> Pending:
    workspace, store, rows = mirror.workspace, mirror.store, mirror.source.rows
    if not store.manifest or store.manifest.is_vacant:
        return Pending(rows)
    with workspace.stage("compare", Size(rows=store.state.live_rows)):
        return compared_in_full(workspace, store, rows, mirror.prepared)


def _commit(
    workspace: Workspace, source: Input, store: Store, pending: Pending, options: SyncOptions, only_adds: bool = False
) -> Applied:
    """Apply what is pending to the store. A run that changes no compared value makes no commit."""
    incoming = batches.sign_batch(workspace, store, pending.rows, options, pending.sent)
    with new_segment(store) as segment:
        following, counts = batches.write_batch(workspace, segment, incoming, options, pending.deleted)
        if counts.removed and only_adds:
            raise UnprovenError("its new rows have ids that the store holds")
        batches.guard_whole_store(store, following, incoming, options)
        following = batches.with_digests(segment, following, incoming)
        source.require_unchanged()
    deleted = pending.deleted.rows if pending.deleted else 0
    summary = incoming.summary | counts._asdict() | {"deleted": deleted, "snapshot": source.snapshot}
    batch = Batch(command="sync", digest=incoming.digest, summary=summary)
    if store.manifest and not (incoming.rows or deleted):
        return applied(segment, following, batch, store.manifest.commit)
    is_free = options.batch_id not in (*store.batches, SyncOptions.model_fields["batch_id"].default)
    batch_id = options.batch_id if is_free else f"{options.batch_id}-{store.next_commit}"
    outcome = applied(segment, following, batch, store.next_commit)
    batches.commit_batch(segment, following, batch_id, batch)
    return outcome._replace(summary=outcome.summary | {"batch_id": batch_id})
