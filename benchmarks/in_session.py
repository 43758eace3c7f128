"""in_session.py CORPUS [SECONDS_FILE]: start Spark and read a corpus; with a file, also time a warm `neardup.dedup`."""

import sys
import tempfile
import time
from pathlib import Path

import neardup
from neardup.session.launch import launched

corpus, *seconds_file = sys.argv[1:]
with launched(None, [] if seconds_file else [corpus], meanwhile=lambda: None) as spark:
    rows = spark.read.parquet(corpus)
    if not seconds_file:
        rows.write.format("noop").mode("overwrite").save()
    for _ in range(3 if seconds_file else 0):
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder, neardup.dedup(rows) as result:
            result.clusters.write.parquet(f"{folder}/clusters")
        Path(*seconds_file).write_text(f"{time.perf_counter() - started:.1f}")
