"""The documented submit lines, on HDFS and YARN, with the packed environment."""

import pytest

from tests.files import CERTAIN, lines_of, names_in, summary_in, verdicts_in, write_rows
from tests.lake.platforms.hadoop import minicluster
from tests.processes import PROJECT, finished, wait_for

pytestmark = [pytest.mark.lake, pytest.mark.hadoop]
YARN = (
    *("spark-submit", "--master", "yarn", "--archives", f"{PROJECT}/dist/neardup-env.tar.gz#env"),
    *("--conf", "spark.pyspark.python=./env/bin/python", "--conf", "spark.yarn.maxAppAttempts=1"),
)
CLUSTER_MODE = (*YARN, "--deploy-mode", "cluster")
CLIENT_MODE = (*YARN, "--conf", "spark.pyspark.driver.python=python")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with minicluster(tmp_path_factory.mktemp("hadoop")) as started:
        yield started


@pytest.fixture
def submit(cluster, start):
    return lambda *words: start(*words, **cluster.environment)


def shipped(folder, name, content):
    """A file that is not in the folder from which the job is submitted."""
    (folder / "files").mkdir(exist_ok=True)
    (folder / "files" / name).write_text(content)
    return folder / "files" / name


def test_in_cluster_mode_the_summary_is_in_the_drivers_log(cluster, submit, tangle, tmp_path):
    cluster.put(tangle[0], "/tangle.parquet")
    config = shipped(tmp_path, "job.toml", f"recall = {CERTAIN[1]}\nwrite_kept = true")
    job = PROJECT / "jobs/dedup.py", "/tangle.parquet", "/deduplicated", "--config", "job.toml"
    finished(submit(*CLUSTER_MODE, "--files", config, *job))
    output = cluster.get("/deduplicated", tmp_path / "out")
    assert verdicts_in(output) == tangle[1] and names_in(output) == ["clusters", "kept", "pairs", "summary.json"]
    assert cluster.permissions("/deduplicated/kept") == "rwxr-xr-x"
    (log,) = cluster.drivers_logs()
    assert f"300 rows: {summary_in(output)['dropped']} dropped" in log and "Written to hdfs://" in log


def test_in_cluster_mode_bad_input_is_named_in_the_drivers_log_after_one_attempt(cluster, submit, tmp_path):
    cluster.put(write_rows(tmp_path / "in.parquet", id=[7, 7], text=["one", "two"]), "/repeats.parquet")
    finished(submit(*CLUSTER_MODE, PROJECT / "jobs/dedup.py", "/repeats.parquet", "/refused"), status=1)
    (log,) = cluster.drivers_logs()
    assert 'neardup: column "id" repeats' in log and "Traceback" not in log


def test_in_client_mode_the_config_and_the_salt_come_by_files(cluster, submit, tangle, tmp_path):
    cluster.put(tangle[0], "/private.parquet")
    files = shipped(tmp_path, "job.toml", 'salt_file = "salt"'), shipped(tmp_path, "salt", "0123456789abcdef" * 4)
    job = PROJECT / "jobs/sign.py", "/private.parquet", "/signed", "--config", "job.toml"
    process = submit(*CLIENT_MODE, "--files", ",".join(map(str, files)), *job)
    wait_for(process, ": started")
    assert cluster.permissions("/signed/_neardup") == "rwx------"
    assert {address.removeprefix("::ffff:") for address in cluster.addresses_in_use()} == {"127.0.0.1"}
    finished(process)
    assert len(lines_of(cluster.get("/signed", tmp_path / "out") / "signatures")) == 300
