"""What a store still lacks of a SOURCE: from the table's own account of its changes, or by comparing every row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.io.lake.snapshot import Feed
from neardup.io.workspace import Workspace
from neardup.names import OURS, quoted
from neardup.settings.stores import SyncOptions
from neardup.stages.columns import Prepared, id_of, prepare
from neardup.stages.expressions import chosen_rows
from neardup.stages.joins import small
from neardup.store.layouts import cast_without_loss, digest_of
from neardup.store.manifest import Store
from neardup.store.tables import Counted, live_rows, read_table, schema_of

_WHOLE, _KEY = f"{OURS}whole", f"{OURS}key"
_EXACT_JSON = dict.fromkeys(("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS")


class Pending(NamedTuple):
    sent: DataFrame | None = None  # SOURCE's rows that are new, or whose compared, --within or --keep values changed
    deleted: Counted | None = None
    displaced: int = 0  # how many stored rows those two stand for
    # The rows that changed in any column, where a feed told them. Otherwise TARGET must be compared in full.
    fresh: DataFrame | None = None
    only_adds: bool = False


@dataclass(frozen=True)
class Source:
    """SOURCE's rows as the options see them."""

    rows: DataFrame
    columns: Sequence[str]
    options: SyncOptions
    store: Store

    @cached_property
    def prepared(self) -> Prepared:
        shape = None if self.store.state.is_vacant else self.store.state.layout.shape
        return prepare(self.rows, self.options, self.options, stored_shape=shape)

    def digests(self, rows: DataFrame, sign: int, whole: Column) -> DataFrame:
        chosen = chosen_rows(rows.withColumn(_WHOLE, whole), self.options)
        compared = digest_of(self.prepared.deciding.values())
        lines = chosen.select(id_of(chosen, self.options.id_column).alias("id"), compared.alias("compared"), _WHOLE)
        return cast_without_loss(lines, schema_of(self.store.state, "rows"), self.store).withColumn("sign", F.lit(sign))

    def among(self, rows: DataFrame, ids: Counted) -> DataFrame:
        """The chosen rows with these ids, as they were before any --select. A null id stays, to be refused."""
        names = {f"{OURS}as_read_{number}": name for number, name in enumerate(rows.columns)}
        copies = (F.col(quoted(name)).alias(copy) for copy, name in names.items())
        chosen = chosen_rows(rows.select("*", *copies), self.options)
        wanted = small(ids.frame.select(F.col("id").alias(_KEY)), ids.rows)
        found = chosen.join(wanted, id_of(chosen, self.options.id_column).eqNullSafe(F.col(_KEY)), "left_semi")
        return found.select(*(F.col(copy).alias(name) for copy, name in names.items()))


def whole_digest(fields: Iterable[T.StructField]) -> Column:
    """Spark hashes no map, passes over nulls within a value, and takes strings as their collation does."""

    def exact(field: T.StructField) -> Column:
        column = F.col(quoted(field.name)).cast(field.dataType)
        if isinstance(field.dataType, (T.StringType, T.BinaryType)):
            return column.cast("binary")
        is_plain = isinstance(field.dataType, T.AtomicType) and field.dataType.typeName() != "variant"
        return column if is_plain else F.to_json(F.struct(column.alias("value")), _EXACT_JSON)

    return digest_of(map(exact, fields))


def compared_in_full(workspace: Workspace, source: Source) -> Pending:
    store = source.store
    if not store.manifest or store.manifest.is_vacant:
        return Pending(source.rows)
    state, nothing = store.manifest, F.lit(0).cast("long")
    # A row that `update` added has no digest, and so is sent again.
    known = live_rows(store, state).select("id", "arrival")
    known = known.join(read_table(store, state, "digests"), ["id", "arrival"], "left")
    stored = known.select("id", "compared", nothing.alias(_WHOLE), F.lit(-1).alias("sign"))
    differences, counts = _differences(workspace, source.digests(source.rows, 1, nothing).union(stored))
    return _pending(source, source.rows, differences, counts)


def told_by_feed(workspace: Workspace, source: Source, feed: Feed) -> Pending | None:
    """None if an id repeats, which a full comparison will put into words."""
    added = feed.added or source.rows.limit(0)
    if not feed.removed:
        return Pending(feed.added, fresh=added, only_adds=True)
    whole = whole_digest(source.rows.schema)
    lines = source.digests(added, 1, whole).union(source.digests(feed.removed, -1, whole))
    differences, counts = _differences(workspace, lines)
    if counts["repeated"]:
        return None
    # A feed also holds rows that were only moved, and rows that a later commit replaced.
    latest = differences.where("is_present").select(_WHOLE)
    fresh = added.withColumn(_WHOLE, whole).join(small(latest, counts["lines"]), _WHOLE, "left_semi")
    fresh = workspace.save("fresh", fresh.dropDuplicates([_WHOLE]).drop(_WHOLE)).frame
    return _pending(source, fresh, differences, counts)._replace(fresh=fresh)


def _differences(workspace: Workspace, lines: DataFrame) -> tuple[DataFrame, dict[str, int]]:
    """A line for each id whose rows with the sign 1 do not cancel those with -1."""
    net = lines.repartition("id").groupBy("id", "compared", _WHOLE).agg(F.sum("sign").alias("net")).where("net != 0")
    is_new = F.col("net") > 0
    by_id = net.groupBy("id").agg(
        F.sum(F.when(is_new, F.col("net")).otherwise(0)).alias("copies"),
        F.bool_or(~is_new).alias("was_present"),
        F.max(F.when(is_new, F.col(_WHOLE))).alias(_WHOLE),
        F.max(F.when(is_new, F.col("compared"))).alias("now"),
        F.max(F.when(~is_new, F.col("compared"))).alias("before"),
    )
    by_id = by_id.withColumns(
        {"is_present": F.expr("copies > 0"), "differs": F.expr("not now <=> before or now is null")}
    )
    return workspace.save(
        "differences",
        by_id.drop("now", "before"),
        sent=F.count_if(F.expr("is_present and differs")),
        deleted=F.count_if(~F.col("is_present")),
        displaced=F.count_if(F.expr("was_present and differs")),
        repeated=F.count_if(F.col("copies") > 1),
    )


def _pending(source: Source, rows: DataFrame, differences: DataFrame, counts: dict[str, int]) -> Pending:
    sent = Counted(differences.where("is_present and differs"), counts["sent"])
    deleted = Counted(differences.where("not is_present").select("id"), counts["deleted"])
    return Pending(
        source.among(rows, sent) if sent.rows else None, deleted if deleted.rows else None, counts["displaced"]
    )
