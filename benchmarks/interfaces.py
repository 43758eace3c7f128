"""interfaces.py CORPUS FOLDER times the DataFrame functions, warm, and `Index`, into FOLDER/seconds.json."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq

import neardup
from neardup.session.launch import launched
from neardup.settings.running import Connecting

corpus, folder = sys.argv[1:]
seconds: dict[str, float] = {}


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - started, 1)


with launched(Connecting(), {"INPUT": corpus}, meanwhile=lambda: None) as spark:
    rows = spark.read.parquet(corpus)
    tenth = rows.where("id % 10 = 0")
    for store in (f"{folder}/warm-up", f"{folder}/timed"):
        with timed("dedup"):
            neardup.dedup(rows).clusters.count()
        with timed("sign"):
            neardup.sign(rows, salt="a benchmark's salt").signatures.count()
        with timed("update"):
            neardup.update(rows, store, batch_id="1").changes.count()
        with timed("match"):
            neardup.match(tenth, store).matches.count()
        with timed("delete"):
            neardup.delete(tenth, store, batch_id="2").changes.count()
        with timed("export"):
            neardup.export(spark, store).clusters.count()
        with timed("compact"):
            neardup.compact(spark, store)

table = pq.read_table(corpus).to_pydict()
with timed("Index"):
    index = neardup.Index()
    index.add_many(table["id"], table["text"])
    index.query(table["text"][0])
Path(folder, "seconds.json").write_text(json.dumps(seconds))
