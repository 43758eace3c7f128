"""Real executors, Spark Connect, and installed packages."""

import os
import shutil
import signal
import sys
import venv
import zipfile

import pytest

from tests.files import CERTAIN, names_in, summary_in, verdicts_in
from tests.processes import NEARDUP, PROJECT, finished, wait_for

pytestmark = pytest.mark.deployment
JOB = PROJECT / "jobs/dedup.py"
CLUSTER = ("spark-submit", "--master", "local-cluster[2,1,2048]")


def test_a_missing_worker_dependency_is_named_at_the_start(start, tangle, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    process = start(*CLUSTER, JOB, tangle[0], "out", PYSPARK_PYTHON=str(tmp_path / "bare/bin/python"))
    shown = "".join(finished(process, status=2))  # spark-submit sends Python's stderr to its own stdout
    assert "the executors' Python has no" in shown and "Traceback" not in shown and "sign: done" not in shown


def test_the_package_runs_from_a_zip_with_no_writable_home(start, tangle, tmp_path):
    source, expected = tangle
    archive = shutil.make_archive(tmp_path / "package", "zip", PROJECT / "lib", "neardup")
    unwritable = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "/dev/null/none")
    settings = "--properties-file", PROJECT / "conf/spark-local.conf", "--master", "local[1]"
    _, errors = finished(
        start("spark-submit", *settings, "--py-files", archive, JOB, source, "out", *CERTAIN, **unwritable)
    )
    assert verdicts_in(tmp_path / "out") == expected and len(errors.splitlines()) < 15


def test_spark_connect_gives_the_same_clusters_and_the_same_errors(start, tangle, tmp_path):
    source, expected = tangle
    remote = "--remote", "local[2]", *CERTAIN
    finished(start(*NEARDUP, "dedup", source, "out", "--write-kept", *remote))
    assert verdicts_in(tmp_path / "out") == expected
    finished(start(*NEARDUP, "report", "out", *remote[:2]))
    assert {"report.html", "review.csv"} < set(names_in(tmp_path / "out"))
    assert "Rows dropped" in finished(start(*NEARDUP, "plan", source, *remote[:2]))[0]
    _, errors = finished(start(*NEARDUP, "dedup", source, "bad", "--keep", "nothing", *remote), status=2)
    assert "--keep 'nothing' is not valid" in errors and "Traceback" not in errors


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_runs_quietly_outside_the_checkout(start, tangle, tmp_path, origin):
    (source, expected), target = tangle, tmp_path / "site"
    package = next(PROJECT.glob("dist/*.whl")) if origin == "wheel" else f"git+{PROJECT.as_uri()}"
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    finished(start(sys.executable, "-m", "pip", "install", *offline, "--target", target, package))
    for job in (("dedup", source, "out", *CERTAIN), ("trim", source, "trimmed", "--min-tokens", 20), ("report", "out")):
        printed, errors = finished(start(target / "bin/neardup", *job, PYTHONPATH=target))
        assert errors == "" and len(printed.splitlines()) < 25
    assert verdicts_in(tmp_path / "out") == expected and summary_in(tmp_path / "trimmed")["tokens_cut"]
    assert "</html>" in (tmp_path / "out/report.html").read_text()


def test_installing_the_wheel_leaves_a_clusters_pyspark_alone():
    with zipfile.ZipFile(next(PROJECT.glob("dist/*.whl"))) as wheel:
        metadata = wheel.read(next(name for name in wheel.namelist() if name.endswith("METADATA"))).decode()
    wanted = [line for line in metadata.splitlines() if line.startswith("Requires-Dist: pyspark")]
    assert wanted and all("extra ==" in line for line in wanted)


def test_a_driver_killed_in_each_stage_in_turn_leaves_the_earlier_result_and_goes_on_from_there(
    start, tangle, tmp_path
):
    source, expected = tangle
    output = tmp_path / "out"
    job = *NEARDUP, "dedup", source, output, "--overwrite"
    finished(start(*job, "--threshold", 1))
    earlier = verdicts_in(output)
    for stage in ("sign", "bucket", "verify", "cluster", "write"):
        process = start(*job, *CERTAIN)
        wait_for(process, f"{stage}: started")
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert summary_in(output)["settings"]["threshold"] == 1 and verdicts_in(output) == earlier != expected
    finished(start(*job, *CERTAIN))
    assert verdicts_in(output) == expected and "verdicts" in summary_in(output)["reused"]
    assert names_in(output) == ["clusters", "pairs", "summary.json"]
