"""Making TARGET hold the rows of SOURCE that a store keeps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.engine.sizing import Counted
from neardup.errors import InputError
from neardup.io.readers import Input
from neardup.io.workspace import Workspace
from neardup.names import GENERATED_ID, quoted
from neardup.rows.kept import DROPPED, KeptRows
from neardup.rows.prepare import Prepared, id_of, prepare
from neardup.rows.reread import read_again
from neardup.settings.stores import SyncOptions
from neardup.sql.parsing import selections
from neardup.sql.volatility import dependencies_of
from neardup.store.layouts import digest_of
from neardup.store.manifest import Store
from neardup.store.replays import Applied
from neardup.store.sync.target import Target
from neardup.store.sync.watermark import Watermark
from neardup.store.tables import live_rows, live_verdicts

_EXACT_JSON = dict.fromkeys(("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS")


@dataclass(frozen=True)
class Mirror:
    """Writes to TARGET by comparing it with the kept rows or, after a pure append, by the batch's verdicts."""

    workspace: Workspace
    source: Input
    store: Store
    target: Target
    options: SyncOptions

    @cached_property
    def prepared(self) -> Prepared:
        """SOURCE's rows, prepared. It needs a store with a commit."""
        shape = None if self.store.state.is_vacant else self.store.state.layout.shape
        return prepare(self.source.rows, self.options, self.options, stored_shape=shape)

    def write(self, watermark: Watermark, appended: DataFrame | None, batch: Applied) -> list[str]:
        """Change TARGET's rows, or else rewrite it, and return notes. `appended` are all that changed, if known."""
        kept, key, notes = self._kept(self.source.rows), self._key(), list[str]()
        if key and watermark.columns == self.source.rows.dtypes and self.target.has_columns(kept.columns):
            # With these options, a keeper changes with its duplicates.
            is_merging = self.options.fill_blanks or self.options.copies_column
            try:
                if appended is None or is_merging:
                    self._by_comparing(kept, key)
                else:
                    self._by_verdicts(appended, kept, batch, key)
                return notes
            except InputError:
                raise
            except Exception as error:  # Its message may quote a value.
                notes.append(
                    f"TARGET was rewritten whole, since its rows could not be changed ({type(error).__name__})."
                )
        Watermark(target=self.target.location).save(self.store)
        table, folders = self.source.table, list(map(quoted, self.source.partition_columns))
        rows = kept if self.source.snapshot else self._settled(kept).frame
        return notes + self.target.replace(rows, table.partitioning if table else folders, self.store.state.store_id)

    def _key(self) -> str | None:
        """Name the id's column. Without one no row of TARGET can be told from another, and all are written anew."""
        computed = [name.lower() for name, _ in selections(self.options.select)]
        name = self.options.id_column.lower()
        if name in computed or GENERATED_ID in self.source.rows.columns:
            return None
        return next((column for column in self.source.columns if column.lower() == name), None)

    def _kept(self, rows: DataFrame) -> DataFrame:
        """Select those of SOURCE's `rows` that the store keeps, with TARGET's columns."""
        state, options = self.store.state, self.options
        dropped = live_verdicts(self.store, state).where("not keep").select("id", "duplicate_of")
        kept_rows = KeptRows(rows, options, self.prepared, state.live_rows, Counted(dropped, state.dropped_rows))
        marked = kept_rows.marked(self.source.columns)
        kept = marked.rows.where(~F.col(DROPPED))
        if dependencies_of(options.where or "", options.select, rows.columns):
            # This read may choose rows that the last did not, and which were never compared.
            stored = Counted(live_rows(self.store, state).select("id"), state.live_rows)
            kept = read_again(self.workspace, kept, id_of(kept, options.id_column), stored)
        return kept.select(*marked.as_kept())

    def _settled(self, rows: DataFrame) -> Counted:
        """Save rows, and check that they come from the files that were compared."""
        saved = self.workspace.save("settled", self.target.storable(rows))
        self.source.require_unchanged()
        return saved

    def _merge(self, rows: DataFrame, gone: Counted, key: str) -> None:
        if (settled := self._settled(rows)).rows or gone.rows:
            self.target.merge(settled.frame, gone.frame, key)

    def _by_verdicts(self, appended: DataFrame, kept: DataFrame, batch: Applied, key: str) -> None:
        """Write the appended rows that are kept, and follow the batch's changes. Only restored rows are read again."""
        summary, rows = batch.summary, self._kept(appended)
        gone = self.workspace.save("gone", batch.changes.where("not keep and previous_keep").select("id"))
        if summary["restored"]:
            restored = Counted(batch.changes.where("keep and not previous_keep").select("id"), summary["restored"])
            rows = rows.union(read_again(self.workspace, kept, F.col(quoted(key)), restored))
        if gone.rows:
            self._merge(rows, gone, key)
        elif summary["rows"] + summary["restored"] > summary["dropped"]:
            self.target.append(rows)

    def _by_comparing(self, kept: DataFrame, key: str) -> None:
        """Merge in the rows whose digests differ between TARGET and the kept rows."""
        assert self.target.table
        digest = _whole_digest(self.target.storable(kept).schema)
        new, old = (
            rows.select(F.col(quoted(key)).alias("id"), digest.alias(name))
            for rows, name in ((kept, "new"), (self.target.table.rows, "old"))
        )
        by_id = new.unionByName(old, allowMissingColumns=True).groupBy("id")
        both = by_id.agg(F.count("old").alias("copies"), *(F.max(name).alias(name) for name in ("new", "old")))
        faults = "count_if(copies > 1 or id is null)"
        unequal = self.workspace.save(
            "unequal", both.where("not new <=> old or copies > 1"), wanted="count(new)", faults=faults
        )
        if unequal.metrics["faults"]:
            raise DamagedTargetError
        wanted = Counted(unequal.frame.where("new is not null").select("id"), unequal.metrics["wanted"])
        gone = Counted(unequal.frame.where("new is null").select("id"), unequal.rows - wanted.rows)
        if unequal.rows:
            self._merge(
                read_again(self.workspace, kept, F.col(quoted(key)), wanted) if wanted.rows else kept.limit(0),
                gone,
                key,
            )


class DamagedTargetError(Exception):
    """TARGET holds an id twice, or a null one, which no merge can mend."""


def _whole_digest(fields: Iterable[T.StructField]) -> Column:
    """Hash a whole row. Spark's own hash takes no map, skips nulls within a value, and follows collations."""

    def exact(field: T.StructField) -> Column:
        column = F.col(quoted(field.name)).cast(field.dataType)
        if isinstance(field.dataType, (T.StringType, T.BinaryType)):
            return column.cast("binary")
        is_plain = isinstance(field.dataType, T.AtomicType) and field.dataType.typeName() != "variant"
        return column if is_plain else F.to_json(F.struct(column.alias("value")), _EXACT_JSON)

    return digest_of(map(exact, fields))
