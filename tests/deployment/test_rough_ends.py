"""However a command ends, it says why in a line, publishes nothing half-made and leaves no JVM or private file."""

import os
import signal
import subprocess

import pytest

from tests.files import CERTAIN, names_in, verdicts_in, write_rows
from tests.processes import NEARDUP, conf_flags, descendants_running, finished, wait_for

pytestmark = pytest.mark.deployment
SECRET = {"spark.hadoop.fs.s3a.secret.key": "hunter2"}


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def one_line(process, status):
    errors = finished(process, status)[1].lstrip()
    assert errors.startswith("neardup: ") and errors.count("\n") == 1, errors
    return errors


def is_private(path):
    return not path.stat().st_mode & 0o077


def test_a_run_keeps_its_files_private_and_ctrl_c_ends_it_cleanly(start, tangle, tmp_path, temporary):
    process = start(*NEARDUP, "dedup", tangle[0], "out", *conf_flags(SECRET))
    wait_for(process, "sign: done")
    (jvm,) = descendants_running(process, "SparkSubmit")[:1]
    assert "hunter2" not in " ".join(jvm.cmdline())
    assert list(temporary.glob("*/blockmgr-*")) and all(map(is_private, temporary.iterdir()))
    assert is_private(tmp_path / "out/_neardup")
    os.killpg(process.pid, signal.SIGINT)
    assert "interrupted" in one_line(process, 1)
    assert not jvm.is_running() and names_in(tmp_path / "out") == ["_neardup"] and not names_in(temporary)


def test_of_two_runs_on_one_output_one_completes_and_the_other_exits_2(start, tangle, tmp_path):
    runs = [start(*NEARDUP, "dedup", tangle[0], "out", *CERTAIN) for _ in range(2)]
    errors = "".join(run.communicate(timeout=900)[1] for run in runs)
    assert sorted(run.returncode for run in runs) == [0, 2] and errors.count("\n") == 1, errors
    assert verdicts_in(tmp_path / "out") == tangle[1]
    published = [tmp_path / "out", *(tmp_path / "out").rglob("*")]
    assert all(path.stat().st_mode & 0o777 == (0o755 if path.is_dir() else 0o644) for path in published)


def test_a_closed_pipe_stops_the_run(start, tangle, tmp_path):
    process = start(*NEARDUP, "dedup", tangle[0], "out")
    wait_for(process, "started")
    (jvm,) = descendants_running(process, "SparkSubmit")[:1]
    process.stdout.close()
    assert process.wait(900) == 1 and process.stderr.read().startswith("neardup: stopped, because nothing reads")
    assert not jvm.is_running() and names_in(tmp_path / "out") == ["_neardup"]


def test_a_full_disk_is_named_and_freed(start, tangle, tmp_path):
    own_mounts = "unshare", "--map-root-user", "--mount"
    if subprocess.run(["env", *own_mounts, "true"], capture_output=True).returncode:
        pytest.skip("this machine lets no test mount a small disk")
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=12k none disk && "$@"; status=$?; ls -A disk > left; exit $status'
    process = start(*own_mounts, "sh", "-c", script, "-", *NEARDUP, "dedup", tangle[0], "disk/out")
    assert "a disk is full" in one_line(process, 2) and not (tmp_path / "left").read_text()


def test_a_row_that_fails_an_expression_is_in_no_message_or_log(start, tmp_path, temporary):
    source = write_rows(tmp_path / "in.parquet", ["private words"])
    flags = "--where", "cast(text as int) > 0", "--conf", "spark.sql.ansi.enabled=true"
    message = one_line(start(*NEARDUP, "dedup", source, "out", *flags), 2)
    assert "--where" in message and "private" not in message and not names_in(temporary)


def test_a_bad_setting_is_named_and_its_value_is_in_no_log(start, tangle, temporary):
    process = start(*NEARDUP, "dedup", tangle[0], "out", "--conf", "spark.task.cpus=hunter2")
    message = one_line(process, 2)
    (log,) = temporary.iterdir()
    assert "spark.task.cpus" in message and str(log) in message and is_private(log)
    assert "***" in log.read_text() and "hunter2" not in message + log.read_text()
