"""How the kept rows differ from the input. A result's `kept` and every format of kept/ are made from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.engine.sizing import Counted, short_side
from neardup.errors import InputError
from neardup.names import GENERATED_ID, NAN_SPELLINGS, NUMBER_TYPE, OURS, FieldPath, quoted
from neardup.rows.expressions import chosen_rows
from neardup.rows.prepare import Prepared, id_of
from neardup.settings.rows import Merging, Rows

DROPPED, DIGEST = f"{OURS}dropped", f"{OURS}digest"
_ID, _DETAILS, _COPIES, _DONATED = (f"{OURS}{name}" for name in ("key", "details", "copies", "donated"))


class Rewrite(NamedTuple):
    column: str  # as --column names it
    details: DataFrame  # `id` and some narrow columns, for the rows that change
    rows: int
    new_value: Callable[[Column, Column], Column]  # from the old value, and the row's details as a struct


class Marked(NamedTuple):
    rows: DataFrame  # the chosen rows, with DROPPED and DIGEST
    old: dict[str, Column]  # the input's columns, as they were before a --select hid any
    new: dict[FieldPath, Column]  # null where the old value stands

    def as_kept(self) -> list[Column]:
        columns = dict(self.old)
        for (name, *fields), value in self.new.items():
            if fields:
                value = F.when(value.isNotNull(), columns[name].withField(".".join(map(quoted, fields)), value))
            columns[name] = F.coalesce(value, columns[name]) if name in columns else value
        return [column.alias(name) for name, column in columns.items()]


@dataclass(frozen=True)
class KeptRows:
    """An input, with the verdicts and changes that turn it into the kept rows."""

    rows: DataFrame
    """The input, as it was given."""
    options: Rows
    prepared: Prepared
    input_rows: int
    dropped: Counted
    """`id`, and `duplicate_of` where the options are `Merging`. Ids that the input lacks do not count."""
    input_digest: int | None = None
    """`prepared.input_digest`, as the run found it."""
    rewrite: Rewrite | None = None

    def marked(self, columns: Sequence[str], donated: Mapping[str, Column] = {}) -> Marked:
        """Read the input again, and mark each row as dropped or not, with any new values that it gets.

        Only ids and new values are sent anywhere, until there are too many to broadcast.
        A blank in one of the `donated` columns takes that expression of its donor's row, in place of the value.
        """
        old = {name: F.col(f"{OURS}old_{number}") for number, name in enumerate(columns)}
        copies = (_unmarked(self.rows.schema[name]).alias(f"{OURS}old_{number}") for number, name in enumerate(columns))
        chosen = chosen_rows(self.rows.select("*", *copies), self.options)
        key, digest = id_of(chosen, self.options.id_column), F.xxhash64(*self.prepared.deciding.values())
        chosen = chosen.withColumns({_ID: key, DIGEST: digest})
        gone = self.dropped.frame.select(F.col("id").alias(_ID), F.lit(True).alias(DROPPED))
        rows = chosen.join(short_side(gone, self.dropped.rows), _ID, "left").withColumn(
            DROPPED, F.col(DROPPED).isNotNull()
        )
        new: dict[FieldPath, Column] = {}
        if self.rewrite:
            name, details, count, new_value = self.rewrite
            details = details.select(F.col("id").alias(_ID), F.struct(*details.drop("id").columns).alias(_DETAILS))
            rows = rows.join(short_side(details, count), _ID, "left")
            path = path_of(self.rows.schema, name)
            value = reduce(lambda parent, field: parent[field], path[1:], old[path[0]])
            new[path] = F.when(F.col(_DETAILS).isNotNull(), new_value(value, F.col(_DETAILS)))
        if isinstance(self.options, Merging) and self.options.fill_blanks:
            blanks = self._blanks(old)
            rows = rows.join(self._donations(chosen, {**old, **donated}, blanks), _ID, "left") if blanks else rows
            new |= {(name,): F.when(blank, F.col(_DONATED)[f"v{n}"]) for n, (name, blank) in enumerate(blanks.items())}
        if isinstance(self.options, Merging) and self.options.copies_column:
            counts = self._duplicates(chosen).groupBy(F.col(f"{OURS}keeper").alias(_ID)).count()
            rows = rows.join(short_side(counts.toDF(_ID, _COPIES), self.dropped.rows), _ID, "left")
            new[(self.options.copies_column,)] = F.coalesce(F.col(_COPIES), F.lit(0)) + 1
        return Marked(rows, old, new)

    def left_out(self) -> DataFrame | None:
        """Select the rows that --where excludes."""
        if not self.options.where:
            return None
        # The line break ends any comment.
        return chosen_rows(
            self.rows, self.options.model_copy(update={"where": f"not ({self.options.where}\n) <=> true"})
        )

    def require_decided(self, rows: int, digest: int | None) -> None:
        """Compare a later read of the input with the one that the verdicts rest on."""
        if rows != self.input_rows or self.input_digest not in (None, digest):
            raise InputError(
                "the input has changed since its rows were compared, so the kept rows cannot be told. "
                "Run on input that nothing is writing to, and that gives the same rows each time it is read."
            )

    def _duplicates(self, chosen: DataFrame) -> DataFrame:
        """Select the chosen rows that were dropped, each with its keeper."""
        keepers = self.dropped.frame.select(F.col("id").alias(_ID), F.col("duplicate_of").alias(f"{OURS}keeper"))
        return chosen.join(short_side(keepers, self.dropped.rows), _ID, "inner")

    def _blanks(self, old: dict[str, Column]) -> dict[str, Column]:
        """Build the test of whether a row is blank, for each column that may be filled."""
        id_path = () if GENERATED_ID in self.rows.columns else path_of(self.rows.schema, self.options.id_column)
        fields = (field for field in self.rows.schema if field.name in old and field.name not in id_path[:1])
        return {field.name: _is_blank(old[field.name], field.dataType) for field in fields}

    def _donations(self, chosen: DataFrame, old: dict[str, Column], blanks: dict[str, Column]) -> DataFrame:
        """Find, for each keeper, the first value of each column among its duplicates."""
        order = [ordering.sort_key() for ordering in self.prepared.keep_order]
        ranks = self.prepared.rows.join(short_side(self.dropped.frame, self.dropped.rows), "id", "inner")
        place = F.row_number().over(Window.partitionBy("duplicate_of").orderBy(*order, "id"))
        ranks = ranks.select(F.col("id").alias(_ID), place.alias(f"{OURS}place"))
        donors = self._duplicates(chosen).join(short_side(ranks, self.dropped.rows), _ID, "inner")
        firsts = (
            F.min_by(old[name], F.when(~blank, F.col(f"{OURS}place"))).alias(f"v{number}")
            for number, (name, blank) in enumerate(blanks.items())
        )
        return donors.groupBy(F.col(f"{OURS}keeper").alias(_ID)).agg(F.struct(*firsts).alias(_DONATED))


def _unmarked(field: T.StructField) -> Column:
    """Copy a column without the mark that would make SQL read it as numbers."""
    return F.coalesce(quoted(field.name)) if NUMBER_TYPE in field.metadata else F.col(quoted(field.name))


def _is_blank(column: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.StringType):
        return column.isNull() | F.trim(column).isin("", *NAN_SPELLINGS)
    if isinstance(kind, (T.FloatType, T.DoubleType)):
        return column.isNull() | F.isnan(column)
    if isinstance(kind, (T.ArrayType, T.MapType, T.BinaryType)):
        return column.isNull() | ((F.length if isinstance(kind, T.BinaryType) else F.size)(column) == 0)
    return column.isNull()


def path_of(schema: T.StructType, name: str) -> FieldPath:
    """Spell a name as the schema does. The path is empty unless the name leads through structs to a field."""
    path: list[str] = []
    kind: T.DataType = schema
    for step in [name] if name.lower() in map(str.lower, schema.names) else name.replace("`", "").split("."):
        alike = (
            [field for field in kind if field.name.lower() == step.lower()] if isinstance(kind, T.StructType) else []
        )
        if not alike:
            return ()
        path.append(alike[0].name)
        kind = alike[0].dataType
    return tuple(path)


def require_free_name(rows: DataFrame, options: Merging) -> None:
    if options.copies_column and options.copies_column.lower() in map(str.lower, rows.columns):
        raise InputError(f'--copies-column "{options.copies_column}" is a column of the input. Give another name.')
