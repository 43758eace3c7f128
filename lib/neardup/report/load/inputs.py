"""The input and the reference that a run read, opened again: their ids, values and text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.methods.base import Method
from neardup.methods.text.weights import Weights
from neardup.pipeline.fitting import method_for, width_of
from neardup.report.findings import Text, Texts
from neardup.report.load.result import OpenedResult, id_text, where_id_in, with_text_ids
from neardup.rows.chats import chats_in
from neardup.rows.expressions import chosen_rows, find_column
from neardup.rows.prepare import Prepared, id_of, prepare, reference_options, value_of
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from neardup.settings.rows import Rows
from neardup.store.manifest import Store
from neardup.wording import counted

SHOWN_NUMBERS = 24


@dataclass(frozen=True)
class InputSide:
    role: str  # "input" or "reference"
    location: str | None  # a DataFrame has none
    all_rows: DataFrame
    comparison: Comparison
    naming: Rows
    shown_columns: Sequence[str]
    weights: Weights | None = None
    stored_shape: Shape | None = None  # that of the store which it was matched against

    @cached_property
    def rows(self) -> DataFrame:
        return chosen_rows(self.all_rows, self.naming)

    @cached_property
    def id(self) -> Column:
        return id_text(self.rows, id_of(self.rows, self.naming.id_column)).alias("id")

    @cached_property
    def as_read(self) -> Prepared:
        return prepare(self.all_rows, self.comparison, self.naming, stored_shape=self.stored_shape)

    @cached_property
    def prepared(self) -> Prepared:
        """`as_read`, with ids as text."""
        return self.as_read._replace(rows=with_text_ids(self.as_read.rows))

    @cached_property
    def method(self) -> Method:
        return method_for(self.comparison, self.prepared.shape, width_of(self.prepared), self.weights)

    @cached_property
    def fields(self) -> list[Column]:
        """The columns that people are shown of a row, as UTF-8."""
        return [self._shown(name).cast("binary") for name in self.shown_columns]

    def _shown(self, name: str) -> Column:
        column, kind = find_column(self.rows, name, "--show")
        if name in self.comparison.column and (chats := chats_in(self.rows, name)):
            text = chats.joined(unwraps_blocks=True)
            return F.to_json(chats.turns) if text is None else text
        if name in self.comparison.column and not self.comparison.declared.compares_text:
            # As it is compared: a hash as bytes, a Spark ML vector as numbers.
            value, shape = value_of(self.rows, self.comparison.model_copy(update={"column": (name,)}))
            if shape is Shape.BITS:
                return F.regexp_replace(F.lower(F.hex(value)), "(..)(?!$)", "$1 ")
            return _readable(value, T.ArrayType(T.DoubleType()))
        return _readable(column, kind)

    def changed(self, evidence: str) -> InputError:
        if not self.location:
            return InputError(
                f"the {self.role} no longer gives the rows that this run read: {evidence}. "
                "Save a DataFrame that can change, and run the job again on what was saved."
            )
        return InputError(
            f"the {self.role} {self.location} no longer gives the rows that this run read: {evidence}. "
            f"Name a copy of the original with --{self.role}, or run the job again."
        )

    def lacks(self, row_id: str) -> InputError:
        examples = " and ".join(row[0] for row in self.rows.select(self.id).limit(2).collect())
        return InputError(f"the {self.role} has no row with the id {row_id}. Its ids are like {examples or 'none'}.")

    def is_left_out(self, row_id: str) -> bool:
        """Whether --where is why a row is not among `rows`."""
        unfiltered = replace(self, naming=self.naming.model_copy(update={"where": None}), shown_columns=())
        return bool(self.naming.where and unfiltered.texts_if_present([row_id], 0).rows)

    def texts_if_present(self, ids: Sequence[str], room: int) -> Texts:
        """Read up to `room` bytes of each field, for those of a few rows that exist."""
        starts = [F.substring(column, 1, room + 1) for column in self.fields]
        chosen = where_id_in(self.rows, ids, id_of(self.rows, self.naming.id_column))
        rows = chosen.select(self.id, *starts).limit(len(ids)).collect()
        texts = {name: [_decoded(value or b"", room) for value in values] for name, *values in rows}
        return Texts(list(self.shown_columns), texts)

    def texts(self, ids_and_bytes: Iterable[tuple[str, int]]) -> Texts:
        """Read the fields of rows that must exist, each row cut to the most bytes that were asked for it."""
        room = {name: size // len(self.fields) for name, size in sorted(ids_and_bytes)} if self.fields else {}
        if not room:
            return Texts(list(self.shown_columns))
        listed = [{"id": name, "room": size} for name, size in room.items()]
        wanted = literal_rows(self.rows.sparkSession, listed, "id string, room int")
        names = [f"field_{number}" for number in range(len(self.fields))]
        found = self.rows.select(self.id, *self.fields).toDF("id", *names).join(wanted, "id", "inner")
        rows = found.selectExpr("id", *(f"substring({name}, 1, room + 1)" for name in names)).collect()
        texts = {name: [_decoded(value or b"", room[name]) for value in values] for name, *values in rows}
        if len(texts) < len(room) or len(rows) > len(texts):
            raise self.changed(f"looking up {counted(len(room), 'id')} gave {counted(len(rows), 'row')}")
        return Texts(list(self.shown_columns), texts)


@dataclass(frozen=True)
class Inputs:
    """What a result was made from, as far as that can still be read."""

    input_side: InputSide | None = None
    keeper_side: InputSide | None = None  # the input again, unless there is a reference
    store: Store | None = None  # the result's own, or the reference of a match
    notes: list[str] = field(default_factory=list)
    are_unchanged: bool = False


def inputs_of(
    result: OpenedResult,
    read: Sequence[Any],
    show: Sequence[str] = (),
    locations: Sequence[str | None] = (None, None),
    are_unchanged: bool = False,
) -> Inputs:
    """Build the inputs from what a run `read`: the input and any reference, or for a store's result that store."""
    store = next((each for each in read if isinstance(each, Store)), None)
    frames = [each for each in read if each is not None and each is not store]
    if not frames:
        return Inputs(store=store, notes=["A store holds no text, so rows appear by their ids alone."])

    options = result.options.compared() if result.is_trim else result.options
    has_text = result.is_trim or result.measure != "estimate"
    notes = [] if has_text else ["Rows appear by their ids alone. Whoever signed them can look up their text."]

    def side(role: str, number: int, comparison: Comparison, naming: Rows) -> InputSide:
        shown, shape = show or (comparison.column if has_text else ()), store.state.layout.shape if store else None
        return InputSide(role, locations[number], frames[number], comparison, naming, shown, result.weights, shape)

    input_side = side("input", 0, options, options)
    keeper_side: InputSide | None = input_side
    if store:
        keeper_side = None
        notes.append("The reference is a store, which holds no text, so its rows appear by their ids alone.")
    elif result.is_match:
        keeper_side = side("reference", 1, *reference_options(options))
    return Inputs(input_side, keeper_side, store, notes, are_unchanged)


def literal_rows(spark: SparkSession, rows: Sequence[dict[str, Any]], schema: str) -> DataFrame:
    """Build the broadcast side of a join from one literal, which starts no Python worker."""
    listed = F.from_json(F.lit(json.dumps(rows)), f"array<struct<{schema}>>")
    return spark.range(1, numPartitions=1).select(F.inline(listed)).hint("broadcast")


def _readable(column: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.FractionalType):
        numbers = F.transform(F.slice(column, 1, SHOWN_NUMBERS), lambda number: F.round(number, 4).cast("string"))
        return F.concat(F.array_join(numbers, ", "), F.when(F.size(column) > SHOWN_NUMBERS, ", …").otherwise(""))
    if isinstance(kind, T.ArrayType):
        return F.array_join(column.cast("array<string>"), ", ")
    return column.cast("string")


def _decoded(value: bytes, room: int) -> Text:
    text, is_cut = bytes(value[:room]).decode(errors="replace"), len(value) > room
    return Text(text.removesuffix("�") if is_cut else text, is_cut)
