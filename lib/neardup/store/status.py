"""What a store holds, from its manifests and without Spark."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from neardup.store.manifest import Store
from neardup.store.state import Written

BATCH_COUNTS = ("rows", "empty_rows", "removed", "dropped", "restored", "changes", "store_rows")


def status(store: Store) -> dict[str, Any]:
    state = store.state
    folders = sorted({folder for table in state.tables.values() for folder in table})
    with ThreadPoolExecutor(16) as pool:  # on an object store each is a round trip
        listings = list(pool.map(store.parquet_files, folders))
        batches = list(pool.map(lambda batch: _batch(store, *batch), state.batches.items()))
    dropped, unpurged = dropped_rows(store), state.removed_rows + state.undone_rows
    return {
        "store": store.folder,
        "format_version": state.format_version,
        "commit": state.commit,
        "settings": state.layout.settings | state.layout.banding,
        "rows": state.live_rows,
        "dropped": dropped,
        "kept": state.live_rows - dropped,
        "bytes": sum(Written.of(files).size for files in listings),
        "segments": len({folder.rpartition("/")[0] for folder in folders}),
        "awaiting_compact": unpurged > 0,
        "rows_awaiting_compact": unpurged,
        "batches": sorted(batches, key=lambda batch: batch["commit"]),
    }


def _batch(store: Store, batch_id: str, commit: int) -> dict[str, Any]:
    manifest = store.read_manifest(commit)
    if not (batch := manifest.batch):
        raise store.damage_error(f'commit {commit} lacks the batch "{batch_id}"')
    named = {name: batch.summary[name] for name in (*BATCH_COUNTS, "snapshot") if name in batch.summary}
    when = {"committed_at": manifest.committed_at} if manifest.committed_at else {}
    return {"batch_id": batch_id, "commit": commit, **when, "command": batch.command, **named}


def dropped_rows(store: Store) -> int:
    """Count the dropped rows. Format 1 kept no count, so there each verdict is set against the one it replaces."""
    state = store.state
    if state.format_version > 1:
        return state.dropped_rows
    import pyarrow as pa
    import pyarrow.parquet as pq

    dropped = 0
    for file in (file for folder in state.tables["verdicts"] for file in store.parquet_files(folder)):
        content = pq.ParquetFile(pa.BufferReader(store.files.read_bytes(file.path)))
        for changed in content.iter_batches(columns=["keep", "deleted", "previous_keep"]):
            dropped += (
                changed["keep"].false_count - changed["deleted"].true_count - changed["previous_keep"].false_count
            )
    return dropped
