"""From the user's columns and SQL to the id, value, scope and keep order that the stages work on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.methods.text.chats import require_few_parts
from neardup.names import GENERATED_ID, NUMBER_TYPE, quoted
from neardup.rows.bits_and_vectors import bits_of, vector_of
from neardup.rows.chats import chats_in
from neardup.rows.expressions import as_number, chosen_rows, find_column
from neardup.rows.keep.sort_keys import sort_key
from neardup.rows.keep.terms import Ordering, Term, keep_terms
from neardup.rows.spelling import as_text
from neardup.settings.comparison import Comparison
from neardup.settings.methods import SEPARATOR, Shape
from neardup.settings.rows import Rows
from neardup.sql.columns import is_whole_decimal, refusal, unless_nan
from neardup.sql.parsing import names_in, selections
from neardup.sql.volatility import Dependency, dependencies_of, with_selects_used

MAX_ROW_BYTES = 256 << 20
_NESTED = (T.ArrayType, T.MapType, T.StructType)
_FLOATS = (T.FloatType, T.DoubleType)

Typed = tuple[Column, T.DataType]


class Prepared(NamedTuple):
    """The user's rows, reduced to what the stages read."""

    rows: DataFrame  # id, value, within, and one column for each ordering
    shape: Shape
    keep_order: tuple[Ordering, ...]
    id_source: tuple[str, str]  # the user's column, and the option that names it
    # The columns of `rows` that two reads must agree on, as expressions over the user's chosen rows.
    deciding: dict[str, Column]
    random_keys: tuple[str, ...] = ()  # the columns of the keep order that differ at each read, whatever the time

    @property
    def input_digest(self) -> Column:
        """An aggregate over `rows`, which changes with anything that could change a verdict."""
        return digest_sum(F.xxhash64(*self.deciding))

    def with_checksums(self) -> DataFrame:
        """Add `row_checksum`, the row's share of `input_digest`."""
        return self.rows.withColumn("row_checksum", F.xxhash64(*self.deciding or ["id"]))


def digest_sum(row_checksums: Column) -> Column:
    return F.coalesce(F.bit_xor(row_checksums), F.lit(0).cast("long"))


def id_of(rows: DataFrame, name: str, option: str = "--id-column") -> Column:
    column, kind = find_column(rows, GENERATED_ID if GENERATED_ID in rows.columns else name, option)
    if not (is_whole_decimal(kind) or isinstance(kind, (T.IntegralType, T.StringType, T.BinaryType))):
        raise InputError(
            f'column "{name}" is {kind.simpleString()}. Ids must be integers, strings or binary: '
            f"name another column with {option}."
        )
    # The cast drops a collation, under which joins would take two ids for one.
    return column.cast(T.StringType()) if isinstance(kind, T.StringType) else column


def shown_id(rows: DataFrame, row_id: Column) -> Column:
    """Spell an id for a message."""
    return F.hex(row_id) if rows.select(row_id).dtypes[0][1] == "binary" else row_id


def value_of(
    rows: DataFrame, comparison: Comparison, option: str = "--column", stored_shape: Shape | None = None
) -> tuple[Column, Shape]:
    """Build the value to compare, and tell its shape. It is binary, unless it is a vector or a text's string."""
    names, method = comparison.column, comparison.declared
    if Shape.SIGNATURES in method.shapes and holds_signatures(rows, names):
        return F.col("signature"), Shape.SIGNATURES
    found = [find_column(rows, name, option) for name in names]
    if method.compares_text:
        value, shape = _shingled(rows, found, comparison, option, stored_shape)
        wanted = "text, a chat, several plain columns or an array of tags (for vectors, use --method cosine)"
    elif Shape.BITS in method.shapes:
        value, shape = bits_of(names[0], *_hashes(rows, *found[0])), Shape.BITS
        wanted = "a 64-bit integer, hex text, a list of bytes or binary"
    else:
        value, shape, wanted = vector_of(names[0], *found[0]), Shape.VECTOR, "an array of numbers"
    if value is not None:
        return value, shape
    kinds = ", ".join(f'"{name}" is {kind.simpleString()}' for name, (_, kind) in zip(names, found))
    raise InputError(f"column {kinds}, but {comparison.method} compares {wanted}. Name another with {option}.")


def holds_signatures(rows: DataFrame, names: Sequence[str]) -> bool:
    is_meant = tuple(names) == ("signature",) or (
        tuple(names) == ("text",) and "text" not in map(str.lower, rows.columns)
    )
    return is_meant and ("signature", "binary") in rows.dtypes


def _hashes(rows: DataFrame, column: Column, kind: T.DataType) -> Typed:
    """Take a CSV column of whole numbers for hashes in decimal."""
    (field,) = rows.select(column).schema
    return (as_number(field), T.DecimalType(20, 0)) if NUMBER_TYPE in field.metadata else (column, kind)


def _shingled(
    rows: DataFrame, found: list[Typed], comparison: Comparison, option: str, stored_shape: Shape | None
) -> tuple[Column | None, Shape]:
    chats = [None if stored_shape is Shape.TAGS else chats_in(rows, name, option) for name in comparison.column]
    in_parts = any(chats) and not comparison.joins_chats and stored_shape is not Shape.TEXT
    if in_parts or comparison.compares_parts:
        require_few_parts(map(bool, chats))
    for number, chat in enumerate(chats):
        text = chat and (chat.marked_json() if in_parts else chat.joined(comparison.chat_rule != "joined"))
        found = found if text is None else [*found[:number], (text, T.StringType()), *found[number + 1 :]]
    if len(found) > 1:
        return _fields_of(found, comparison), Shape.PARTS if comparison.compares_parts else Shape.FIELDS
    return (found[0][0], Shape.PARTS) if in_parts else _text_of(comparison.column[0], *found[0])


def _text_of(name: str, column: Column, kind: T.DataType) -> tuple[Column | None, Shape]:
    if isinstance(kind, T.BinaryType):
        return column, Shape.TEXT
    if isinstance(kind, (T.StringType, T.NullType)):
        return unless_nan(column.cast("string")), Shape.TEXT
    if isinstance(kind, _FLOATS):  # what pandas makes of a column with no text at all
        not_text = refusal(f'column "{name}" is {kind.simpleString()}, not text. Name another with --column.')
        return F.when(~F.isnan(column) & column.isNotNull(), not_text).cast("string"), Shape.TEXT
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, (T.StringType, T.IntegralType)):
        return _separated([column.cast("array<string>"), F.lit("")]), Shape.TAGS
    return None, Shape.TEXT


def _fields_of(found: list[Typed], comparison: Comparison) -> Column | None:
    if any(isinstance(kind, _NESTED) for _, kind in found):
        return None
    return _separated([F.coalesce(unless_nan(as_text(*typed, comparison.number_rule)), F.lit("")) for typed in found])


def _separated(texts: list[Column]) -> Column:
    separator = F.lit(bytearray(SEPARATOR)).cast("string")
    return F.call_function("concat_ws", separator, *texts).cast("binary")


def _scope_of(rows: DataFrame, comparison: Comparison) -> Column:
    # As strings, so that the two sides of a match agree where one has int and the other bigint.
    texts = [as_text(*find_column(rows, name, "--within"), comparison.number_rule) for name in comparison.within]
    return F.xxhash64(*texts, *(text.isNull() for text in texts)) if texts else F.lit(0).cast("long")


def _sort_keys(rows: DataFrame, naming: Rows, row_id: Column) -> dict[Term, Column]:
    readings = getattr(naming, "keep_readings", None)
    order = {}
    for number, term in enumerate(keep_terms(getattr(naming, "keep", None), readings)):
        value, kind = F.col(term.value_column), rows.schema[term.value_column].dataType
        if readings != "sql":
            value = sort_key(value, kind, term, readings[number] if readings else term.reading, row_id)
        order[term] = value
    return order


def _within_limit(row_id: Column, value: Column) -> Column:
    """Refuse a value that is too large, and cast it to binary, which spares invalid UTF-8 from being decoded."""
    too_large = refusal(
        "the row with id ",
        row_id,
        f" holds more than the limit of {MAX_ROW_BYTES >> 20} MB. Split it, or leave it out with --where.",
    )
    return F.when(F.octet_length(value) > MAX_ROW_BYTES, too_large).otherwise(value.cast("binary"))


def prepare(
    rows: DataFrame, comparison: Comparison, naming: Rows, option_prefix: str = "--", stored_shape: Shape | None = None
) -> Prepared:
    """Apply --select and --where, and reduce each row to its id, value, scope and sort keys.

    `naming` may have a keep order too. A store passes its `stored_shape`, since one that took chats as tags or as one
    text must go on doing so.
    """
    own_columns, rows = rows.columns, chosen_rows(rows, naming, option_prefix)
    id_source = naming.id_column, f"{option_prefix}id-column"
    row_id = id_of(rows, *id_source)
    in_messages = shown_id(rows, row_id)
    value, shape = value_of(rows, comparison, f"{option_prefix}column", stored_shape)
    value = value if shape is Shape.VECTOR else _within_limit(in_messages, value)
    columns = {"id": row_id, "value": value, "within": _scope_of(rows, comparison)}
    deciding, random_keys, keys = dict(columns), [], _sort_keys(rows, naming, in_messages)
    for term, key in keys.items():
        name, rests_on = term.ordering.column, dependencies_of(term.sql, naming.select, own_columns)
        columns[name] = key
        if Dependency.CHANCE in rests_on:
            random_keys.append(name)
            columns[f"{name}_inputs"] = deciding[f"{name}_inputs"] = _inputs_of(term, naming, own_columns)
        elif Dependency.CLOCK not in rests_on:
            deciding[name] = key
    chosen = rows.select(*(column.alias(name) for name, column in columns.items()))
    return Prepared(chosen, shape, tuple(term.ordering for term in keys), id_source, deciding, tuple(random_keys))


def _inputs_of(term: Term, naming: Rows, columns: Sequence[str]) -> Column:
    """Gather the values that a term of --keep names, which stand for it where its own are random."""
    named = {name for sql in with_selects_used(term.sql, naming.select) for name in names_in(sql)}
    named -= {name.lower() for name, _ in selections(naming.select)}
    return F.to_json(F.struct(F.lit(0), *(quoted(name) for name in columns if name.lower() in named)))


def reference_options(options: Any) -> tuple[Comparison, Rows]:
    """Derive the reference's own options from a job's `Comparison`, `Rows` and `Referring`."""
    comparison = options.model_copy(update={"column": options.reference_column or options.column})
    return comparison, Rows(id_column=options.reference_id_column or options.id_column, select=options.reference_select)


def prepare_reference(reference: DataFrame, prepared: Prepared, options: Any) -> Prepared:
    """Prepare a reference, which must have the shape of the job's `prepared` input."""
    side = prepare(reference, *reference_options(options), option_prefix="--reference-")
    if side.shape is not prepared.shape:
        raise InputError(
            f"the input holds {prepared.shape.value} and the reference {side.shape.value}. "
            "Name columns of one kind with --column and --reference-column."
        )
    return side
