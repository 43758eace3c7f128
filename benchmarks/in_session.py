"""Work in one SparkSession.

in_session.py read CORPUS                  start Spark and read, and no more
in_session.py dedup CORPUS SECONDS_FILE    time the third `neardup.dedup`
in_session.py unbroadcast CORPUS           `neardup.dedup` with the joins that a very large input would get
in_session.py update STORE BATCH...        add batches to a store
"""

import sys
import tempfile
import time
from pathlib import Path

import neardup
from neardup.session.launch import launched
from neardup.stages import joins

verb, path, *others = sys.argv[1:]
with launched(None, [path] if verb == "read" else [], meanwhile=lambda: None) as spark:
    if verb == "read":
        spark.read.parquet(path).write.format("noop").mode("overwrite").save()
    elif verb == "unbroadcast":
        joins.BROADCAST_LINES = -1
        spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
        neardup.dedup(spark.read.parquet(path)).close()
    elif verb == "update":
        for batch in others:
            neardup.update(spark.read.parquet(batch), path, batch_id=batch).close()
    else:
        for _ in range(3):
            started = time.perf_counter()
            with tempfile.TemporaryDirectory() as folder, neardup.dedup(spark.read.parquet(path)) as result:
                result.clusters.write.parquet(f"{folder}/clusters")
            Path(*others).write_text(f"{time.perf_counter() - started:.1f}")
