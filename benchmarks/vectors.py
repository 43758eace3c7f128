"""Accuracy and speed of hamming, cosine and euclidean on real data. See vector_data.py for what it needs.

    python benchmarks/vectors.py WORK accuracy [--case NAME ...] [--rows N]
    python benchmarks/vectors.py WORK speed [--case NAME ...] [--rows N] [--tool NAME ...]

`accuracy` checks `neardup dedup` against brute force, and fails on a false pair or a recall under 0.99.
`speed` times whole processes, from Parquet to Parquet. Run `accuracy` first, so that the kernels are compiled.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import vector_data as data
from vector_peers import as_points, brute_force, components, tune_mllib, within

from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

RECALL = 0.99
SAMPLED_PAIRS = 2_000_000
FILES = 4


class Case(NamedTuple):
    load: Callable[[Path, int], np.ndarray]
    method: str
    limit: float

    @property
    def option(self) -> str:
        return "threshold" if self.method == "cosine" else "max_distance"


def pixels(work: Path, rows: int) -> np.ndarray:
    return data.images(rows).astype(np.float32)


CASES = {
    "images-cosine": Case(pixels, "cosine", 0.98),
    "images-euclidean": Case(pixels, "euclidean", 750),
    "images-hamming": Case(lambda work, rows: np.packbits(data.images(rows) > 127, axis=1), "hamming", 16),
    "hashes-hamming": Case(lambda work, rows: data.image_hashes(rows), "hamming", 2),
    "sentences-cosine": Case(data.sentence_embeddings, "cosine", 0.9),
    "sentences-euclidean": Case(data.sentence_embeddings, "euclidean", 0.5),
}


class Trial:
    """One case at one size: its input on disk, and the true answer."""

    def __init__(self, work: Path, name: str, rows: int) -> None:
        self.case = case = CASES[name]
        values = case.load(work, rows)
        self.rows, self.folder = len(values), work / f"{name}-{len(values)}"
        self.points, self.radius = as_points(values, case.method, case.limit)
        self.truth = brute_force(self.points, self.radius)
        self.width = values.shape[1]
        self.values = pa.array(list(map(bytes, values)) if case.method == "hamming" else list(values))
        is_int64 = case.method == "hamming" and self.width == 8
        column = values.view(">i8")[:, 0].astype(np.int64) if is_int64 else self.values
        table = pa.table({"id": np.arange(self.rows), "value": column})
        (self.folder / "input").mkdir(parents=True, exist_ok=True)
        for part, ids in enumerate(np.array_split(np.arange(self.rows), FILES)):
            pq.write_table(table.take(ids), self.folder / "input" / f"{part}.parquet")

    def run(self, tool: str, *tuning: float) -> float:
        """Seconds for the whole process."""
        case, paths = self.case, [self.folder / "input", self.folder / tool]
        command: list[Any] = [Path(__file__).with_name("vector_peers.py"), tool, *paths, case.method, case.limit]
        if tool == "neardup":
            command = ["-m", "neardup", "dedup", *paths, "--column", "value", "--method", case.method, "--overwrite"]
            command += ["--" + case.option.replace("_", "-"), case.limit]
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *map(str, [*command, *tuning])], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return time.perf_counter() - start

    def pairs(self, folder: str) -> np.ndarray:
        table = pq.read_table(self.folder / folder)
        return np.column_stack([table["id_a"], table["id_b"]])

    def meeting(self, *pair_sets: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Which pairs share a band, and which also pass the sketch. The job lists neither for hot buckets."""
        settings = Comparison.of(method=self.case.method, **{self.case.option: self.case.limit})
        shape = Shape.BITS if self.case.method == "hamming" else Shape.VECTOR
        method = build_method(settings, shape).for_width(self.width)
        keys, sketch = method.sign(method.features(self.values).words)

        def test(pairs: np.ndarray) -> np.ndarray:
            a, b = pairs.T
            shared = (keys[a] == keys[b]).any(axis=1)
            differing = np.unpackbits((sketch[a[shared]] ^ sketch[b[shared]]).view(np.uint8), axis=1).sum(axis=1)
            passed = shared.copy()
            passed[shared] = differing <= method.sketch_tests[0].bits
            return np.array([shared, passed])

        return [tuple(np.hstack([test(part) for part in np.array_split(pairs, 200)])) for pairs in pair_sets]

    def accuracy(self) -> dict[str, Any]:
        """pairs/ only spans each cluster. So recall counts direct links, and the clusters must be theirs exactly."""
        sample = np.random.default_rng(0).integers(0, self.rows, (SAMPLED_PAIRS, 2))
        (_, linked), (shared, passed) = self.meeting(self.truth, sample[sample[:, 0] != sample[:, 1]])
        members, cluster_of = pq.read_table(self.folder / "neardup/clusters"), np.arange(self.rows)
        cluster_of[members["id"].to_numpy()] = members["cluster_id"].to_numpy()
        dropped = members.select(["id", "duplicate_of"]).drop_null()
        reported = np.vstack([self.pairs("neardup/pairs"), np.column_stack(dropped.columns)])
        summary = json.loads((self.folder / "neardup/summary.json").read_text())
        return {
            "true_pairs": len(self.truth),
            "false_pairs": int((~within(self.points, reported, self.radius)).sum()),
            "recall": round(linked.mean(), 4),
            "clusters_are_those_of_the_links": bool((cluster_of == components(self.truth[linked], self.rows)).all()),
            "share_in_a_bucket": round(shared.mean(), 5),
            "share_checked_exactly": round(passed.mean(), 5),
            **{name: summary[name] for name in ("bands", "rows_per_band", "hot_buckets", "seconds")},
        }

    def speed(self, tool: str) -> dict[str, Any]:
        if tool == "neardup":
            return {"wall": round(self.run(tool), 1), **self.accuracy()}
        tuning = tune_mllib(self.points, self.radius, self.truth, (1 + RECALL) / 2) if tool == "mllib" else ()
        seconds = self.run(tool, *tuning)
        found = np.isin(self.truth @ [self.rows, 1], self.pairs(tool) @ [self.rows, 1])
        return {"wall": round(seconds, 1), "recall": round(found.mean(), 4), "tuning": tuning}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("job", choices=["accuracy", "speed"])
    parser.add_argument("--case", nargs="+", choices=CASES)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--tool", nargs="+", choices=["neardup", "mllib", "numpy"])
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    is_timed, failed = given.job == "speed", False
    for name in given.case or (["images-cosine", "images-euclidean"] if is_timed else CASES):
        trial = Trial(given.work, name, given.rows)
        for tool in given.tool or (["neardup", "mllib", "numpy"] if is_timed else ["neardup"]):
            found = trial.speed(tool)
            print(json.dumps({"case": name, "rows": trial.rows, "tool": tool, **found}), flush=True)
            if tool == "neardup":
                failed |= found["false_pairs"] or found["recall"] < RECALL
                failed |= not found["clusters_are_those_of_the_links"]
    sys.exit(int(failed > 0))


if __name__ == "__main__":
    main()
