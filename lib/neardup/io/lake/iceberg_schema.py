"""Reading an Iceberg snapshot with its table's current schema.

Spark reads a snapshot with the schema that it was written with. Renaming or dropping a column makes no snapshot, and
only the ids of the fields, in the table's metadata file, tell which old column is which new one.
"""

import gzip
import json
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.names import quoted
from neardup.sql.columns import let


def with_current_schema(rows: DataFrame, current: DataFrame, name: str, version: int) -> tuple[DataFrame, int | None]:
    """Give a snapshot's `rows` the columns of `current`, and return them with the id of that schema."""
    spark = rows.sparkSession
    log = spark.table(f"{name}.metadata_log_entries")
    entries = log.select("file", "latest_snapshot_id", "latest_schema_id").collect()
    try:
        content = filesystem_for(spark, entries[-1]["file"]).read_bytes(entries[-1]["file"])
    except InputError as error:  # Only Iceberg may hold the credentials.
        if rows.dtypes != current.dtypes:
            raise InputError(
                f"the columns of {name} have changed since the snapshot that is read, and its metadata file, which "
                f"tells how, cannot be read: {error} Give Spark's file systems access to it, or write to the table."
            ) from None
        return rows, {snapshot: schema for _, snapshot, schema in entries}.get(version)
    metadata = json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    now = metadata.get("current-schema-id", 0)
    then = next(each for each in metadata["snapshots"] if each["snapshot-id"] == version).get("schema-id", now)
    if then != now:
        schemas = {schema["schema-id"]: schema for schema in metadata["schemas"]}
        changed = [field["name"] for field in schemas[then]["fields"] if field not in schemas[now]["fields"]]

        def column(name: str) -> Column:
            # Iceberg would skip files by the statistics of the column that has this name now, so hide it from filters.
            return let(F.col(quoted(name)), lambda value: value) if name in changed else F.col(quoted(name))

        rows = rows.select(_fields(column, schemas[then], schemas[now], current.schema))
    return rows, now


def _fields(field_of: Any, old: Any, new: Any, kind: Any) -> list[Column]:
    """Build each field of the struct `new` from the field of `old` with its id. `kind` is Spark's type for `new`."""
    by_id, columns = {field["id"]: field for field in old["fields"]}, []
    for field in new["fields"]:
        wanted, default = kind[field["name"]], F.lit(field.get("initial-default"))
        if was := by_id.get(field["id"]):
            column = _converted(field_of(was["name"]), was["type"], field["type"], wanted.dataType)
        else:
            is_bytes = str(field["type"]).startswith(("binary", "fixed"))
            column = (F.unhex(default) if is_bytes else default).cast(wanted.dataType)
        columns.append(column.alias(wanted.name, metadata=wanted.metadata))
    return columns


def _converted(value: Column, old: Any, new: Any, kind: Any) -> Column:
    if old == new:
        return value
    if isinstance(old, str) or isinstance(new, str):  # a widened number
        return value.cast(kind)
    if new["type"] == "list":
        return F.transform(value, lambda each: _converted(each, old["element"], new["element"], kind.elementType))
    if new["type"] == "map":
        value = F.transform_keys(value, lambda key, _: _converted(key, old["key"], new["key"], kind.keyType))
        return F.transform_values(value, lambda _, each: _converted(each, old["value"], new["value"], kind.valueType))
    return F.when(value.isNotNull(), F.struct(*_fields(value.getField, old, new, kind)))
