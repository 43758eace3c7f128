"""How crowded shapes grow, and what `plan` says of them: python -m benchmarks.crowded FOLDER [CASE ...]

Runs share one session, and each case is warmed up first, so the seconds are those past start-up. Every answer is
checked on a sample of rows, each of which is measured against all others.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession

import neardup
from benchmarks.build_crowded import build
from benchmarks.measure import MB, Table
from neardup.engine.session.launch import launched
from neardup.kernels.core.ragged import concatenated
from neardup.kernels.search.measures import CONTAINMENT, FIRST_DISTANCE, measure_pairs
from neardup.methods.signing import value_slices
from neardup.pipeline.fitting import method_for, width_of
from neardup.rows.prepare import prepare
from neardup.settings.match import MatchOptions
from neardup.settings.running import Connecting

SAMPLED = 40


class Case(NamedTuple):
    rows: int
    shape: str
    reference: str | None
    options: dict[str, Any]
    is_stored: bool = False


CASES = {
    "alerts": Case(200_000, "alerts", "alerts", {}),
    "alerts-top-10": Case(200_000, "alerts", "alerts", {"top": 10}),
    "alerts-store": Case(200_000, "alerts", "alerts", {}, is_stored=True),
    "alerts-store-top-10": Case(200_000, "alerts", "alerts", {"top": 10}, is_stored=True),
    "pages": Case(200_000, "pages", "items", {"containment": True}),
    "listings": Case(300_000, "listings", None, {}),
    "tags": Case(300_000, "tags", None, {"column": "tags"}),
    "people": Case(1_000_000, "people", None, {"column": ["name", "address"]}),
    "hashes": Case(1_000_000, "hashes", None, {"column": "hash", "method": "hamming", "max_distance": 10}),
    "embeddings": Case(200_000, "embeddings", None, {"column": "vector", "method": "cosine", "threshold": 0.9}),
}


class BruteForce:
    """Ids are row numbers, after those that the seed adds."""

    def __init__(self, sides: list[DataFrame], options: dict[str, Any], result: Any) -> None:
        settings = MatchOptions.of(**options).settled()
        prepared = [prepare(side, settings, settings) for side in sides]
        method = method_for(settings, prepared[0].shape, width_of(*prepared), result.weights)
        tables = [side.rows.toArrow().sort_by("id") for side in prepared]
        values = (some for table in tables for _, some in value_slices(table["value"].combine_chunks()))
        self.features = concatenated([method.features(some).words for some in values])
        self.kind, self.limit = CONTAINMENT if settings.containment else method.measure.kind, method.measure.threshold
        self.ids, self.rows = tables[-1]["id"].to_numpy(), len(tables[0])

    def links_of(self, row: int) -> np.ndarray:
        """The ids on the last side that reach the limit, best first."""
        others = np.arange(self.features.rows - len(self.ids), self.features.rows)
        scores = measure_pairs(self.kind, self.features, np.full_like(others, row), others)
        sign = 1 if self.kind >= FIRST_DISTANCE else -1
        reaching = np.flatnonzero(sign * scores <= sign * self.limit)
        return self.ids[reaching[np.argsort(sign * scores[reaching], kind="stable")]]

    def sample(self, among: np.ndarray | int) -> np.ndarray:
        return np.random.default_rng(0).choice(among, SAMPLED)

    def wrong_matches(self, matches: pd.DataFrame, top: int) -> int:
        found = matches.set_index("id").sort_index()["reference_id"]
        return sum(set(found.loc[row:row]) != set(self.links_of(row)[:top]) for row in self.sample(self.rows))

    def wrong_verdicts(self, clusters: pd.DataFrame) -> int:
        """A row is dropped for the first kept row before it that it reaches, and shares a cluster with all."""
        cluster, keeper = np.arange(self.rows), np.full(self.rows, -1)
        cluster[clusters["id"]], keeper[clusters["id"]] = clusters["cluster_id"], clusters["duplicate_of"].fillna(-1)
        wrong = 0
        for row in np.append(self.sample(self.rows), self.sample(clusters["id"].to_numpy())):
            links = self.links_of(row)
            first = min(links[(links < row) & (keeper[links] < 0)], default=-1)
            wrong += first != keeper[row] or (cluster[links] != cluster[row]).any()
        return wrong


def rows_of(spark: SparkSession, folder: Path, shape: str, rows: int, seed: int) -> DataFrame:
    if not (path := folder / f"{shape}-{rows}-{seed}.parquet").exists():
        build(shape, rows, path, seed)
    return spark.read.parquet(str(path))


def run(spark: SparkSession, folder: Path, case: Case, count: int) -> tuple[object, ...]:
    sides = [rows_of(spark, folder, shape, count, seed) for seed, shape in enumerate(case[1:3]) if shape]
    given: list[Any] = list(sides)
    if case.is_stored:
        given[1] = str(folder / f"store-{count}")
        if not Path(given[1]).exists():
            neardup.update(sides[1], given[1], batch_id="all").close()
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        result = (neardup.match if case.reference else neardup.dedup)(*given, **case.options, scratch=scratch)
        seconds, size = time.perf_counter() - started, sum(file.stat().st_size for file in Path(scratch).rglob("*"))
        exact = BruteForce(sides, case.options, result)
        if case.reference:
            wrong = exact.wrong_matches(result.matches.toPandas(), case.options.get("top", 1))
        else:
            wrong = exact.wrong_verdicts(result.clusters.toPandas())
    measured = round(seconds, 1), round(size / MB, 1), result.summary["dropped"], wrong
    if case.is_stored:
        return *measured, None, None, None
    started = time.perf_counter()
    found = neardup.plan(*sides, **case.options).estimate
    planned = found.cost.seconds_on(found.cores), found.cost.scratch_bytes / MB, time.perf_counter() - started
    return *measured, *(round(figure, 1) for figure in planned)


def main() -> None:
    folder, names = Path(sys.argv[1]).resolve(), sys.argv[2:] or CASES
    folder.mkdir(parents=True, exist_ok=True)
    for store in folder.glob("store-*"):
        shutil.rmtree(store)
    with launched(Connecting(), {}, meanwhile=lambda: None) as spark:
        spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
        table = Table(
            "case", "rows", "seconds", "scratch MB", "dropped", "wrong", "planned s", "planned MB", "planning"
        )
        for name in names:
            run(spark, folder, CASES[name], CASES[name].rows // 10)
            for count in (CASES[name].rows // 10, CASES[name].rows):
                table.add(name, count, *run(spark, folder, CASES[name], count))
        spark.stop()


if __name__ == "__main__":
    main()
