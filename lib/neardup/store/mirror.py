"""Bringing TARGET in step with a store, and the mark that says how far that has got.

The store commits first, then TARGET, and the mark is written last. If either has moved since the mark, for a kill,
a rollback or another writer, nothing is assumed: SOURCE is compared with both in full.
"""

from pydantic import BaseModel, ValidationError
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NullType

from neardup.io.lake.target import Target
from neardup.io.readers import Input
from neardup.io.workspace import Workspace
from neardup.names import GENERATED_ID, OURS, quoted
from neardup.stages.expressions import selections
from neardup.stages.joins import small
from neardup.stages.kept import DROPPED, Survivors
from neardup.store.manifest import Store
from neardup.store.pending import Pending, Source, whole_digest
from neardup.store.replays import Applied
from neardup.store.tables import Counted, live_verdicts

MARK = "synced.json"
_KEY = f"{OURS}wanted"


class Mark(BaseModel):
    target: str = ""
    # The rest is unset until TARGET has been written.
    target_version: int | None = None
    columns: list[tuple[str, str]] = []
    revision: int | None = None
    reading: str | None = None  # a digest of SOURCE's identity and of the options that choose its rows
    source_version: int | None = None
    source_files: str | None = None

    @staticmethod
    def of(store: Store, target: Target) -> "Mark":
        path = f"{store.folder}/{MARK}"
        try:
            mark = Mark.model_validate_json(store.files.read_bytes(path)) if store.files.exists(path) else Mark()
        except ValidationError:
            return Mark()
        return mark if mark.target == target.location else Mark()

    def save(self, store: Store) -> None:
        store.files.write_bytes(f"{store.folder}/{MARK}", self.model_dump_json(indent=1).encode())

    def holds(self, store: Store, target: Target) -> bool:
        if not (store.manifest and self.revision == store.manifest.revision and target.pinned):
            return False
        return target.pinned.writes_since(self.target_version) == 0


def write_target(
    workspace: Workspace, opened: Input, source: Source, target: Target, mark: Mark, pending: Pending, batch: Applied
) -> bool:
    """Returns whether TARGET is known to be right: it is not if another writer came between."""
    before, everything = target.pinned, _kept(source, source.rows)
    key, options = _key_in_target(source), source.options
    is_merging = options.fill_blanks or options.copies_column  # a keeper then changes with its duplicates
    has_columns = before and mark.columns == source.rows.dtypes and before.rows.columns == everything.columns
    if not (before and has_columns and key):
        changes = None
    elif pending.fresh is None or is_merging:
        changes = _by_comparing(workspace, everything, before.rows, key)
    else:
        changes = _by_verdicts(workspace, source, pending.fresh, batch, key)
    if not (before and key and changes):
        Mark(target=target.location).save(source.store)
        rows = everything if opened.snapshot else _settled(workspace, opened, everything).frame
        partitioning = opened.table.partitioning if opened.table else list(map(quoted, opened.partition_columns))
        target.replace(rows, partitioning, source.store.state.store_id)
        return True
    rows, gone = changes
    if pending.only_adds and not is_merging and not gone.rows:
        if batch.summary["rows"] or batch.summary["restored"]:
            target.append(rows)
    elif (settled := _settled(workspace, opened, rows)).rows or gone.rows:
        target.merge(settled.frame, gone.frame, key)
    return bool(target.pinned and target.pinned.writes_since(before.version) in (0, 1))


def _key_in_target(source: Source) -> str | None:
    """The id's column. Without one no row of TARGET can be told from another, and all are written anew."""
    computed = [name.lower() for name, _ in selections(source.options.select)]
    name = source.options.id_column.lower()
    if name in computed or GENERATED_ID in source.rows.columns:
        return None
    return next((column for column in source.columns if column.lower() == name), None)


def _kept(source: Source, rows: DataFrame) -> DataFrame:
    state = source.store.state
    dropped = live_verdicts(source.store, state).where("not keep").select("id", "duplicate_of")
    survivors = Survivors(rows, source.options, source.prepared, state.live_rows, dropped, state.dropped_rows)
    marked = survivors.marked(source.columns)
    kept = marked.rows.where(~F.col(DROPPED)).select(*marked.as_kept())
    # No table holds a column without a type.
    untyped = [field.name for field in kept.schema if isinstance(field.dataType, NullType)]
    return kept.withColumns({name: F.lit(None).cast("string") for name in untyped}) if untyped else kept


def _settled(workspace: Workspace, opened: Input, rows: DataFrame) -> Counted:
    """Saved, and known to come from the files that were compared."""
    saved = Counted(*workspace.checkpoint("settled", rows))
    opened.require_unchanged()
    return saved


def _by_verdicts(
    workspace: Workspace, source: Source, fresh: DataFrame, batch: Applied, key: str
) -> tuple[DataFrame, Counted]:
    """The rows to write and the ids to delete. SOURCE's other rows are read only for those that come back."""
    summary, rows = batch.summary, fresh
    if summary["restored"]:
        restored = Counted(batch.changes.where("keep and not previous_keep"), summary["restored"])
        fresh_ids = fresh.select(F.col(quoted(key)).alias(_KEY))
        rows = rows.union(
            source.among(source.rows, restored).join(fresh_ids, F.col(quoted(key)) == F.col(_KEY), "left_anti")
        )
    gone = batch.changes.where("not keep and previous_keep").select("id")
    return _kept(source, rows), Counted(*workspace.checkpoint("gone", gone))


def _by_comparing(
    workspace: Workspace, wanted: DataFrame, present: DataFrame, key: str
) -> tuple[DataFrame, Counted] | None:
    """None if TARGET holds an id twice or a null one, which no merge can mend."""
    digest = whole_digest(wanted.schema)
    new, old = (rows.select(F.col(quoted(key)).alias("id"), digest.alias("digest")) for rows in (wanted, present))
    old = old.groupBy("id").agg(F.count("*").alias("copies"), F.max("digest").alias("old"))
    lines = new.join(old, "id", "full").where("not digest <=> old or copies > 1")
    faults = F.count_if(F.expr("copies > 1 or id is null"))
    lines, counts = workspace.save("unequal", lines, gone=F.count_if(F.isnull("digest")), faults=faults)
    if counts["faults"]:
        return None
    ids = small(lines.select(F.col("id").alias(_KEY)), counts["lines"])
    rows = wanted.join(ids, F.col(quoted(key)) == F.col(_KEY), "left_semi") if counts["lines"] else wanted.limit(0)
    return rows, Counted(lines.where("digest is null").select("id"), counts["gone"])
