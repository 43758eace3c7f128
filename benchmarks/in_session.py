"""Work in one SparkSession.

in_session.py read CORPUS                  start Spark as the command does, read, and no more
in_session.py dedup CORPUS SECONDS_FILE    the best of four `neardup.dedup` in a stock session with a 4 GB heap
in_session.py unbroadcast CORPUS           `neardup.dedup` with the joins that a very large input would get
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession

import neardup
from neardup.engine.session.launch import launched
from neardup.settings.running import Connecting


def timed_dedup(spark: SparkSession, corpus: str) -> float:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, neardup.dedup(spark.read.parquet(corpus)) as result:
        result.clusters.write.parquet(f"{folder}/clusters")
        return time.perf_counter() - started


verb, path, *others = sys.argv[1:]
if verb == "dedup":
    os.environ["PYSPARK_PYTHON"] = sys.executable
    stock = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g").getOrCreate()
    Path(*others).write_text(f"{min(timed_dedup(stock, path) for _ in range(4)):.1f}")
else:
    with launched(Connecting(), {"INPUT": path}, meanwhile=lambda: None) as session:
        if verb == "read":
            session.read.parquet(path).write.format("noop").mode("overwrite").save()
        else:
            from neardup.engine import sizing

            sizing.BROADCAST_ROWS = -1
            session.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
            neardup.dedup(session.read.parquet(path)).close()
