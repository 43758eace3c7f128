"""The rows that a run read, opened again: their text, and whether they are still the same."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.methods import Shape
from neardup.methods.base import Method
from neardup.pipeline.fitting import method_for, width_of
from neardup.report.findings import Text
from neardup.report.result import Published, spelled
from neardup.settings.likeness import Likeness
from neardup.settings.rows import Rows
from neardup.stages.columns import Prepared, filtered, find_column, id_of, prepare
from neardup.stages.joins import small
from neardup.stages.verify import with_scores

SHOWN_NUMBERS = 24
SCORE_SLACK = 1e-9
# Only sizes a shuffle, whose tasks spill if rows are longer.
ASSUMED_PAIR_BYTES = 8000


@dataclass(frozen=True)
class Side:
    role: str  # "input" or "reference"
    location: str
    all_rows: DataFrame
    likeness: Likeness
    naming: Rows
    shown_columns: Sequence[str]

    @cached_property
    def rows(self) -> DataFrame:
        return filtered(self.all_rows, self.naming.where)

    @cached_property
    def id(self) -> Column:
        return spelled(self.rows, id_of(self.rows, self.naming.id_column)).alias("id")

    @cached_property
    def prepared(self) -> Prepared:
        """With ids as text."""
        prepared = prepare(self.all_rows, self.likeness, self.naming)
        return prepared._replace(rows=prepared.rows.withColumn("id", spelled(prepared.rows, F.col("id"))))

    @cached_property
    def method(self) -> Method:
        return method_for(self.likeness, self.prepared.shape, width_of(self.prepared))

    @cached_property
    def fields(self) -> list[Column]:
        """What people are shown of a row, as UTF-8."""
        is_bits = self.likeness.method == "hamming"
        return [
            _readable(*find_column(self.rows, name, "--show"), is_bits and name in self.likeness.column).cast("binary")
            for name in self.shown_columns
        ]

    def changed(self, evidence: str) -> InputError:
        return InputError(
            f"the {self.role} {self.location} no longer gives the rows that this run read: {evidence}. "
            f"Name a copy of the original with --{self.role}, or run the job again."
        )

    def require_rows(self, expected: int) -> None:
        if (count := self.rows.count()) != expected:
            raise self.changed(f"it has {count:,}, not {expected:,}")

    def texts(self, ids_and_bytes: Iterable[tuple[str, int]]) -> dict[str, list[Text]]:
        """The fields of some rows, cut to the most bytes that were asked for each row."""
        room = {name: size // len(self.fields) for name, size in sorted(ids_and_bytes)}
        if not room:
            return {}
        wanted = self.rows.sparkSession.createDataFrame(list(room.items()), "id string, room int").coalesce(1)
        names = [f"field_{number}" for number in range(len(self.fields))]
        found = self.rows.select(self.id, *(field.alias(name) for field, name in zip(self.fields, names)))
        starts = [F.expr(f"substring({name}, 1, room + 1)") for name in names]
        lines = found.join(wanted.hint("broadcast"), "id", "inner").select("id", *starts).collect()
        texts = {name: [_decoded(value or b"", room[name]) for value in values] for name, *values in lines}
        if len(texts) < len(room) or len(lines) > len(texts):
            raise self.changed(f"{len(lines):,} rows have the {len(room):,} ids that were looked up")
        return texts


def _readable(column: Column, kind: T.DataType, is_bits: bool) -> Column:
    if is_bits:
        digits = F.lpad(F.hex(column), 16, "0") if isinstance(kind, T.LongType) else F.hex(column)
        return F.regexp_replace(F.lower(digits), "(..)(?!$)", "$1 ")
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.FractionalType):
        numbers = F.transform(F.slice(column, 1, SHOWN_NUMBERS), lambda number: F.round(number, 4).cast("string"))
        return F.concat(F.array_join(numbers, ", "), F.when(F.size(column) > SHOWN_NUMBERS, ", …").otherwise(""))
    if isinstance(kind, T.ArrayType):
        return F.array_join(column.cast("array<string>"), ", ")
    return column.cast("string")


def _decoded(value: bytes, room: int) -> Text:
    text, is_cut = bytes(value[:room]).decode(errors="replace"), len(value) > room
    return Text(text.removesuffix("�") if is_cut else text, is_cut)


def require_same_scores(workspace: Workspace, result: Published, dropped: Side, kept: Side | None) -> None:
    """Measure every dropped row against its keeper again. Without the keepers' side, only look for its id."""
    count = result.summary.get("matches", result.summary["dropped"])
    if not count:
        return
    if not kept:
        if missing := result.dropped.join(dropped.rows.select(dropped.id), "id", "left_anti").count():
            raise dropped.changed(f"{missing:,} ids are gone")
        return
    pairs = result.dropped.select("id", "duplicate_of", F.col("score").alias("claimed"))
    with workspace.stage("check", workspace.partitions(count * ASSUMED_PAIR_BYTES)):
        for side, name, value in ((dropped, "id", "value"), (kept, "duplicate_of", "other_value")):
            values = side.prepared.rows.join(
                small(result.dropped.select(F.col(name).alias("id")), count), "id", "left_semi"
            )
            pairs = pairs.join(values.select("id", "value").toDF(name, value).hint("merge"), name, "inner")
        scored = with_scores(pairs.select("claimed", "value", "other_value"), dropped.method)
        both, found = workspace.checkpoint("scores", scored.where("size > 0 and other_size > 0"))
    if found != count:
        raise dropped.changed(f"of {count:,} matches, {found:,} were found with both their values")
    measured = F.col("score")
    if getattr(result.options, "containment", False):
        page, item = F.col("size"), F.col("other_size")
        # The share follows from the Jaccard and the sizes. Short items and records have rules of their own.
        measured = measured * (page + item) / (1 + measured) / item
        both = both.where((item > 1) & F.lit(kept.prepared.shape is not Shape.FIELDS))
    if differing := both.where(F.abs(measured - F.col("claimed")) > SCORE_SLACK).count():
        where = "" if kept is dropped else f" against {kept.location}"
        raise dropped.changed(f"{differing:,} of {count:,} matches now have another {result.measure}{where}")
