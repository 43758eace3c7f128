"""What a night costs, in one warm session. Each step is a process of its own, and leaves its files in FOLDER.

stores.py load FOLDER CORPUS         cut the corpus into 30 batches of 1% and a rest, which fills a store
stores.py nights FOLDER FIRST LAST   add these batches to a copy of that store
stores.py batch FOLDER               batch 1 beside `dedup` of it, and batch 30 once `nights FOLDER 1 29` has run
stores.py cluster FOLDER             1,000 rows that join a stored cluster of 200,000, beside 1,000 ordinary ones
stores.py sync FOLDER                `sync` of a 1% append to a Delta table, beside `update` of it; needs [delta]
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import neardup
from benchmarks.build_stress import near_copies
from benchmarks.measure import Table
from neardup.session import spark_for
from neardup.settings.running import Connecting

BATCHES, ROUNDS = 30, 2
Summary = dict[str, Any]


class Nights:
    def __init__(self, spark: SparkSession, folder: Path) -> None:
        self.spark, self.folder = spark, folder
        self.table = Table("run", "seconds", "rows", "rows decided", "seconds by stage")

    def timed(self, title: str, run: Callable[[], Summary]) -> None:
        started = time.perf_counter()
        summary = run()
        seconds = round(time.perf_counter() - started, 2)
        self.table.add(title, seconds, summary["rows"], summary.get("rows_touched"), summary["seconds"])

    def update(self, name: str, store: Path) -> Summary:
        rows = self.spark.read.parquet(str(self.folder / f"{name}.parquet"))
        with tempfile.TemporaryDirectory() as output, neardup.update(rows, str(store), batch_id=name) as result:
            result.changes.write.parquet(f"{output}/changes")
            return result.summary

    def dedup(self, name: str) -> Summary:
        rows = self.spark.read.parquet(str(self.folder / f"{name}.parquet"))
        with tempfile.TemporaryDirectory() as output, neardup.dedup(rows) as result:
            result.clusters.write.parquet(f"{output}/clusters")
            return result.summary

    def copy(self, store: str, name: str = "copy") -> Path:
        """A store's files never change, so links will do."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return shutil.copytree(self.folder / store, self.folder / name, copy_function=os.link)

    def try_out(self, title: str, name: str, store: str) -> None:
        copy = self.copy(store)
        self.timed(title, lambda: self.update(name, copy))

    def load(self, corpus: str) -> None:
        rows, share = ds.dataset(corpus), pc.field("id") - pc.field("id") / 100 * 100
        later = rows.to_table(filter=share < BATCHES)
        for night in range(BATCHES):
            pq.write_table(later.filter(share == night), self.folder / f"{night + 1}.parquet", row_group_size=30_000)
        rest = rows.scanner(filter=share >= BATCHES)
        ds.write_dataset(rest, self.folder / "rest.parquet", format="parquet", min_rows_per_group=30_000)
        self.timed("first load", lambda: self.update("rest", self.folder / "loaded"))

    def nights(self, first: str, last: str) -> None:
        store = self.copy("loaded", "grown") if first == "1" else self.folder / "grown"
        for night in map(str, range(int(first), int(last) + 1)):
            self.timed(f"batch {night}", lambda night=night: self.update(night, store))

    def batch(self) -> None:
        for _ in range(1 + ROUNDS):
            self.try_out("batch 1", "1", "loaded")
            self.timed("dedup of batch 1", lambda: self.dedup("1"))
            if (self.folder / "grown").exists():
                self.try_out(f"batch {BATCHES}", str(BATCHES), "grown")

    def cluster(self) -> None:
        texts = [text for _, text in near_copies(np.random.default_rng(0), 1.005)]
        crowd = pa.table({"id": np.arange(len(texts)) + 10**12, "text": texts})
        pq.write_table(crowd[1000:], self.folder / "crowd.parquet", row_group_size=30_000)
        pq.write_table(crowd[:1000], self.folder / "joining.parquet")
        pq.write_table(pq.read_table(self.folder / "1.parquet")[:1000], self.folder / "ordinary.parquet")
        if not (self.folder / "crowded").exists():
            self.timed("the cluster", lambda: self.update("crowd", self.copy("loaded", "crowded")))
        for _ in range(1 + ROUNDS):
            self.try_out("1,000 ordinary rows", "ordinary", "crowded")
            self.try_out("1,000 rows that join it", "joining", "crowded")

    def sync(self) -> None:
        paths = [str(self.folder / name) for name in ("source", "synced", "target")]
        for name in ("rest", *map(str, range(1, 2 + ROUNDS))):
            rows = self.spark.read.parquet(str(self.folder / f"{name}.parquet"))
            rows.write.format("delta").mode("append").save(paths[0])
            if name != "rest":
                self.try_out(f"update of batch {name}", name, "synced")
            self.timed(f"sync of batch {name}", lambda: neardup.sync(self.spark, *paths).summary)


if __name__ == "__main__":
    step, path, *arguments = sys.argv[1:]
    Path(path).mkdir(parents=True, exist_ok=True)
    roles = {"STORE": path} | ({"TARGET": f"{path}/target"} if step == "sync" else {})
    with spark_for(Connecting(quiet=True), roles, lambda: None) as session:
        getattr(Nights(session, Path(path).resolve()), step)(*arguments)
        session.stop()
