"""What became of one row of a store, batch by batch."""

from typing import NamedTuple

from pyspark.sql import functions as F

from neardup.report.load.result import where_id_in, with_text_ids
from neardup.store.manifest import Store
from neardup.store.tables import read_table

MOST_EVENTS = 100


class Event(NamedTuple):
    commit: int
    batch_id: str | None  # None for a rollback
    committed_at: str | None
    verdict: str  # kept, dropped or deleted
    sentence: str


def history_of(store: Store, row_id: str) -> list[Event]:
    """List the latest commits that added the row or changed its verdict, oldest first. `compact` drops old copies."""
    rows, changes = (read_table(store, store.state, table) for table in ("rows", "changes"))
    arrivals = where_id_in(rows, [row_id]).select("arrival")
    arrived = {row[0] for row in arrivals.orderBy(F.desc("arrival")).limit(MOST_EVENTS).collect()}
    own = with_text_ids(where_id_in(changes, [row_id]))
    by_commit = {change["commit"]: change for change in own.orderBy(F.desc("commit")).limit(MOST_EVENTS).collect()}
    events, earlier = [], None
    for commit in sorted(arrived | by_commit.keys())[-MOST_EVENTS:]:
        change = by_commit.get(commit)
        # A row that arrives and is not listed is kept.
        verdict = "kept" if not change or change["keep"] else "deleted" if change["deleted"] else "dropped"
        now = verdict, change and change["duplicate_of"]
        is_new = commit in arrived or (change and change["previous_keep"] is None)
        if verdict == "dropped":
            fate = f"was dropped as a duplicate of {f'row {now[1]}' if now[1] else 'a row that has been erased'}"
        elif verdict == "kept" and change and change["previous_keep"] is False:
            fate = "came back"
        else:
            fate = f"was {verdict}"
        if is_new and verdict != "deleted":
            fate = f"{'was sent again' if earlier and earlier[0] != 'deleted' else 'arrived'}, and {fate}"
        if is_new or now != earlier:  # and not just its cluster has changed
            events.append(_event(store, commit, verdict, fate))
        earlier = now
    return events


def _event(store: Store, commit: int, verdict: str, fate: str) -> Event:
    manifest = store.read_manifest(commit)
    batch_id = next((name for name, number in manifest.batches.items() if number == commit), None)
    cause = f'batch "{batch_id}"' if batch_id else "a rollback"
    when = ", ".join(filter(None, [f"Commit {commit}", cause, manifest.committed_at]))
    return Event(commit, batch_id, manifest.committed_at, verdict, f"{when}: it {fate}.")
