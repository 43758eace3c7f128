"""A sample of rows that is small enough for every task to hold, and totals estimated from it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, sign_values, unsigned
from neardup.rows.prepare import Prepared
from neardup.settings.dedup import PlanOptions
from neardup.settings.methods import Shape

# Every task holds the sample's features, which are about as large as its text, or 8 times that for characters.
SAMPLE_BYTES = 16 << 20
STANDARD_ERRORS = 1.96


class Sample(NamedTuple):
    """The sampled rows that have features."""

    rows: SignedBatch
    table: pa.Table  # id, value and length
    all_chances: np.ndarray  # of being sampled; these first, then those of the empty rows
    population: int

    def total(self, values: np.ndarray) -> tuple[float, float]:
        """Estimate a sum over all rows from the sample's values, with its margin (Hajek's ratio estimator)."""
        chances, rows = self.all_chances, self.population
        values = np.pad(values, (0, len(chances) - len(values)))
        mean = np.average(values, weights=1 / chances)
        error = np.sqrt(((1 - chances) * ((values - mean) / chances) ** 2).sum()) / (1 / chances).sum()
        # Where the sample shows nothing, three rows' worth may still have been missed.
        return mean * rows, STANDARD_ERRORS * error * rows if mean else 3 * max(rows / len(chances) - 1, 0)


def draw(prepared: Prepared, count: int, size: int, method: Method, options: PlanOptions) -> Sample | None:
    """Draw a sample of bounded bytes: a long row is less likely to be drawn, and then stands for more rows."""
    is_vector = prepared.shape is Shape.VECTOR
    length = F.greatest(8 * F.size("value") if is_vector else F.length("value"), F.lit(1))
    budget = SAMPLE_BYTES / (1 if options.unit == "word" else 4)
    chance = F.least(F.lit(1.0), F.least(F.lit(size), budget / length) / max(count, 1))
    drawn = prepared.rows.select("id", "value", "within", length.alias("length"), chance.alias("chance"))
    if not (rows := drawn.where(F.rand(options.seed) < F.col("chance")).collect()):
        return None
    values = pa.array([row["value"] for row in rows], pa.list_(pa.float64()) if is_vector else pa.large_binary())
    within, lengths, chances = (np.array([row[name] for row in rows]) for name in ("within", "length", "chance"))
    signed = SignedBatch.joined(list(sign_values(values, within, method, unsigned)))
    filled = signed.features.sizes > 0
    table = pa.table({"id": [row["id"] for row in rows], "value": values, "length": lengths}).filter(filled)
    sample = Sample(signed.take(np.flatnonzero(filled)), table, np.append(chances[filled], chances[~filled]), count)
    return sample if filled.any() else None
