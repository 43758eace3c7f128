import json
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from neardup.io.fs import filesystem_for
from neardup.io.writers import claim
from neardup.io.writers.claim import Claim

HOLD = """
import sys
from neardup.io.writers.claim import Claim
from neardup.io.fs import filesystem_for
print(Claim(filesystem_for(None, sys.argv[1]), sys.argv[1]).take(), flush=True)
input()
"""


@pytest.fixture
def new_claim(tmp_path):
    return lambda: Claim(filesystem_for(None, str(tmp_path)), f"{tmp_path}/owner")


def test_a_claim_lasts_as_long_as_its_process(new_claim, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path / "owner"], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"True"
        assert not new_claim().take()
        holder.kill()
    assert new_claim().take()


def test_a_claim_from_another_machine_lasts_while_it_is_renewed(new_claim, tmp_path, monkeypatch):
    owner = tmp_path / "owner"

    def renew(_seconds=None):
        owner.write_text(json.dumps({"run": "theirs", "machine": "elsewhere", "renewed": time.time()}))

    renew()
    with monkeypatch.context() as patch:
        # Not time.sleep itself, which Spark's threads call too.
        patch.setattr(claim, "time", SimpleNamespace(**{**vars(time), "sleep": renew}))
        assert not new_claim().take()
    monkeypatch.setattr(claim, "RENEWAL_SECONDS", 0.02)
    with (ours := new_claim()).renewed():
        assert ours.take() and ours.is_held()
        first, deadline = owner.read_text(), time.time() + 300
        while owner.read_text() == first:
            assert time.time() < deadline
            time.sleep(0.01)


def test_a_lone_run_holds_its_claim_while_viewfs_replaces_it(spark, viewfs, monkeypatch):
    files, is_deleted, has_looked = filesystem_for(spark, viewfs), threading.Event(), threading.Event()
    write_bytes = files.write_bytes

    def replace_slowly(path, data):
        """As viewfs does, with time to look between its two steps."""
        files.delete(path)
        is_deleted.set()
        has_looked.wait(0.5)
        write_bytes(path, data)

    monkeypatch.setattr(claim, "RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(files, "write_bytes", replace_slowly)
    with (ours := Claim(files, f"{viewfs}/owner")).renewed():
        assert ours.take() and is_deleted.wait(300)
        assert ours.is_held()
        has_looked.set()


def test_a_claim_outlasts_a_renewal_that_fails_between_delete_and_rename(tmp_path, monkeypatch):
    files, failed = filesystem_for(None, str(tmp_path)), threading.Event()

    def delete_and_fail(path, _data):
        files.delete(path)
        failed.set()
        raise OSError

    monkeypatch.setattr(claim, "RENEWAL_SECONDS", 0.001)
    monkeypatch.setattr(files, "write_bytes", delete_and_fail)
    with (ours := Claim(files, f"{tmp_path}/owner")).renewed():
        assert ours.take() and failed.wait(300)
        assert ours.is_held()
