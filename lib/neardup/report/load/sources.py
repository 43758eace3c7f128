"""The rows that a run read, opened again: their ids, values and text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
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
from neardup.report.load.result import is_among, spelled
from neardup.rows.chats import chats_in
from neardup.rows.expressions import chosen_rows, find_column
from neardup.rows.prepare import Prepared, id_of, prepare, value_of
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from neardup.settings.rows import Rows
from neardup.wording import counted

SHOWN_NUMBERS = 24


@dataclass(frozen=True)
class Side:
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
        return spelled(self.rows, id_of(self.rows, self.naming.id_column)).alias("id")

    @cached_property
    def as_read(self) -> Prepared:
        return prepare(self.all_rows, self.comparison, self.naming, stored_shape=self.stored_shape)

    @cached_property
    def prepared(self) -> Prepared:
        """With ids as text."""
        rows = self.as_read.rows
        return self.as_read._replace(rows=rows.withColumn("id", spelled(rows, F.col("id"))))

    @cached_property
    def method(self) -> Method:
        return method_for(self.comparison, self.prepared.shape, width_of(self.prepared), self.weights)

    @cached_property
    def fields(self) -> list[Column]:
        """What people are shown of a row, as UTF-8."""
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
        examples = " and ".join(line[0] for line in self.rows.select(self.id).limit(2).collect())
        return InputError(f"the {self.role} has no row with the id {row_id}. Its ids are like {examples or 'none'}.")

    def is_left_out(self, row_id: str) -> bool:
        """Of a row that is not among `rows`: whether --where is why."""
        unfiltered = replace(self, naming=self.naming.model_copy(update={"where": None}), shown_columns=())
        return bool(self.naming.where and unfiltered.fields_of([row_id], 0).rows)

    def has_digest(self, rows: int, digest: int | None) -> bool:
        """Whether the rows are exactly those of a run that recorded these two."""
        if digest is None:
            return False
        return tuple(self.as_read.rows.agg(F.count("*"), self.as_read.input_digest).collect()[0]) == (rows, digest)

    def require_rows(self, expected: int) -> None:
        if (count := self.rows.count()) != expected:
            raise self.changed(f"it has {count:,}, not {expected:,}")

    def fields_of(self, ids: Sequence[str], room: int) -> Texts:
        """As `texts`, for a few rows that may be absent."""
        starts = [F.substring(field, 1, room + 1) for field in self.fields]
        chosen = self.rows.where(is_among(self.rows, id_of(self.rows, self.naming.id_column), ids))
        lines = chosen.select(self.id, *starts).limit(len(ids)).collect()
        texts = {name: [_decoded(value or b"", room) for value in values] for name, *values in lines}
        return Texts(list(self.shown_columns), texts)

    def texts(self, ids_and_bytes: Iterable[tuple[str, int]]) -> Texts:
        """The fields of some rows, cut to the most bytes that were asked for each row."""
        room = {name: size // len(self.fields) for name, size in sorted(ids_and_bytes)} if self.fields else {}
        if not room:
            return Texts(list(self.shown_columns))
        listed = [{"id": name, "room": size} for name, size in room.items()]
        wanted = literal_rows(self.rows.sparkSession, listed, "id string, room int")
        names = [f"field_{number}" for number in range(len(self.fields))]
        found = self.rows.select(self.id, *(field.alias(name) for field, name in zip(self.fields, names)))
        starts = [F.expr(f"substring({name}, 1, room + 1)") for name in names]
        lines = found.join(wanted, "id", "inner").select("id", *starts).collect()
        texts = {name: [_decoded(value or b"", room[name]) for value in values] for name, *values in lines}
        if len(texts) < len(room) or len(lines) > len(texts):
            raise self.changed(f"looking up {counted(len(room), 'id')} gave {counted(len(lines), 'row')}")
        return Texts(list(self.shown_columns), texts)


def literal_rows(spark: SparkSession, rows: Sequence[dict[str, Any]], schema: str) -> DataFrame:
    """The short side of a join. As one literal, it starts no Python worker."""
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
