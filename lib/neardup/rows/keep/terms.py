"""The --keep clause."""

import re
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from neardup.names import OURS
from neardup.sql.parsing import split_terms

_TERM = re.compile(r"(.*?)((?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?)", re.IGNORECASE | re.DOTALL)
_READING = re.compile(
    r"(try_)?to_(number_(?:point|comma)|date_(?:iso|(?:month|day|year)_first))\s*\((.*)\)", re.IGNORECASE | re.DOTALL
)


class Ordering(NamedTuple):
    """A sort on a column that travels with the signatures."""

    column: str
    direction: str = "asc"  # the name of a Column method

    def sort_key(self) -> Column:
        return getattr(F.col(self.column), self.direction)()


class Term(NamedTuple):
    """One expression of --keep, with its direction."""

    ordering: Ordering
    sql: str
    suffix: str  # the direction, as it was written
    # From a function around the expression, such as try_to_date_day_first(...).
    reading: str | None = None
    is_lenient: bool = False

    @property
    def value_column(self) -> str:
        """Where the chosen rows hold the expression's value."""
        return f"{OURS}{self.ordering.column}"


def keep_terms(keep: str | None, readings: object = None) -> list[Term]:
    """Split an ORDER BY clause. Missing values come last, unless the `readings` are "sql"."""
    terms = []
    for number, written in enumerate(split_terms(keep) if keep else []):
        sql, suffix, direction, nulls = _TERM.fullmatch(written.strip()).groups()  # type: ignore[union-attr]
        nulls = nulls or (None if readings == "sql" else "last")
        ordering = Ordering(f"order_{number}", ((direction or "asc") + (f"_nulls_{nulls}" if nulls else "")).lower())
        if call := _READING.fullmatch(sql):
            terms.append(Term(ordering, call[3], suffix, call[2].lower(), bool(call[1])))
        else:
            terms.append(Term(ordering, sql, suffix))
    return terms
