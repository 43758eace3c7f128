"""s3a:// through hadoop-aws, against an S3 server."""

import json
import sys

import pyarrow as pa
import pytest

from tests.files import CERTAIN, lines_of, verdicts_in
from tests.lake.platforms.jars import HADOOP_VERSION, SDK
from tests.lake.platforms.s3 import SECRET, s3_server
from tests.processes import NEARDUP, conf_flags, finished

pytestmark = [pytest.mark.lake, pytest.mark.s3]
SENDS_CONDITIONS = tuple(map(int, HADOOP_VERSION.split("."))) >= (3, 4, 2)
# Each racer has found the name free before any of them writes.
RACE = """
import json, sys, threading
from concurrent.futures import ThreadPoolExecutor
from pyspark.sql import SparkSession
from neardup.io.fs import filesystem_for

honouring, ignoring, settings = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
spark = SparkSession.builder.master("local[1]").config(map=settings | {"spark.ui.enabled": "false"}).getOrCreate()
released = threading.Barrier(4)

def commit(writer):
    files = filesystem_for(spark, honouring)
    def exists_not(path):
        del files.exists
        assert not files.exists(path)
        released.wait()
    files.exists = exists_not
    return files.create_new(f"{honouring}/commits/1.json", bytes([writer]))

found = {name: filesystem_for(spark, name).creates_exclusively(f"{name}/store") for name in (honouring, ignoring)}
with ThreadPoolExecutor(4) as pool:
    print(json.dumps([found, list(pool.map(commit, range(4)))]))
"""


@pytest.fixture(scope="module")
def s3():
    with s3_server() as server:
        yield server


def objects_in(s3, bucket):
    name = bucket.removeprefix("s3a://")
    keys = [entry["Key"] for entry in s3.client.list_objects_v2(Bucket=name).get("Contents", [])]
    return {key: s3.client.get_object(Bucket=name, Key=key)["Body"].read() for key in keys if not key.endswith("/")}


def test_a_new_output_is_written_once_and_its_summary_last(s3, start, tangle, tmp_path):
    bucket = s3.new_bucket()
    lines = [f"{json.dumps(row)}\n" for row in lines_of(tangle[0])]
    packed = pa.compress("".join(lines).encode(), "zstd", asbytes=True)
    s3.client.put_object(Bucket=bucket.removeprefix("s3a://"), Key="in/rows.jsonl.zst", Body=packed)
    connector = {"spark.jars.packages": f"org.apache.hadoop:hadoop-aws:{HADOOP_VERSION}", "spark.jars.excludes": SDK}
    job = "dedup", f"{bucket}/in", f"{bucket}/out", "--write-kept", "--kept-format", "same", *CERTAIN
    s3.requests.clear()
    finished(start(*NEARDUP, *job, *conf_flags(s3.spark_settings | connector)))

    # Spark cannot name a file, so one that must have its input's name is renamed. Nothing else is.
    assert [path.partition("/out/")[2] for _, path, is_copy in s3.requests if is_copy] == ["kept/rows.jsonl.zst"]
    written = [path for method, path, _ in s3.requests if method in ("PUT", "POST") and "/out/" in path]
    assert [path for path in written if "/_neardup" not in path and not path.endswith("/")][-1].endswith("summary.json")
    for key, content in objects_in(s3, bucket).items():
        assert SECRET.encode() not in content
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(content)
    assert verdicts_in(tmp_path / "out") == tangle[1] and not (tmp_path / "out/_neardup").exists()
    dropped = {line["id"] for line in lines_of(tmp_path / "out/clusters") if not line["keep"]}
    kept = pa.input_stream(tmp_path / "out/kept/rows.jsonl.zst").read().decode()
    assert kept == "".join(line for number, line in enumerate(lines, 1) if number not in dropped)


def test_of_commits_released_together_one_wins_wherever_that_is_promised(s3, start):
    honouring, ignoring = s3.new_bucket(), s3.new_bucket(ignores_conditions=True)
    printed, _ = finished(start(sys.executable, "-c", RACE, honouring, ignoring, json.dumps(s3.spark_settings)))
    promised, won = json.loads(printed.splitlines()[-1])
    assert promised == {honouring: SENDS_CONDITIONS, ignoring: False}
    if SENDS_CONDITIONS:
        assert won.count(True) == 1 and objects_in(s3, honouring) == {"commits/1.json": bytes([won.index(True)])}
