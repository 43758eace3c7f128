"""Aggregates over the rows of a write, worked out in the same job."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

Aggregates = Mapping[str, Column | str]  # by name: a column, or SQL


class Observed:
    """Write `frame`, then call `metrics`. No aggregate may be an array, which Spark Connect 4.0 does not return."""

    def __init__(self, rows: DataFrame, aggregates: Aggregates) -> None:
        self._rows, self._observation = rows, Observation()
        self._named = [
            F.expr(f"{each} as {name}") if isinstance(each, str) else each.alias(name)
            for name, each in aggregates.items()
        ]
        self.frame = rows.observe(self._observation, *self._named)

    def metrics(self) -> dict[str, Any]:
        # A busy server of Spark Connect 4.0 or 4.1 sends no observation at all.
        return dict(self._observation.get) or self._rows.agg(*self._named).collect()[0].asDict()
