"""The --keep clause."""

import re
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

_DIRECTION = re.compile(r"(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?", re.IGNORECASE | re.DOTALL)
_SQL_PIECE = re.compile(r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|`[^`]*`|.""", re.DOTALL)


class Ordering(NamedTuple):
    """A sort on a column that travels with the signatures."""

    column: str
    direction: str = "asc"  # the name of a Column method

    def sort_key(self) -> Column:
        return getattr(F.col(self.column), self.direction)()


def keep_orderings(keep: str | None) -> dict[Ordering, str]:
    """Split an ORDER BY clause into its directions and expressions."""
    terms, depth = [""], 0
    for piece in _SQL_PIECE.findall(keep or ""):
        depth += (piece in "([") - (piece in ")]")
        if piece == "," and not depth:
            terms.append("")
        else:
            terms[-1] += piece
    orderings = {}
    for number, term in enumerate(terms if keep else []):
        sql, direction, nulls = _DIRECTION.fullmatch(term.strip()).groups()  # type: ignore[union-attr]
        orderings[
            Ordering(f"order_{number}", ((direction or "asc") + (f"_nulls_{nulls}" if nulls else "")).lower())
        ] = sql
    return orderings
