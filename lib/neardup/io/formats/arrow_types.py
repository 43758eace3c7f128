"""One schema for files whose schemas differ, and the nearest types that Spark holds."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from neardup.chunks import chunked
from neardup.errors import InputError

_PLAIN = {
    **dict.fromkeys((pa.large_string(), pa.string_view()), pa.string()),
    **dict.fromkeys((pa.large_binary(), pa.binary_view()), pa.binary()),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def _stored(kind: pa.DataType) -> pa.DataType:
    if types.is_dictionary(kind):
        return _stored(kind.value_type)
    return _stored(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def leaves(kind: pa.DataType, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """Yield the path and type of each value that is not nested. A path has "" for a step into a list or map."""
    kind = _stored(kind)
    if not kind.num_fields:
        yield path, kind
    for field in map(kind.field, range(kind.num_fields)):
        yield from leaves(field.type, (*path, field.name.lower() if types.is_struct(kind) else ""))


def with_leaves(kind: pa.DataType, leaf: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Replace each leaf of a type. Every kind of list becomes a plain one, and every field nullable."""
    kind = _stored(kind)
    if types.is_struct(kind):
        return pa.struct([(field.name, with_leaves(field.type, leaf)) for field in kind])
    if types.is_map(kind):
        return pa.map_(with_leaves(kind.key_type, leaf), with_leaves(kind.item_type, leaf))
    return pa.list_(with_leaves(kind.value_type, leaf)) if hasattr(kind, "value_type") else leaf(kind)


def leaf_values(values: pa.Array) -> Iterator[pa.Array]:
    """Yield the values of each of the type's `leaves`."""
    values = conformed(values, with_leaves(values.type, lambda leaf: leaf))
    if types.is_struct(values.type):
        yield from (leaf for field in values.flatten() for leaf in leaf_values(field))
    elif values.type.num_fields:
        yield from leaf_values(values.cast(pa.list_(values.type.field(0))).flatten())
    else:
        yield values


def is_nanoseconds(kind: pa.DataType) -> bool:
    return types.is_timestamp(kind) and kind.unit == "ns"


def has_leaf(kind: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    return any(test(leaf) for _, leaf in leaves(kind))


def with_times(schema: pa.Schema, columns: Collection[str], unit: str | None) -> pa.Schema:
    """Give another unit to the timestamps in these columns, named in lower case. With None, they become text."""

    def retyped(leaf: pa.DataType) -> pa.DataType:
        return leaf if not types.is_timestamp(leaf) else pa.timestamp(unit, leaf.tz) if unit else pa.string()

    timed = {f.name for f in schema if f.name.lower() in columns and has_leaf(f.type, types.is_timestamp)}
    fields = (field.with_type(with_leaves(field.type, retyped)) if field.name in timed else field for field in schema)
    return pa.schema(fields, schema.metadata)


def without_views(kind: pa.DataType) -> pa.DataType:
    """Replace string and binary views in a type by plain types, whose values can be taken apart."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return with_leaves(kind, lambda leaf: plain.get(leaf, leaf))


def spark_leaf(kind: pa.DataType) -> pa.DataType:
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= 38 else pa.string()
    if types.is_null(kind) or types.is_time(kind):
        return pa.string()
    if types.is_duration(kind):
        return pa.int64()
    return pa.binary() if types.is_fixed_size_binary(kind) else _PLAIN.get(kind, kind)


def for_spark(schema: pa.Schema) -> pa.Schema:
    return pa.schema(with_leaves(pa.struct(schema), spark_leaf))


def merged(schemas: dict[str, pa.Schema]) -> pa.Schema:
    """Merge the schemas of these files. Columns are matched by name, in any letter case."""
    columns: dict[str, dict[pa.Field, str]] = {}
    for file, schema in schemas.items():
        if len(set(map(str.lower, schema.names))) < len(schema):
            raise InputError(f"{file} has two columns of one name, letter case aside. Rename one.")
        for field in schema:
            columns.setdefault(field.name.lower(), {}).setdefault(field, file)
    first = next(iter(schemas.values()), pa.schema([]))
    return first if len(schemas) < 2 else pa.schema(map(_merged_field, columns.values()), first.metadata)


def _merged_field(files: dict[pa.Field, str]) -> pa.Field:
    first, kinds = next(iter(files)), {field.type: file for field, file in files.items() if field.type != pa.null()}
    if len(kinds) < 2:
        return first.with_type(next(iter(kinds), pa.null())).with_nullable(True)
    plain = [pa.schema({"": with_leaves(kind, lambda leaf: _PLAIN.get(leaf, leaf))}) for kind in kinds]
    try:
        kind = pa.unify_schemas(plain, promote_options="permissive").types[0]
        decimals = {path for schema in plain for path, leaf in leaves(schema.types[0]) if types.is_decimal(leaf)}
        if not any(path in decimals and types.is_floating(leaf) for path, leaf in leaves(kind)):
            return pa.field(first.name, kind)
    except pa.ArrowException:
        pass
    found = ", and ".join(f"{kind} in {file}" for kind, file in kinds.items())
    raise InputError(f'column "{first.name}" is {found}. Rewrite the files with one type for it.')


def conformed(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast values, matching fields by name and filling absent ones with nulls. Only nanoseconds may be lost.

    Timestamps become text as ISO 8601 spells them.
    """
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if isinstance(values, (pa.ExtensionArray, pa.DictionaryArray)):
        return conformed(values.storage if isinstance(values, pa.ExtensionArray) else values.dictionary_decode(), kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, conformed(values, kind.storage_type))
    if types.is_dictionary(kind):
        return conformed(values, kind.value_type).dictionary_encode().cast(kind)
    if types.is_struct(kind):
        fields = {field.name.lower(): values.field(place) for place, field in enumerate(values.type)}
        arrays = [conformed(fields.get(field.name.lower(), pa.nulls(len(values))), field.type) for field in kind]
        return pa.StructArray.from_arrays(arrays, fields=list(kind), mask=values.is_null())
    if kind.num_fields:
        lists = values.cast(pa.list_(values.type.field(0))) if types.is_map(kind) else values
        offsets = pa.array(np.append(0, pc.list_value_length(lists).fill_null(0)).cumsum(), pa.int32())
        inner = conformed(lists.flatten(), kind.field(0).type)
        if types.is_map(kind):
            return pa.MapArray.from_arrays(offsets, *inner.flatten(), kind, mask=values.is_null())
        return pa.ListArray.from_arrays(offsets, inner, mask=values.is_null()).cast(kind)
    if types.is_timestamp(values.type) and types.is_string(kind):
        text = pc.replace_substring(values.view(pa.timestamp(values.type.unit)).cast(kind), " ", "T")
        return pc.binary_join_element_wise(text, "Z" if values.type.tz else "", "")
    if is_nanoseconds(values.type) and kind.unit != "ns":
        values = pc.floor_temporal(values.view(pa.timestamp("ns")), unit="microsecond")
    return values.cast(kind)


def conformed_table(rows: pa.Table, schema: pa.Schema, file: str) -> pa.Table:
    try:
        wanted = pa.struct(schema)
        batches = [conformed(batch.to_struct_array(), wanted).flatten() for batch in rows.to_batches()]
    except pa.ArrowInvalid:
        raise InputError(
            f"{file} has a value that is too large for the type that its column has in other files, such as an integer "
            "over 2^53 beside floats. Rewrite the files with one type for each column."
        ) from None
    return pa.Table.from_batches([pa.record_batch(arrays, schema=schema) for arrays in batches], schema)


def gathered(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Concatenate consecutive tables until they have `size` bytes."""
    return map(pa.concat_tables, chunked(tables, lambda table: table.nbytes + 1024, size))
