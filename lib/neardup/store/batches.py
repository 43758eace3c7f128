"""`update` and `delete`: a batch goes in as one commit, or is recognised as a replay."""

from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.pipeline.corpus import require_unique_ids, save_signed
from neardup.pipeline.fitting import method_for, width_of
from neardup.pipeline.summary import describe_run, guard_drops
from neardup.settings.stores import STORED_SETTINGS, DeleteOptions, UpdateOptions
from neardup.stages.batches import refusal
from neardup.stages.columns import Prepared, filtered, id_of, prepare
from neardup.store.changes import Incoming, write_changes
from neardup.store.manifest import Batch, Layout, Manifest, Store
from neardup.store.tables import Segment, commit, new_segment, read_table, schema_of


class Applied(NamedTuple):
    changes: DataFrame
    summary: dict[str, Any]


def update(workspace: Workspace, store: Store, rows: DataFrame, options: UpdateOptions) -> Applied:
    """`options` come from `Store.with_stored_settings`."""
    store.require_writable()
    prepared = prepare(rows, options, options, options.keep)
    state = store.manifest or Manifest(layout=_first_layout(prepared, options))
    prepared, method = conformed(prepared, state.layout, store), state.layout.method()
    identifying = ["id", "content", "identity", *(ordering.column for ordering in prepared.keep_order)]
    batch, figures = save_signed(workspace, prepared, method, "batch", with_features=True, digest=_digest(*identifying))
    digest = f"{figures['lines']}:{figures['digest']}"
    if options.batch_id in state.batches:
        return _replay(store, options.batch_id, "update", digest)
    with new_segment(store) as segment:
        arrived = batch.withColumn("arrival", F.lit(store.next_commit).cast("long"))
        incoming = Incoming(arrived, figures["lines"], adds=True, check_ids=lambda: require_unique_ids(batch, prepared))
        following, counts = write_changes(workspace, segment, state, incoming, options.max_comparisons)
        guard_drops(options, counts["dropped"], figures["lines"])
    summary = describe_run(options, prepared.shape, method, figures) | counts
    return _commit_batch(segment, following, options.batch_id, Batch(command="update", digest=digest, summary=summary))


def delete(workspace: Workspace, store: Store, rows: DataFrame, options: DeleteOptions) -> Applied:
    """Ids that the store does not hold are passed over, and counted."""
    state = store.state
    rows = filtered(rows, options.where)
    named = rows.select(id_of(rows, options.id_column).alias("id"))
    with workspace.stage("read"):
        wanted = _cast_without_loss(named, schema_of(state, "rows"), store).where(F.col("id").isNotNull()).distinct()
        ids, figures = workspace.save("ids", wanted, digest=_digest("id"))
    digest = f"{figures['lines']}:{figures['digest']}"
    if options.batch_id in state.batches:
        return _replay(store, options.batch_id, "delete", digest)
    with new_segment(store) as segment:
        incoming = Incoming(ids, figures["lines"], adds=False, check_ids=lambda: None)
        following, counts = write_changes(workspace, segment, state, incoming, options.max_comparisons)
    summary = {"rows": figures["lines"], "not_found": figures["lines"] - counts["removed"], **counts}
    return _commit_batch(segment, following, options.batch_id, Batch(command="delete", digest=digest, summary=summary))


def _digest(*columns: str) -> Column:
    return F.coalesce(F.bit_xor(F.xxhash64(*columns, *map(F.isnull, columns))), F.lit(0))


def _first_layout(prepared: Prepared, options: UpdateOptions) -> Layout:
    width = width_of(prepared)
    if prepared.shape.has_width and not width:
        raise InputError(
            "a store takes the length of its values from its first batch, and this one has none. "
            "Start with one that has."
        )
    method = method_for(options, prepared.shape, width)
    return Layout(
        settings=options.model_dump(mode="json", include=set(STORED_SETTINGS)),
        shape=prepared.shape,
        width=width,
        bands=method.bands,
        rows_per_band=method.rows_per_band,
        user_columns=prepared.rows.select(
            "id", *(ordering.column for ordering in prepared.keep_order)
        ).schema.jsonValue(),
    )


def require_same_shape(prepared: Prepared, layout: Layout, store: Store) -> None:
    if prepared.shape is not layout.shape:
        raise InputError(
            f"the store {store.folder} holds {layout.shape.value}, and --column names {prepared.shape.value}. "
            "Name a column of the same kind."
        )


def conformed(prepared: Prepared, layout: Layout, store: Store) -> Prepared:
    require_same_shape(prepared, layout, store)
    return prepared._replace(rows=_cast_without_loss(prepared.rows, StructType.fromJson(layout.user_columns), store))


def _cast_without_loss(rows: DataFrame, stored: StructType, store: Store) -> DataFrame:
    """Give the id and the keep order their stored types. A CSV file's 7 is the stored 7; its 007 is not."""
    for field in rows.schema:
        if field.name in stored.names and field.dataType != stored[field.name].dataType:
            given, wanted = field.dataType.simpleString(), stored[field.name].dataType.simpleString()
            what = "ids" if field.name == "id" else "--keep values"
            refused = refusal(
                f"the store {store.folder} has {what} of type {wanted}, "
                f"which cannot hold this batch's {given} {what}. Cast them first."
            )
            cast = f"try_cast(cast({field.name} as string) as {wanted})"
            is_same = F.expr(f"try_cast(cast({cast} as string) as {given}) <=> {field.name}")
            rows = rows.withColumn(field.name, F.when(is_same, F.expr(cast)).otherwise(refused))
    return rows


def _commit_batch(segment: Segment, following: Manifest, batch_id: str, batch: Batch) -> Applied:
    store = segment.store
    batches = following.batches | {batch_id: store.next_commit}
    commit(segment, following.model_copy(update={"batches": batches, "batch": batch}))
    return _applied(store, store.state.commit, batch, replayed=False)


def _replay(store: Store, batch_id: str, command: str, digest: str) -> Applied:
    number = store.state.batches[batch_id]
    batch = store.read_manifest(number).batch
    if not batch or (batch.command, batch.digest) != (command, digest):
        raise InputError(
            f'the store {store.folder} already has a batch "{batch_id}", with other content. '
            "Give this one a new --batch-id: rows that it sends again replace the stored ones."
        )
    return _applied(store, number, batch, replayed=True)


def _applied(store: Store, number: int, batch: Batch, replayed: bool) -> Applied:
    lines = read_table(store, store.state, "changes").where(F.col("commit") == number).drop("commit", "replaces")
    changes = lines.withColumnRenamed("score", store.state.layout.method().score_name)
    return Applied(changes, batch.summary | {"commit": number, "replayed": replayed})
