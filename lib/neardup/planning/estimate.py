"""What a run would drop and cost, from the neighbours that a sample of rows has in the whole input.

Pairs within a sample thin quadratically, and a large cluster thins unlike a pair. So only one side is sampled: every
row is checked against the sample, which shuffles no rows. A row with d neighbours comes before them all, and is surely
kept, in 1 of d + 1 keep orders (the Caro-Wei bound). That is exact for a cluster whose rows all match one another.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import map_batches
from neardup.engine.capabilities import task_slots
from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.kernels.search.neighbours import MOST_COMPARED
from neardup.methods.base import Method
from neardup.pipeline.fitting import method_for, weights_for, width_of
from neardup.pipeline.summary import describe_run
from neardup.planning.cost import NO_COST, Cost, Workload, containment_cost, cost_of
from neardup.planning.neighbours import SampleBuckets, count_neighbours
from neardup.planning.sample import Sample, draw
from neardup.report.threshold import Threshold
from neardup.rows.counts import SHORT_ROW_SHINGLES, RowCounts
from neardup.rows.prepare import Prepared, prepare, prepare_reference
from neardup.settings.comparison import Comparison
from neardup.settings.dedup import PlanOptions
from neardup.settings.methods import Shape
from neardup.stages.buckets import LARGEST_TESTED_BUCKET

SAMPLE_KEYS = 4_000_000
# At the loosest threshold tried. Closer pairs are found almost surely.
SEARCH_RECALL = 0.9
HOTTEST_SHOWN = 5
# How many times a row is fetched for each of its buckets: those that sketches thin, and those that are too large.
FETCHED_A_BUCKET, FETCHED_AN_UNTESTED_BUCKET = 0.25, 1.0
# Buckets whose rows mostly match share their least member, and are fetched as one.
FETCHED_IF_LINKED = 0.15


class DropEstimate(NamedTuple):
    threshold: float | None  # None for copies alone
    rows: float
    margin: float  # of a 95% interval, for the sampling alone


class HotBucket(NamedTuple):
    rows: int
    copies: int  # of the row that is shown
    id: object
    value: bytes | None


@dataclass(frozen=True)
class Estimate:
    method_of: Callable[[Comparison], Method]  # for values like the input's
    rows: int
    is_match: bool
    cores: int
    sampled: int = 0  # none if the sample of some side has nothing to compare
    dropped: Sequence[DropEstimate] = ()
    hottest: Sequence[HotBucket] = ()
    cost: Cost = NO_COST
    notes: Sequence[str] = ()


class SideEstimate(NamedTuple):
    """What the sample of one side shows of the rows that it would be compared with."""

    dropped: list[DropEstimate]
    hottest: list[HotBucket]
    work: Workload


def estimate(workspace: Workspace, rows: DataFrame, against: DataFrame | None, options: PlanOptions) -> Estimate:
    """Sample each side, count the sample's neighbours, and scale up. This writes nothing to the workspace."""
    prepared, cores = prepare(rows, options, options), task_slots(workspace.spark)
    sides = [prepared] if against is None else [prepared, prepare_reference(against, prepared, options)]
    weights = weights_for(workspace, options, *sides)
    with workspace.stage("sample"):
        method_of = partial(method_for, shape=prepared.shape, width=width_of(*sides), weights=weights)
        method = method_of(options)
        loosest, thresholds = _loosest_search(options, method, method_of)
        size = min(options.sample, SAMPLE_KEYS // (method.bands + loosest.bands))
        counts = [side.rows.count() for side in sides]
        drawn = [draw(side, count, size, method, options) for side, count in zip(sides, counts)]
    found = Estimate(method_of, counts[0], against is not None, cores)
    if len(samples := [sample for sample in drawn if sample]) < len(sides):
        return found
    found = replace(found, sampled=len(samples[0].all_chances))
    if options.containment:
        return replace(found, cost=containment_cost(*(_row_counts(sample) for sample in samples)))

    with workspace.stage("search", Size()):
        estimates = [
            _estimate_side(sample, other, len(sides) == 1, method, loosest, thresholds, options)
            for sample, other in zip(samples, reversed(sides))
        ]
    work = Workload(*map(sum, zip(*(each.work for each in estimates))))
    return replace(
        found,
        dropped=estimates[0].dropped,
        hottest=estimates[0].hottest,
        cost=cost_of(work, counts, method, workspace),
        notes=describe_run(options, prepared.shape, method, _row_counts(samples[0]))["notes"],
    )


def _row_counts(sample: Sample) -> RowCounts:
    sizes, rows = sample.rows.features.sizes, sample.population
    filled, short, features = (round(sample.total(each)[0]) for each in (sizes > 0, sizes <= SHORT_ROW_SHINGLES, sizes))
    return RowCounts(rows, 0, rows - filled, short, features)


def _estimate_side(
    sample: Sample,
    searched: Prepared,
    is_self_search: bool,
    method: Method,
    loosest: Method,
    thresholds: list[float],
    options: PlanOptions,
) -> SideEstimate:
    threshold = Threshold.of(options).value
    wide = SampleBuckets(sample.rows, loosest, thresholds)
    own = wide if loosest is method else SampleBuckets(sample.rows, method, [threshold])
    found = _search(searched, [wide] if own is wide else [wide, own], is_self_search)
    (_, reached), (sizes, linked) = found[0], found[-1]
    copies = sizes[own.buckets[:, -1]]
    neighbours = dict(zip(wide.thresholds.tolist(), reached.T)) | {threshold: linked[:, 0], None: copies}
    neighbours = {value: np.maximum(counts, copies) for value, counts in neighbours.items()}
    dropped = [
        DropEstimate(value, *sample.total(1 - 1 / counts if is_self_search else counts > 1))
        for value, counts in neighbours.items()
    ]
    others, linked = sizes[own.buckets[:, :-1]] - copies[:, None], neighbours[threshold] - copies
    # Rows of the result. Those of a match are counted from both its sides.
    in_result = neighbours[threshold] > 1 if is_self_search else np.minimum(neighbours[threshold] - 1, options.top) / 2
    work = _workload(sample, method, others, copies, linked, in_result)
    return SideEstimate(dropped, _hottest(sample, own.buckets[:, :-1], sizes, copies, searched.shape), work)


def _workload(
    sample: Sample, method: Method, others: np.ndarray, copies: np.ndarray, linked: np.ndarray, in_result: np.ndarray
) -> Workload:
    """Scale up from each sampled row's `others` in each bucket, its `copies` with itself, and its `linked` rows."""
    features = sample.rows.features.sizes
    is_mostly_linked = linked[:, None] >= np.minimum(others, MOST_COMPARED) / 2
    cases = [others == 0, is_mostly_linked & (others > 0), others > LARGEST_TESTED_BUCKET]
    fetched = np.select(cases, [0, FETCHED_IF_LINKED, FETCHED_AN_UNTESTED_BUCKET], FETCHED_A_BUCKET)
    # Codes rule out nearly all non-matches.
    candidates = (linked > 0 if method.coder else fetched.sum(axis=1)) / copies
    per_row = {
        "value_bytes": sample.table["length"].to_numpy(),
        "features": features,
        "members": (others > 0).sum(axis=1) / copies,
        "bucket_pairs": others.sum(axis=1) / copies / 2,
        "candidates": candidates,
        "candidate_features": candidates * features,
        "result_rows": in_result,
    }
    return Workload(sample.population, **{name: sample.total(counts)[0] for name, counts in per_row.items()})


def _loosest_search(
    options: PlanOptions, method: Method, method_of: Callable[[Comparison], Method]
) -> tuple[Method, list[float]]:
    """Choose the thresholds to try, and a method whose bands reach the loosest of them."""
    threshold = Threshold.of(options)
    thresholds = [threshold.value, *(value for value in threshold.stricter(4) if value != threshold.perfect)]
    unbanded = options.model_copy(update={"bands": None, "rows_per_band": None})
    if method.coder:  # a run needs no band keys, so a look at a second set of them would take longer than it
        return method, thresholds
    if looser := threshold.looser():
        with suppress(InputError):  # a method may refuse so loose a threshold
            changes = {"max_distance" if threshold.is_distance else "threshold": looser[0], "recall": SEARCH_RECALL}
            return method_of(unbanded.model_copy(update=changes)), looser + thresholds
    return method_of(unbanded), thresholds


def _search(
    prepared: Prepared, searches: list[SampleBuckets], is_self_search: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Count each search's bucket sizes and neighbours over all rows. Every count includes the sampled row itself."""
    counted = map_batches(
        prepared.rows.select("within", "value"),
        lambda batches: count_neighbours(batches, searches),
        "search long, position long, count long",
        wide="value",
    )
    total = (F.sum("count") + (0 if is_self_search else 1)).alias("count")
    summed = counted.groupBy("search", "position").agg(total).where("count > 1")
    search, position, count = np.array(summed.agg(*map(F.collect_list, summed.columns)).collect()[0], int)
    totals = [part.zero_counts() + 1 for part in searches]
    for number, counts in enumerate(totals):
        counts[position[search == number]] = count[search == number]
    return [part.split(counts) for part, counts in zip(searches, totals)]


def _hottest(
    sample: Sample, buckets: np.ndarray, sizes: np.ndarray, copies: np.ndarray, shape: Shape
) -> list[HotBucket]:
    """List the largest buckets. One template fills a bucket in every band, so only a row's largest is listed."""
    hottest: list[HotBucket] = []
    others = sizes[buckets] - copies[:, None]
    while len(hottest) < HOTTEST_SHOWN and others.max() > 0:
        row, band = np.unravel_index(others.argmax(), others.shape)
        is_member = buckets[:, band] == buckets[row, band]
        others[np.isin(buckets, buckets[is_member]).any(axis=1)] = 0
        row = np.argmax(np.where(is_member, copies, 0))
        shown = sample.table.slice(row, 1).to_pylist()[0]
        value = None if shape.has_width else shown["value"]
        hottest.append(HotBucket(int(sizes[buckets[row, band]]), int(copies[row]), shown["id"], value))
    return sorted(hottest, key=lambda bucket: -bucket.rows)
