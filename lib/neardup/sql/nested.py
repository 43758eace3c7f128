"""Spark expressions that reach every value within a column of structs, arrays and maps."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T


def parts_of(kind: T.DataType) -> list[T.DataType]:
    """List the type, and every type within it."""
    if isinstance(kind, T.StructType):
        inner = [field.dataType for field in kind]
    elif isinstance(kind, T.MapType):
        inner = [kind.keyType, kind.valueType]
    else:
        inner = [kind.elementType] if isinstance(kind, T.ArrayType) else []
    return [kind, *(part for each in inner for part in parts_of(each))]


def holds(kind: T.DataType, *wanted: type[T.DataType]) -> bool:
    return any(isinstance(part, wanted) for part in parts_of(kind))


def with_strings_for(kind: T.DataType, replaced: type[T.DataType]) -> T.DataType:
    if isinstance(kind, T.StructType):
        return T.StructType([T.StructField(field.name, with_strings_for(field.dataType, replaced)) for field in kind])
    if isinstance(kind, T.MapType):
        return T.MapType(with_strings_for(kind.keyType, replaced), with_strings_for(kind.valueType, replaced))
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(with_strings_for(kind.elementType, replaced))
    return T.StringType() if isinstance(kind, replaced) else kind


def any_value(column: Column, kind: T.DataType, wanted: type[T.DataType], test: Callable[[Column], Column]) -> Column:
    """Whether any value of the `wanted` type passes the test. Null means no."""
    if not holds(kind, wanted):
        return F.lit(False)
    if isinstance(kind, T.StructType):
        return reduce(or_, (any_value(column[field.name], field.dataType, wanted, test) for field in kind))
    if isinstance(kind, T.MapType):
        keys = any_value(F.map_keys(column), T.ArrayType(kind.keyType), wanted, test)
        return keys | any_value(F.map_values(column), T.ArrayType(kind.valueType), wanted, test)
    if isinstance(kind, T.ArrayType):
        return F.exists(column, lambda element: any_value(element, kind.elementType, wanted, test))
    return test(column)
