"""`neardup.sync`."""

from contextlib import suppress
from typing import Any

from pyspark.sql import SparkSession

from neardup.api.results import in_scratch
from neardup.api.store import ChangesResult
from neardup.errors import InputError
from neardup.inference import inferred_for_store
from neardup.io.lake.snapshot import Feed
from neardup.io.lake.target import Target
from neardup.io.output import require_apart
from neardup.io.provenance import fingerprint_of, located
from neardup.io.readers import Input, explaining_read_errors, read_input
from neardup.io.readers.losses import require_exact_rows
from neardup.io.tuning import cleaning_up_after_readers
from neardup.io.workspace import Workspace
from neardup.settings.stores import SyncOptions
from neardup.stages.kept import require_free_name
from neardup.store import batches
from neardup.store.manifest import Store
from neardup.store.mirror import Mark, write_target
from neardup.store.pending import Pending, Source, compared_in_full, told_by_feed
from neardup.store.replays import Applied, applied
from neardup.store.state import Batch
from neardup.store.tables import new_segment

SCRATCH = "-scratch"
# A source's size is not known before it is read. This is for the ids and digests of a stored row.
DIGEST_BYTES = 100
FULL_COMPARISON = "SOURCE was compared in full, because {}."


class _OutOfStep(Exception):
    """The store did not hold what a table's feed took it to hold."""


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
    workspace: Workspace, location: str, opened: Input, store: Store, target: Target, options: SyncOptions
) -> ChangesResult:
    mark = Mark.of(store, target)
    _require_made_by_sync(store)
    target.require_ours(
        store.manifest.store_id if store.manifest else None, was_begun=mark == Mark(target=target.location)
    )
    source, now = Source(opened.rows, opened.columns, options, store), _mark_for(location, opened, target, options)
    partitions = workspace.partitions(DIGEST_BYTES * store.manifest.live_rows) if store.manifest else None

    with workspace.stage("compare", partitions):
        feed, why_not = _feed(opened, store, target, mark, now)
        pending = told_by_feed(workspace, source, feed) if feed else None
    batch = None
    with suppress(_OutOfStep):
        batch = _commit(workspace, opened, source, pending, is_assumed=True) if pending else None
    if not (pending and batch):
        feed, why_not = None, why_not or "its changes do not fit the rows that the store holds"
        with workspace.stage("compare", partitions):
            pending = compared_in_full(workspace, source)
        batch = _commit(workspace, opened, source, pending, is_assumed=False)

    if store.is_overtaken():
        raise InputError(f"another writer committed to {store.folder} during this run. Run this again.")
    with workspace.stage("write", workspace.partitions(DIGEST_BYTES * store.state.live_rows)):
        is_unchanged = feed is not None and not (feed.added or feed.removed)
        is_right = is_unchanged or write_target(workspace, opened, source, target, mark, pending, batch)
    written = {
        "revision": store.state.revision if is_right else None,
        "target_version": target.pinned and target.pinned.version,
    }
    now.model_copy(update=written).save(store)

    notes = [FULL_COMPARISON.format(why_not)] if feed is None and mark.target else []
    summary = batch.summary | {
        "command": "sync",
        "input": location,
        "store": store.folder,
        "target": target.location,
        "snapshot": opened.snapshot,
        "target_snapshot": target.table and target.table.snapshot,
        "compared_in_full": feed is None,
        "target_rows": store.state.live_rows - store.state.dropped_rows,
        "notes": [*batch.summary.get("notes", ()), *opened.notes, *notes],
    }
    return ChangesResult(summary, workspace, batch.changes)


def _require_made_by_sync(store: Store) -> None:
    if store.manifest and not store.manifest.is_vacant and not store.manifest.tables["digests"]:
        raise InputError(
            f"the store {store.folder} was filled by `update`, and `sync` would delete its rows that SOURCE lacks. "
            "Name a new folder."
        )


def _mark_for(location: str, opened: Input, target: Target, options: SyncOptions) -> Mark:
    pinned = opened.table.pinned if opened.table else None
    choosing = options.model_copy(update={"batch_id": "", "max_drop_fraction": None, "single_writer": False})
    reading = fingerprint_of(target.spark, "sync", choosing, [location, pinned.identity if pinned else ""])
    return Mark(
        target=target.location,
        columns=opened.rows.dtypes,
        reading=reading,
        source_version=pinned.version if pinned else None,
        source_files=None if pinned else opened.fingerprint(),
    )


def _feed(opened: Input, store: Store, target: Target, mark: Mark, now: Mark) -> tuple[Feed | None, str]:
    """What has changed in SOURCE since the mark, or else why that cannot be told."""
    if not mark.holds(store, target):
        return None, "the last run did not finish, or the store or TARGET was written to since"
    if mark.columns != now.columns:
        return None, "its columns have changed"
    if not now.reading or mark.reading != now.reading:
        return None, "it is another table, or the options may choose other rows than last time"
    if not (opened.table and opened.table.pinned):
        is_same = now.source_files and now.source_files == mark.source_files
        return (Feed(), "") if is_same else (None, "it keeps no history")
    feed = None if store.state.is_vacant else opened.table.pinned.feed_since(mark.source_version)
    return feed, "" if feed else "its history no longer tells what changed since the last run"


def _commit(workspace: Workspace, opened: Input, source: Source, pending: Pending, is_assumed: bool) -> Applied:
    """A run that changes no compared value makes no commit."""
    store, options = source.store, source.options
    arriving = batches.sign_batch(workspace, store, pending.sent, options)
    with new_segment(store) as segment:
        following, counts = batches.write_batch(workspace, segment, arriving, options, pending.deleted)
        if counts.removed != pending.displaced and is_assumed:
            raise _OutOfStep
        following = batches.with_digests(segment, following, arriving)
        opened.require_unchanged()
    deleted = pending.deleted.rows if pending.deleted else 0
    summary = arriving.summary | counts._asdict() | {"deleted": deleted, "snapshot": opened.snapshot}
    batch = Batch(command="sync", digest=arriving.digest, summary=summary)
    if store.manifest and not (arriving.rows or deleted):
        return applied(segment, following, batch, store.manifest.commit)
    is_free = options.batch_id not in (*store.batches, SyncOptions.model_fields["batch_id"].default)
    batch_id = options.batch_id if is_free else f"{options.batch_id}-{store.next_commit}"
    outcome = applied(segment, following, batch, store.next_commit)
    batches.commit_batch(segment, following, batch_id, batch)
    return outcome._replace(summary=outcome.summary | {"batch_id": batch_id})
