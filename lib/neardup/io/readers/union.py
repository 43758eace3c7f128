"""One table from files whose schemas differ. Spark's own union would cast ids to doubles, or numbers to text."""

import re
from collections.abc import Iterator
from functools import reduce
from json import loads

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import CLOSE, OPEN, InputError
from neardup.io.readers.source import named

_INTEGERS = {"tinyint", "smallint", "int", "bigint", "decimal(20,0)"}
_FIT_A_DOUBLE = {"tinyint", "smallint", "float", "double"}
_CHECKED_TO_FIT = {"int", "bigint"}


def union_losslessly(parts: dict[str, DataFrame]) -> DataFrame:
    """`parts` maps a file that errors can name to the rows of all files like it. Absent columns are null."""
    if len(parts) > 1:
        floating = _check_types(parts)
        parts = {file: _as_doubles(rows, floating, file) for file, rows in parts.items()}
    rows = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), parts.values())
    for field in rows.schema:
        if any(kind == "void" for _, kind in _types(field.dataType, ())):  # Parquet needs a type to write.
            typed = re.sub(r'(?<=[Tt]ype":)"void"', '"string"', field.json())
            rows = rows.withColumn(field.name, named(field.name).cast(T.StructField.fromJson(loads(typed)).dataType))
    return rows


def _check_types(parts: dict[str, DataFrame]) -> set[str]:
    """Refuse types that cannot merge, and return the columns with integers in some files and floats in others."""
    examples: dict[tuple[str, ...], dict[str, str]] = {}
    for file, rows in parts.items():
        for path, kind in _types(rows.schema, ()):
            if kind != "void":
                examples.setdefault(path, {}).setdefault(kind, file)
    floating = set()
    for path, files in examples.items():
        kinds = set(files)
        if len(kinds) == 1 or kinds <= _INTEGERS or kinds <= _FIT_A_DOUBLE:
            continue
        if len(path) > 1 or not kinds <= _FIT_A_DOUBLE | _CHECKED_TO_FIT:
            found = ", and ".join(f"{kind} in {file}" for kind, file in files.items())
            raise InputError(f'column "{".".join(path)}" is {found}. Rewrite the files with one type for it.')
        floating.add(path[0])
    return floating


def _as_doubles(rows: DataFrame, floating: set[str], file: str) -> DataFrame:
    """pandas writes an integer column as doubles in just those files where it has a null."""
    for name, kind in rows.dtypes:
        if name.lower() in floating and kind in _CHECKED_TO_FIT:
            refusal = F.raise_error(
                f'{OPEN}column "{name}" holds floats in some files, and in those like {file} integers too large to be '
                f"floats. Rewrite the files with one type for it.{CLOSE}"
            )
            too_large = ~named(name).between(-(2**53), 2**53)
            rows = rows.withColumn(name, F.when(too_large, refusal).otherwise(named(name).cast("double")))
    return rows


def _types(kind: T.DataType, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    inner: dict[str, T.DataType] = {}
    if isinstance(kind, T.StructType):
        inner = {field.name.lower(): field.dataType for field in kind}
    elif isinstance(kind, T.ArrayType):
        inner = {"element": kind.elementType}
    elif isinstance(kind, T.MapType):
        inner = {"key": kind.keyType, "value": kind.valueType}
    yield path, kind.typeName() if inner else kind.simpleString()
    for name, inner_kind in inner.items():
        yield from _types(inner_kind, (*path, name))
