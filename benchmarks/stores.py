"""What a night costs. Each step leaves its files in FOLDER. `batch` and `sync` time commands, the others one session.

stores.py load FOLDER CORPUS         cut the corpus into 30 batches of 1% and a rest, which fills a store
stores.py nights FOLDER FIRST LAST   add these batches to a copy of that store
stores.py batch FOLDER               batch 1 beside `dedup` of it, and batch 30 once `nights FOLDER 1 29` has run
stores.py cluster FOLDER             1,000 rows that join a stored cluster of 200,000, beside 1,000 ordinary ones
stores.py sync FOLDER CORPUS         nights of a Delta table that append 1%, and that also change rows; needs [delta]
"""

import json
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

import neardup
from benchmarks.build_stress import near_copies
from benchmarks.measure import Table, measure
from neardup.engine.session.choose import spark_for
from neardup.settings.running import Connecting

BATCHES, ROUNDS, FILE_BYTES = 30, 2, 32 << 20
Summary = dict[str, Any]


class Nights:
    def __init__(self, spark: Any, folder: Path) -> None:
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

    def command(self, title: str, *arguments: object) -> None:
        output = self.folder / "output"
        shutil.rmtree(output, ignore_errors=True)
        paths = [self.folder / word if isinstance(word, Path) else word for word in arguments]
        seconds = measure([sys.executable, "-m", "neardup", *paths]).seconds
        found = json.loads((output / "summary.json").read_text()) if output.exists() else {}
        self.table.add(title, seconds, *map(found.get, ("rows", "rows_touched", "seconds")))

    def try_command(self, name: str, store: str) -> None:
        paths = Path(f"{name}.parquet"), self.copy(store), Path("output")
        self.command(f"update of batch {name}", "update", *paths, "--batch-id", name)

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
        for _ in range(ROUNDS):
            self.try_command("1", "loaded")
            self.command("dedup of batch 1", "dedup", Path("1.parquet"), Path("output"))
            if (self.folder / "grown").exists():
                self.try_command(str(BATCHES), "grown")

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

    def sync(self, corpus: str) -> None:
        from deltalake import DeltaTable, write_deltalake

        rows, share = ds.dataset(corpus), pc.field("id") - pc.field("id") / 100 * 100
        paths = [Path(name) for name in ("source", "synced", "target")]
        for night in range(1 + 2 * ROUNDS):
            new = rows.scanner(filter=share == night if night else (share == 0) | (share > 2 * ROUNDS))
            write_deltalake(self.folder / "source", new.to_reader(), mode="append", target_file_size=FILE_BYTES)
            title = "appends 1%" if night else "the first"
            if night > ROUNDS:
                table, title = DeltaTable(self.folder / "source"), "also updates 1% and deletes 1%"
                table.update({"text": "concat(text, ' edited')"}, predicate=f"id % 100 = {10 + night}")
                table.delete(f"id % 100 = {20 + night}")
            self.command(f"sync: {title}", "sync", *paths)


if __name__ == "__main__":
    step, path, *arguments = sys.argv[1:]
    Path(path).mkdir(parents=True, exist_ok=True)
    roles = {} if step in ("batch", "sync") else {"STORE": path}
    with spark_for(Connecting(quiet=True), roles, lambda: None) as session:
        getattr(Nights(session, Path(path).resolve()), step)(*arguments)
        if session:
            session.stop()
