"""How crowded shapes grow, and what `plan` says of them: python -m benchmarks.crowded FOLDER [SHAPE ...]

Runs share one session, after a warm-up, so the seconds are those past start-up.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

import neardup
from benchmarks.build_crowded import build
from benchmarks.measure import MB, Table
from neardup.session.launch import launched
from neardup.settings.running import Connecting


class Case(NamedTuple):
    rows: int
    shape: str
    reference: str | None
    options: dict[str, Any]


CASES = {
    "alerts": Case(200_000, "alerts", "alerts", {}),
    "alerts-top-10": Case(200_000, "alerts", "alerts", {"top": 10}),
    "pages": Case(200_000, "pages", "items", {"containment": True}),
    "listings": Case(300_000, "listings", None, {}),
    "tags": Case(300_000, "tags", None, {"column": "tags"}),
    "people": Case(1_000_000, "people", None, {"column": ["name", "address"]}),
}


def rows_of(spark: SparkSession, folder: Path, shape: str, rows: int, seed: int) -> DataFrame:
    if not (path := folder / f"{shape}-{rows}-{seed}.parquet").exists():
        build(shape, rows, path, seed)
    return spark.read.parquet(str(path))


def run(spark: SparkSession, folder: Path, case: Case, count: int) -> tuple[object, ...]:
    rows = rows_of(spark, folder, case.shape, count, 0)
    reference = case.reference and rows_of(spark, folder, case.reference, count, 1)
    with tempfile.TemporaryDirectory() as scratch:
        started, options = time.perf_counter(), case.options | {"scratch": scratch}
        result = neardup.match(rows, reference, **options) if reference else neardup.dedup(rows, **options)
        seconds, size = time.perf_counter() - started, sum(file.stat().st_size for file in Path(scratch).rglob("*"))
    measured = round(seconds, 1), size // MB, result.summary["dropped"]
    if reference:
        return *measured, None, None
    found = neardup.plan(rows, **case.options).estimate
    return *measured, round(found.cost.core_seconds / found.cores, 1), round(found.cost.scratch_bytes / MB)


def main() -> None:
    folder, names = Path(sys.argv[1]), sys.argv[2:] or CASES
    folder.mkdir(parents=True, exist_ok=True)
    with launched(Connecting(), {}, meanwhile=lambda: None) as spark:
        run(spark, folder, CASES["listings"], 10_000)
        table = Table("case", "rows", "seconds", "scratch MB", "dropped", "planned seconds", "planned MB")
        for name in names:
            for count in (CASES[name].rows // 10, CASES[name].rows):
                table.add(name, count, *run(spark, folder, CASES[name], count))


if __name__ == "__main__":
    main()
