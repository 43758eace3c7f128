"""Executors die in every stage, with their shuffle files, and the answer stays the same."""

import os
import random
import time

import pytest

from tests.files import CERTAIN, lines_of, summary_in, write_rows
from tests.processes import PROJECT, conf_flags, descendants_running, finished, wait_for

pytestmark = [pytest.mark.deployment, pytest.mark.end_to_end]
FILES, ROWS_A_FILE = 4, 3000
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.executor.memory": "1g",
    # Only the test may end an executor, however slow the machine.
    **dict.fromkeys(["spark.network.timeout", "spark.worker.timeout"], 900),
    "spark.shuffle.io.maxRetries": 0,
    **{f"spark.{role}.defaultJavaOptions": "-XX:TieredStopAtLevel=1" for role in ("driver", "executor")},
}


def write_twins(folder):
    """Row n and row n + half differ in their last word, and lie in different files. Returns half."""
    generator, half = random.Random(4), FILES * ROWS_A_FILE // 2
    texts = [" ".join(f"w{generator.getrandbits(30)}" for _ in range(40)) for _ in range(half)]
    texts = [f"{text} {last}" for last in ("one", "other") for text in texts]
    for start in range(0, len(texts), ROWS_A_FILE):
        ids = range(start, start + ROWS_A_FILE)
        write_rows(folder / f"{start}.parquet", id=list(ids), text=[texts[number] for number in ids])
    return half


def written_by_tasks(*folders):
    names = (name for folder in folders for _, _, files in os.walk(folder) for name in files)
    return {name for name in names if name.startswith("part-") or name.endswith(".index")}


def test_executors_killed_in_each_stage_change_nothing(start, tmp_path):
    half, output, shuffles = write_twins(tmp_path / "in"), tmp_path / "out", tmp_path / "shuffles"
    submit = "spark-submit", "--master", "local-cluster[2,1,1024]", *conf_flags(SETTINGS)
    process = start(*submit, PROJECT / "jobs/dedup.py", "in", output, *CERTAIN, SPARK_LOCAL_DIRS=shuffles)
    killed = set()
    for stage in ("sign", "bucket", "verify", "cluster", "write"):
        wait_for(process, f"{stage}: started")
        before = written_by_tasks(output, shuffles)
        while written_by_tasks(output, shuffles) <= before:
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.01)
        executors = descendants_running(process, "CoarseGrainedExecutorBackend")
        assert set(executors) - killed
        killed.update(executors)
        for executor in executors:
            executor.kill()
    finished(process)
    verdicts = {line["id"]: line["duplicate_of"] for line in lines_of(output / "clusters")}
    assert verdicts == {number: None if number < half else number - half for number in range(2 * half)}
    assert summary_in(output)["rows"] == 2 * half
