"""What a store's first rows fix, and making later rows fit it."""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType, StringType, StructType

from neardup.errors import InputError
from neardup.methods.text.weights import Weights
from neardup.pipeline.fitting import method_for, width_of
from neardup.rows.prepare import Prepared
from neardup.settings.stores import STORED_SETTINGS, UpdateOptions
from neardup.sql.columns import refusal
from neardup.store.manifest import Store
from neardup.store.state import Layout


def first_layout(prepared: Prepared | None, options: UpdateOptions, weights: Weights | None = None) -> Layout:
    """Make the layout that a first batch fixes. That of an empty file without columns is only a stand-in."""
    shape, width = (prepared.shape, width_of(prepared)) if prepared else (options.declared.shapes[0], None)
    if prepared and shape.has_width and not width and not prepared.rows.isEmpty():
        raise InputError(
            "a store takes the length of its values from its first batch, and this one has none. "
            "Start with one that has."
        )
    method, columns = method_for(options, shape, width, weights), StructType().add("id", "string")
    if prepared:
        columns = prepared.rows.select("id", *(ordering.column for ordering in prepared.keep_order)).schema
    layout = Layout(
        settings=options.model_dump(mode="json", include=set(STORED_SETTINGS)),
        given=sorted(options.given.keys() & STORED_SETTINGS),
        shape=shape,
        width=width,
        bands=method.bands,
        rows_per_band=method.rows_per_band,
        user_columns=columns.jsonValue(),
        has_codes=True,
    )
    return layout.with_weights(weights.to_bytes()) if weights else layout


def digest_of(columns: Iterable[Column]) -> Column:
    """Hash columns with their nulls. Spark's hash skips those, and so would not tell which column held a value."""
    given = list(columns)
    return F.xxhash64(*given, *map(F.isnull, given))


def compared_digest(prepared: Prepared) -> Column:
    """Hash all that is compared or ordered by in a prepared row. `sync` sends the row again when this changes."""
    return digest_of(F.col(name) for name in prepared.rows.columns if name not in prepared.random_keys)


def require_same_shape(prepared: Prepared, layout: Layout, store: Store) -> None:
    if prepared.shape is not layout.shape:
        raise InputError(
            f"the store {store.folder} holds {layout.shape.value}, and --column names {prepared.shape.value}. "
            "Name a column of the same kind."
        )


def conformed(prepared: Prepared, layout: Layout, store: Store) -> Prepared:
    return prepared._replace(rows=cast_without_loss(prepared.rows, layout.columns(), store))


def cast_without_loss(rows: DataFrame, stored: StructType, store: Store) -> DataFrame:
    """Give the id and the keep order their stored types. A CSV file's 7 is the stored 7; its 007 is not."""
    for field in rows.schema:
        if field.name in stored.names and field.dataType != (kind := stored[field.name].dataType):
            given, wanted = field.dataType.simpleString(), kind.simpleString()
            what = "ids" if field.name == "id" else "--keep values"
            refused = refusal(
                f"the store {store.folder} has {what} of type {wanted}, "
                f"which cannot hold this batch's {given} {what}. Cast them first."
            )
            cast = f"try_cast(cast({field.name} as string) as {wanted})"
            is_same = F.expr(f"try_cast(cast({cast} as string) as {given}) <=> {field.name}")
            if field.name != "id" and isinstance(field.dataType, NumericType) and isinstance(kind, StringType):
                is_same = F.isnull(field.name)  # as text, 10 would come before 9
            rows = rows.withColumn(field.name, F.when(is_same, F.expr(cast)).otherwise(refused))
    return rows
