"""Embeddings and hashes at real size, beside faiss.

    python -m benchmarks.vector_scale WORK CASE[:ROWS]... --tool TOOL...

| case | job |
| embeddings, euclidean | `dedup` of crowded embeddings, at a cosine of 0.9 or about the same distance |
| sentences | the same of real ones; see vector_data.py |
| match | `match --top 10` of half the embeddings against the other half |
| store | `update` with the last hundredth of the embeddings, of a store that holds the others |
| hashes | `dedup --method hamming --max-distance 10` |

The tools are `command` (a whole process), `warm` (in a session that has run a job) and `faiss` (a whole process).
With none, this only prepares the data and the true answer. Recall is that of the true pairs of a sample of rows.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import neardup
from benchmarks import build_crowded, vector_data
from benchmarks.measure import MB, Table, measure
from benchmarks.vector_peers import components
from neardup.engine.session.launch import launched
from neardup.settings.running import Connecting

COSINE = {"column": "vector", "method": "cosine", "threshold": 0.9}
CASES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("embeddings", "sentences", "store"), COSINE),
    "euclidean": {"column": "vector", "method": "euclidean", "max_distance": 8.8},
    "match": COSINE | {"top": 10},
    "hashes": {"column": "hash", "method": "hamming", "max_distance": 10},
}
SAMPLED_PAIRS = 1_500_000_000
RECALL = 0.99


class Trial:
    """Ids are row numbers. `match` and `store` cut the rows in two: `source` gets the last, and `others` the first."""

    def __init__(self, work: Path, case: str, rows: int, threshold: float | None) -> None:
        self.case, self.rows, self.work = case, rows, work
        self.options = CASES[case] | ({"threshold": threshold} if threshold else {})
        self.limit = self.options.get("threshold") or self.options["max_distance"]
        self.output, self.store = work / "output", work / f"store-{rows}"
        shape = case if case in ("hashes", "sentences") else "embeddings"
        self.source = self.whole = work / f"{shape}-{rows}.parquet"
        if shape == "sentences" and not self.whole.exists():
            vectors = build_crowded.as_lists(vector_data.sentence_embeddings(work, rows))
            pq.write_table(pa.table({"id": np.arange(rows), "vector": vectors}), self.whole, row_group_size=5000)
        if not self.whole.exists():
            build_crowded.build(shape, rows, self.whole)
        self.cut = {"match": rows // 2, "store": rows - rows // 100}.get(case, 0)
        if self.cut:
            self.others, self.source = (work / f"{case}-{rows}-{side}.parquet" for side in ("first", "last"))
        if self.cut and not self.source.exists():
            table = pq.read_table(self.whole)
            pq.write_table(table[: self.cut], self.others, row_group_size=20_000)
            pq.write_table(table[self.cut :], self.source, row_group_size=20_000)
        if case == "store" and not self.store.exists():
            measure(self._command_line("update", self.others, self.store, self.output, "--batch-id", "first"))
        if not (saved := work / f"truth-{case}-{rows}-{self.limit}.npy").exists():
            np.save(saved, np.vstack(list(self._true_pairs())))
        self.truth = np.load(saved)

    def _true_pairs(self) -> Iterator[np.ndarray]:
        """By brute force, for as many of the last rows as `SAMPLED_PAIRS` allows."""
        column = pq.read_table(self.whole)[self.options["column"]].combine_chunks()
        if self.case == "hashes":
            points = np.unpackbits(column.to_numpy().view(np.uint8)).reshape(self.rows, -1).astype(np.float32)
        else:
            points = column.flatten().to_numpy().reshape(self.rows, -1)
        if self.options["method"] == "cosine":
            points = points / np.linalg.norm(points, axis=1, keepdims=True)
        most = {"cosine": 2 - 2 * self.limit, "euclidean": self.limit**2, "hamming": self.limit}[self.options["method"]]
        halves, end = (points * points).sum(axis=1) / 2, self.cut if self.case == "match" else self.rows
        for first in range(max(self.cut, self.rows - SAMPLED_PAIRS // end), self.rows, 256):
            products = points[first : first + 256] @ points[:end].T
            products -= halves[:end]
            a, b = np.divmod(np.flatnonzero(products >= halves[first : first + 256, None] - most / 2), end)
            order = np.lexsort([-products[a, b], a])
            is_listed = np.arange(len(a)) - np.searchsorted(a, a) < self.options.get("top", end)
            yield np.column_stack([first + a, b])[order][is_listed & (first + a != b[order])]

    def _command_line(self, *arguments: object) -> list[object]:
        flags = (f"--{name.replace('_', '-')}={value}" for name, value in self.options.items())
        return [sys.executable, "-m", "neardup", *arguments, *flags, "--overwrite"]

    def _fresh_store(self) -> Path:
        shutil.rmtree(copy := self.work / "updated", ignore_errors=True)
        return shutil.copytree(self.store, copy, copy_function=lambda file, link: Path(link).hardlink_to(file))

    def command(self) -> tuple[object, ...]:
        arguments: list[object] = ["dedup", self.source, self.output]
        if self.case == "match":
            arguments = ["match", self.source, self.others, self.output]
        if self.case == "store":
            arguments = ["update", self.source, self._fresh_store(), self.output, "--batch-id", "last"]
        (temporary := self.work / "temporary").mkdir(exist_ok=True)
        with ThreadPoolExecutor() as pool:
            run, scratch = pool.submit(measure, self._command_line(*arguments), TMPDIR=str(temporary)), 0
            while not run.done():
                scratch = max(scratch, _bytes_in(temporary) + _bytes_in(self.output / "_neardup"))
                time.sleep(0.25)
        table = {"match": "matches", "store": "changes"}.get(self.case, "clusters")
        found = self._recall(pq.read_table(self.output / table))
        return run.result().seconds, found, scratch // MB, f"{run.result().peak_worker_mb} MB a worker"

    def warm(self, spark: SparkSession) -> tuple[object, ...]:
        store, started = self.case == "store" and self._fresh_store(), time.perf_counter()
        rows = spark.read.parquet(str(self.source))
        if store:
            table = (result := neardup.update(rows, str(store), batch_id="last")).changes
        elif self.cut:
            table = (result := neardup.match(rows, spark.read.parquet(str(self.others)), **self.options)).matches
        else:
            table = (result := neardup.dedup(rows, **self.options)).clusters
        with result:
            table.write.parquet(str(self.work / "warm"), mode="overwrite")
        seconds = round(time.perf_counter() - started, 1)
        return seconds, self._recall(pq.read_table(self.work / "warm")), None, json.dumps(result.summary["seconds"])

    def faiss(self, probes: int) -> tuple[object, ...]:
        """Probes twice as many lists until it reaches the recall."""
        tools, out = self.work / "peers/faiss/bin", self.work / "faiss.npy"
        if not tools.exists():
            subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
            subprocess.run([tools / "pip", "install", "--quiet", "faiss-cpu", "pyarrow"], check=True)
        driver = [tools / "python", Path(__file__).with_name("peers") / "run_faiss.py", self.source, out]
        run = measure([*driver, self.options["method"], self.limit, probes, *([self.others] if self.cut else [])])
        pairs = np.load(out) + np.array([self.cut, 0])
        if self.cut:
            found = self._recall(pa.table(list(pairs.T), ["id", "reference_id"]))
        else:
            found = self._share_joined(components(pairs, self.rows))
        return self.faiss(2 * probes) if found < RECALL else (run.seconds, found, None, f"{probes} lists probed")

    def _recall(self, lines: pa.Table) -> float:
        if "reference_id" in lines.column_names:
            pairs = np.column_stack([lines["id"], lines["reference_id"]])
            return round(np.isin(self.truth @ [self.rows, 1], pairs @ [self.rows, 1]).mean(), 4)
        cluster_of = np.arange(self.rows)
        cluster_of[lines["id"].to_numpy()] = lines["cluster_id"].to_numpy()
        return self._share_joined(cluster_of)

    def _share_joined(self, cluster_of: np.ndarray) -> float:
        return round(np.equal(*cluster_of[self.truth.T]).mean(), 4)


def _bytes_in(folder: Path) -> int:
    total = 0
    with suppress(OSError):  # files come and go
        for file in folder.rglob("*"):
            total += file.stat().st_size
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--tool", nargs="+", choices=["command", "warm", "faiss"], default=[])
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--probes", type=int, default=1, help="that faiss starts with")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    sized = (case.partition(":") for case in given.cases)
    trials = [Trial(given.work.resolve(), case, int(rows or 200_000), given.threshold) for case, _, rows in sized]
    table = Table("case", "rows", "input, MB", "true pairs", "tool", "seconds", "recall", "peak scratch, MB", "")
    for tool in given.tool:
        with launched(Connecting(), {}, meanwhile=lambda: None) if tool == "warm" else nullcontext() as spark:
            if spark:
                trials[0].warm(spark)
            for trial in trials:
                found = (
                    trial.warm(spark) if spark else trial.faiss(given.probes) if tool == "faiss" else trial.command()
                )
                table.add(trial.case, trial.rows, trial.whole.stat().st_size // MB, len(trial.truth), tool, *found)
            if spark:
                spark.stop()


if __name__ == "__main__":
    main()
