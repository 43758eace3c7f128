"""From the user's columns and SQL to the id, value, scope and keep order that the stages work on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.methods import SEPARATOR, Shape
from neardup.names import GENERATED_ID, NAN_SPELLINGS
from neardup.settings.likeness import Likeness
from neardup.settings.rows import Rows
from neardup.sql import wall_clock
from neardup.stages.batches import refusal
from neardup.stages.expressions import UNREPEATABLE, chosen_rows, expression, find_column, judging_sql
from neardup.stages.ordering import Ordering, keep_orderings

MAX_ROW_BYTES = 256 << 20
_NESTED = (T.ArrayType, T.MapType, T.StructType)
_FLOATS = (T.FloatType, T.DoubleType)
_TURN_FIELDS = ("content", "value", "text")
_SPEAKER_FIELDS = ("role", "from")
_ML_VECTOR_FIELDS = ["type", "size", "indices", "values"]


class Prepared(NamedTuple):
    rows: DataFrame  # id, value, within, and one column for each ordering
    shape: Shape
    keep_order: tuple[Ordering, ...]
    id_source: tuple[str, str]  # the user's column, and the option that names it
    # The columns of `rows` that two reads must agree on, as expressions over the user's chosen rows.
    deciding: dict[str, Column]

    @property
    def input_digest(self) -> Column:
        """An aggregate over `rows`, which changes with anything that could change a verdict."""
        return digest_sum(F.xxhash64(*self.deciding))


def digest_sum(row_digests: Column) -> Column:
    return F.coalesce(F.bit_xor(row_digests), F.lit(0).cast("long"))


def id_of(rows: DataFrame, name: str, option: str = "--id-column") -> Column:
    column, kind = find_column(rows, GENERATED_ID if GENERATED_ID in rows.columns else name, option)
    if not (_is_whole_decimal(kind) or isinstance(kind, (T.IntegralType, T.StringType, T.BinaryType))):
        raise InputError(
            f'column "{name}" is {kind.simpleString()}. Ids must be integers, strings or binary: '
            f"name another column with {option}."
        )
    # The cast drops a collation, under which joins would take two ids for one.
    return column.cast(T.StringType()) if isinstance(kind, T.StringType) else column


def _is_whole_decimal(kind: T.DataType) -> bool:
    """This is how Spark reads an unsigned 64-bit integer."""
    return isinstance(kind, T.DecimalType) and kind.scale == 0


def value_of(
    rows: DataFrame, likeness: Likeness, option: str = "--column", stored_shape: Shape | None = None
) -> tuple[Column, Shape]:
    """Text is a string or binary, and everything else but a vector is binary."""
    names, method = likeness.column, likeness.declared
    if Shape.SIGNATURES in method.shapes and _holds_signatures(rows, names):
        return F.col("signature"), Shape.SIGNATURES
    found = [find_column(rows, name, option) for name in names]
    if method.compares_text:
        if stored_shape is not Shape.TAGS:
            found = [_chat_in(rows, name, *typed) or typed for name, typed in zip(names, found)]
        value = _text_of(names[0], *found[0]) if len(names) == 1 else _fields_of(found)
        wanted = "text, a chat, several plain columns or an array of tags (for vectors, use --method cosine)"
    elif Shape.BITS in method.shapes:
        value, wanted = _bits_of(names[0], *found[0]), "a 64-bit integer, hex text or binary"
    else:
        value, wanted = _vector_of(*found[0]), "an array of numbers"
    if value:
        return value
    kinds = ", ".join(f'"{name}" is {kind.simpleString()}' for name, (_, kind) in zip(names, found))
    raise InputError(f"column {kinds}, but {likeness.method} compares {wanted}. Name another with {option}.")


def _holds_signatures(rows: DataFrame, names: Sequence[str]) -> bool:
    is_meant = tuple(names) == ("signature",) or (
        tuple(names) == ("text",) and "text" not in map(str.lower, rows.columns)
    )
    return is_meant and ("signature", "binary") in rows.dtypes


def _text_of(name: str, column: Column, kind: T.DataType) -> tuple[Column, Shape] | None:
    if isinstance(kind, T.BinaryType):
        return column, Shape.TEXT
    if isinstance(kind, (T.StringType, T.NullType)):
        return _unless_nan(column.cast("string")), Shape.TEXT
    if isinstance(kind, _FLOATS):  # what pandas makes of a column with no text at all
        not_text = refusal(f'column "{name}" is {kind.simpleString()}, not text. Name another with --column.')
        return F.when(~F.isnan(column) & column.isNotNull(), not_text).cast("string"), Shape.TEXT
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, (T.StringType, T.IntegralType)):
        return _separated([column.cast("array<string>"), F.lit("")]), Shape.TAGS
    return None


def _fields_of(found: list[tuple[Column, T.DataType]]) -> tuple[Column, Shape] | None:
    if any(isinstance(kind, _NESTED) for _, kind in found):
        return None
    return _separated([F.coalesce(_unless_nan(_as_text(*typed)), F.lit("")) for typed in found]), Shape.FIELDS


def _unless_nan(text: Column) -> Column:
    """pandas marks a missing value as NaN, which reaches a column of text in Java's spelling or in Python's."""
    return F.when(~text.isin(*NAN_SPELLINGS), text)


def _chat_in(rows: DataFrame, name: str, column: Column, kind: T.DataType) -> tuple[Column, T.DataType] | None:
    """The text of a chat, which is named by its array of turns or by the path to their text."""
    turns, _, field = name.rpartition(".")
    is_path = turns and field.lower() in _TURN_FIELDS and name.lower() not in map(str.lower, rows.columns)
    text = None
    if isinstance(kind, T.ArrayType) and is_path:
        text = _spoken(*find_column(rows, turns, "--column"), [field.lower()])
    text = _spoken(column, kind, _TURN_FIELDS) if text is None else text
    return None if text is None else (text, T.StringType())


def _spoken(turns: Column, kind: Any, text_fields: Sequence[str]) -> Column | None:
    if not (isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StructType)):
        return None
    fields = {field.name.lower(): field for field in kind.elementType}
    for speaker in (fields[name].name for name in _SPEAKER_FIELDS if name in fields):
        turns = _without_system(turns, speaker)
    for field in (fields[name] for name in text_fields if name in fields):
        if isinstance(field.dataType, T.StringType):
            return F.array_join(turns[field.name], "\n")
        if isinstance(field.dataType, T.ArrayType):  # each turn is a list of parts
            parts = F.flatten(F.array_compact(turns[field.name]))
            return _spoken(parts, field.dataType, _TURN_FIELDS)
    return None


def _without_system(turns: Column, speaker: str) -> Column:
    return F.filter(turns, lambda turn: ~F.lower(turn[speaker].cast("string")).eqNullSafe("system"))


def _bits_of(name: str, column: Column, kind: T.DataType) -> tuple[Column, Shape] | None:
    if isinstance(kind, T.BinaryType):
        return column, Shape.BITS
    if isinstance(kind, T.LongType):
        return F.unhex(F.lpad(F.hex(column), 16, "0")), Shape.BITS
    if _is_whole_decimal(kind):
        digits = F.lpad(F.conv(column.cast("string"), 10, 16), 16, "0")
        is_bad = (column < -(2**63)) | (column >= F.expr(f"{2**64}BD"))
    elif isinstance(kind, T.StringType):
        digits = F.regexp_replace(F.trim(_unless_nan(column)), "^0[xX]", "")
        is_bad = digits.rlike("[^0-9a-fA-F]")
    else:
        return None
    no_hash = refusal(f'column "{name}" has a value that is neither hex digits nor 64 bits. Mend it with --select.')
    return F.when(is_bad, no_hash).otherwise(F.unhex(digits)), Shape.BITS


def _vector_of(column: Column, kind: T.DataType) -> tuple[Column, Shape] | None:
    if isinstance(kind, T.UserDefinedType):
        column, kind = F.unwrap_udt(column), kind.sqlType()
    if isinstance(kind, T.StructType) and kind.names == _ML_VECTOR_FIELDS:
        sparse = F.map_from_arrays(column["indices"], column["values"])
        places = F.sequence(F.lit(0), column["size"] - 1)
        dense = F.transform(places, lambda place: F.coalesce(sparse[place], F.lit(0.0)))
        return F.when(column["type"] == 0, dense).otherwise(column["values"]), Shape.VECTOR
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType):
        return column if isinstance(kind.elementType, T.FloatType) else column.cast("array<double>"), Shape.VECTOR
    return None


def _as_text(column: Column, kind: T.DataType) -> Column:
    """An instant is spelled in UTC, since a store outlives the session and its time zone."""
    return (wall_clock(F.unix_micros(column)) if isinstance(kind, T.TimestampType) else column).cast("string")


def _separated(texts: list[Column]) -> Column:
    separator = F.lit(bytearray(SEPARATOR)).cast("string")
    return F.call_function("concat_ws", separator, *texts).cast("binary")


def _scope_of(rows: DataFrame, names: Sequence[str]) -> Column:
    # As strings, so that the two sides of a match agree where one has int and the other bigint.
    parts = [_as_text(*find_column(rows, name, "--within")) for name in names]
    return F.xxhash64(*parts, *(part.isNull() for part in parts)) if parts else F.lit(0).cast("long")


def _keep_order(rows: DataFrame, keep: str | None) -> dict[Ordering, Column]:
    order = {}
    for ordering, sql in keep_orderings(keep).items():
        with judging_sql("--keep", sql, rows):
            order[ordering] = expression(sql, rows)
            _ = rows.select(order[ordering].alias(ordering.column)).orderBy(ordering.column).schema
    return order


def _within_limit(rows: DataFrame, row_id: Column, value: Column) -> Column:
    """As binary, which spares invalid UTF-8 from being decoded. It is measured before that cast, which copies it."""
    too_large = refusal(
        "the row with id ",
        F.hex(row_id) if rows.select(row_id).dtypes[0][1] == "binary" else row_id,
        f" holds more than the limit of {MAX_ROW_BYTES >> 20} MB. Split it, or leave it out with --where.",
    )
    return F.when(F.octet_length(value) > MAX_ROW_BYTES, too_large).otherwise(value.cast("binary"))


def prepare(
    rows: DataFrame,
    likeness: Likeness,
    naming: Rows,
    keep: str | None = None,
    option_prefix: str = "--",
    stored_shape: Shape | None = None,
) -> Prepared:
    """A store passes its `stored_shape`, since one that took `messages.content` as tags must go on doing so."""
    rows = chosen_rows(rows, naming, option_prefix)
    id_source = naming.id_column, f"{option_prefix}id-column"
    row_id = id_of(rows, *id_source)
    value, shape = value_of(rows, likeness, f"{option_prefix}column", stored_shape)
    value = value if shape is Shape.VECTOR else _within_limit(rows, row_id, value)
    order = _keep_order(rows, keep)
    compared = {"id": row_id, "value": value, "within": _scope_of(rows, likeness.within)}
    columns = compared | {ordering.column: column for ordering, column in order.items()}
    chosen = rows.select(*(column.alias(name) for name, column in columns.items()))
    is_order_repeatable = not UNREPEATABLE.search(" ".join([keep or "", *naming.select]))
    return Prepared(chosen, shape, tuple(order), id_source, columns if is_order_repeatable else compared)


def prepare_reference(reference: DataFrame, prepared: Prepared, options: Any) -> Prepared:
    """`options` are a job's `Likeness`, `Rows` and `Referring`. `prepared` is its input."""
    likeness = options.model_copy(update={"column": options.reference_column or options.column})
    naming = Rows(
        id_column=options.reference_id_column or options.id_column, select=getattr(options, "reference_select", ())
    )
    side = prepare(reference, likeness, naming, option_prefix="--reference-")
    if side.shape is not prepared.shape:
        raise InputError(
            f"the input holds {prepared.shape.value} and the reference {side.shape.value}. "
            "Name columns of one kind with --column and --reference-column."
        )
    return side
