"""What a dedup would drop and cost, from the neighbours that a sample of rows has in the whole input.

Pairs within a sample thin quadratically, and a large cluster thins unlike a pair. So only one side is sampled: every
row is checked against the sample, which shuffles no rows. A row with d neighbours comes before them all, and is surely
kept, in 1 of d + 1 keep orders (the Caro-Wei bound). That is exact for a cluster whose rows all match one another.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.tuning import task_slots
from neardup.io.workspace import Workspace
from neardup.kernels.neighbours import MOST_COMPARED
from neardup.methods import Shape
from neardup.methods.base import Method
from neardup.pipeline.fitting import method_for, weights_for, width_of
from neardup.pipeline.summary import describe_run
from neardup.planning.cost import Cost, Work, cost_of
from neardup.planning.neighbours import Search, count_neighbours
from neardup.report.limits import Limit
from neardup.settings.dedup import PlanOptions
from neardup.settings.likeness import Likeness
from neardup.stages.batches import map_batches
from neardup.stages.buckets import LARGEST_TESTED_BUCKET
from neardup.stages.columns import Prepared, prepare
from neardup.stages.features import Signed, sign_values, unsigned
from neardup.stages.sign import SHORT_ROW_SHINGLES, RowCounts

# Every task holds the sample's features, which are about as large as its text, or 8 times that for characters.
SAMPLE_BYTES = 16 << 20
SAMPLE_KEYS = 4_000_000
# At the loosest limit tried. Closer pairs are found almost surely.
SEARCH_RECALL = 0.9
HOTTEST_SHOWN = 5
STANDARD_ERRORS = 1.96
# How many times a row is fetched for each of its buckets: those that sketches thin, and those that are too large.
FETCHED_A_BUCKET, FETCHED_AN_UNTESTED_BUCKET = 0.25, 1.0
# Buckets whose rows mostly match share their hub, and are fetched as one.
FETCHED_IF_ALIKE = 0.15


class Dropped(NamedTuple):
    limit: float | None  # None for copies alone
    rows: float
    margin: float  # of a 95% interval, for the sampling alone


class Bucket(NamedTuple):
    rows: int
    copies: int  # of the row that is shown
    id: object
    value: bytes | None


@dataclass(frozen=True)
class Estimate:
    method_of: Callable[[Likeness], Method]  # for values like the input's
    rows: int
    sampled: int
    dropped: list[Dropped]
    hottest: list[Bucket]
    cost: Cost
    cores: int
    notes: list[str]


class Sample(NamedTuple):
    """Its rows that have features."""

    rows: Signed
    lines: pa.Table  # id, value and length
    all_chances: np.ndarray  # of being sampled; these first, then those of the empty rows

    def total(self, figures: np.ndarray, rows: int) -> tuple[float, float]:
        """A figure's sum over all rows, and its margin (Hajek's ratio estimator)."""
        chances = self.all_chances
        figures = np.pad(figures, (0, len(chances) - len(figures)))
        mean = np.average(figures, weights=1 / chances)
        error = np.sqrt(((1 - chances) * ((figures - mean) / chances) ** 2).sum()) / (1 / chances).sum()
        # Where the sample shows nothing, three rows' worth may still have been missed.
        return mean * rows, STANDARD_ERRORS * error * rows if mean else 3 * max(rows / len(chances) - 1, 0)


def estimate(workspace: Workspace, rows: DataFrame, options: PlanOptions) -> Estimate:
    """Writes nothing to the workspace."""
    prepared, limit = prepare(rows, options, options), Limit.of(options)
    weights, cores = weights_for(workspace, options, prepared), task_slots(workspace.spark)
    with workspace.stage("sample"):
        width, count = width_of(prepared), prepared.rows.count()
        method_of = partial(method_for, shape=prepared.shape, width=width, weights=weights)
        method, (widest, limits) = method_of(options), _widest(options, method_of)
        size = min(options.sample, SAMPLE_KEYS // (method.bands + widest.bands))
        sample = _draw(prepared, count, size, method, options)
    if sample is None:
        return Estimate(method_of, count, 0, [], [], Cost(0, 0, 0), cores, [])

    own = Search(sample.rows, method, [limit.value])
    wide = Search(sample.rows, widest, limits)
    with workspace.stage("search", 1):
        (_, reached), (sizes, linked) = _search(prepared, [wide, own])

    copies = np.maximum(sizes[own.buckets[:, -1]], 1)
    alike = dict(zip(wide.limits.tolist(), reached.T)) | {limit.value: linked[:, 0], None: copies}
    alike = {value: np.maximum(counts, copies) for value, counts in alike.items()}
    dropped = [Dropped(value, *sample.total(1 - 1 / counts, count)) for value, counts in alike.items()]

    others, features = sizes[own.buckets[:, :-1]] - copies[:, None], sample.rows.features.sizes
    work = _work(sample, count, method, others, copies, alike[limit.value])
    filled, short = (round(sample.total(chosen, count)[0]) for chosen in (features > 0, features <= SHORT_ROW_SHINGLES))
    figures = RowCounts(count, 0, count - filled, short, round(sample.total(features, count)[0]))
    return Estimate(
        method_of,
        count,
        len(sample.all_chances),
        dropped,
        _hottest(sample, own.buckets[:, :-1], sizes, copies, prepared.shape),
        cost_of(work, method, workspace),
        cores,
        describe_run(options, prepared.shape, method, figures)["notes"],
    )


def _work(
    sample: Sample, count: int, method: Method, others: np.ndarray, copies: np.ndarray, alike: np.ndarray
) -> Work:
    """For each sampled row: the `others` in each of its buckets, its `copies`, and the rows `alike`, with itself."""
    linked, features = alike - copies, sample.rows.features.sizes
    fetched = np.where(
        others > LARGEST_TESTED_BUCKET, FETCHED_AN_UNTESTED_BUCKET, np.where(others, FETCHED_A_BUCKET, 0)
    )
    fetched = np.where(
        (linked[:, None] >= np.minimum(others, MOST_COMPARED) / 2) & (others > 0), FETCHED_IF_ALIKE, fetched
    )
    # Codes tell nearly all strangers apart.
    candidates = (linked > 0 if method.coder else fetched.sum(axis=1)) / copies
    each = {
        "value_bytes": sample.lines["length"].to_numpy(),
        "features": features,
        "members": (others > 0).sum(axis=1) / copies,
        "bucket_pairs": others.sum(axis=1) / copies / 2,
        "candidates": candidates,
        "candidate_features": candidates * features,
        "clustered_rows": alike > 1,
    }
    return Work(count, **{name: sample.total(figures, count)[0] for name, figures in each.items()})


def _draw(prepared: Prepared, count: int, size: int, method: Method, options: PlanOptions) -> Sample | None:
    """A long row is less likely to be drawn, and then stands for more rows. That bounds the sample's bytes."""
    is_vector = prepared.shape is Shape.VECTOR
    length = F.greatest(8 * F.size("value") if is_vector else F.length("value"), F.lit(1))
    budget = SAMPLE_BYTES / (1 if options.unit == "word" else 4)
    chance = F.least(F.lit(1.0), F.least(F.lit(size), budget / length) / max(count, 1))
    drawn = prepared.rows.select("id", "value", "within", length.alias("length"), chance.alias("chance"))
    if not (rows := drawn.where(F.rand(options.seed) < F.col("chance")).collect()):
        return None
    values = pa.array([row["value"] for row in rows], pa.list_(pa.float64()) if is_vector else pa.large_binary())
    within, lengths, chances = (np.array([row[name] for row in rows]) for name in ("within", "length", "chance"))
    signed = Signed.joined(list(sign_values(values, within, method, unsigned)))
    filled = signed.features.sizes > 0
    lines = pa.table({"id": [row["id"] for row in rows], "value": values, "length": lengths}).filter(filled)
    sample = Sample(signed.take(np.flatnonzero(filled)), lines, np.append(chances[filled], chances[~filled]))
    return sample if filled.any() else None


def _widest(options: PlanOptions, method_of: Callable[[Likeness], Method]) -> tuple[Method, list[float]]:
    """The limits to try, and a method whose bands reach the loosest of them."""
    limit = Limit.of(options)
    limits = [limit.value, *(value for value in limit.stricter(4) if value != limit.perfect)]
    free = options.model_copy(update={"bands": None, "rows_per_band": None})
    if looser := limit.looser():
        with suppress(InputError):  # a method may refuse so loose a limit
            loosest = limit.given_to(free, looser[0]).model_copy(update={"recall": SEARCH_RECALL})
            return method_of(loosest), looser + limits
    return method_of(free), limits


def _search(prepared: Prepared, searches: list[Search]) -> list[tuple[np.ndarray, np.ndarray]]:
    counted = map_batches(
        prepared.rows.select("within", "value"),
        lambda batches: count_neighbours(batches, searches),
        "search long, position long, count long",
        wide="value",
    )
    # A count of one is the sampled row itself.
    summed = counted.groupBy("search", "position").agg(F.sum("count").alias("count")).where("count > 1")
    search, position, count = (
        np.array(column, int) for column in summed.agg(*map(F.collect_list, summed.columns)).collect()[0]
    )
    totals = [part.no_counts() + 1 for part in searches]
    for number, counts in enumerate(totals):
        counts[position[search == number]] = count[search == number]
    return [part.split(counts) for part, counts in zip(searches, totals)]


def _hottest(sample: Sample, buckets: np.ndarray, sizes: np.ndarray, copies: np.ndarray, shape: Shape) -> list[Bucket]:
    """One template fills a bucket in every band, so only the largest bucket that a row is in can be listed."""
    hottest: list[Bucket] = []
    others = sizes[buckets] - copies[:, None]
    while len(hottest) < HOTTEST_SHOWN and others.max() > 0:
        row, band = np.unravel_index(others.argmax(), others.shape)
        is_member = buckets[:, band] == buckets[row, band]
        others[np.isin(buckets, buckets[is_member]).any(axis=1)] = 0
        row = np.argmax(np.where(is_member, copies, 0))
        value = sample.lines["value"][row].as_py() if not shape.has_width else None
        hottest.append(Bucket(int(sizes[buckets[row, band]]), int(copies[row]), sample.lines["id"][row].as_py(), value))
    return sorted(hottest, key=lambda bucket: -bucket.rows)
