import shutil
import sys
import tempfile

import pytest

from neardup.engine.session.java import require_java
from neardup.engine.session.local import GB, HUGE_ROW_BYTES, local_sizing, survey
from neardup.engine.session.log import spark_log
from neardup.errors import InputError
from neardup.settings.running import Connecting
from tests.files import write_rows


@pytest.fixture
def use_as_java(monkeypatch, tmp_path):
    def use(script):
        program = tmp_path / "bin/java"
        program.parent.mkdir()
        program.write_text(script)
        program.chmod(0o755)
        monkeypatch.setenv("JAVA_HOME", str(tmp_path))

    return use


def test_missing_java_gets_a_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match=r"none in JAVA_HOME .* Install Java 17"):
        require_java("4.0.0")


@pytest.mark.parametrize(
    ("spark_version", "said", "cause"),
    [
        ("4.1.0", 'openjdk version "1.8.0_402"', "not 8"),
        ("3.5.1", 'openjdk version "21.0.2"', "not 21"),
        ("4.1.0", "Unrecognized option: -Xfast", "does not start: Unrecognized option: -Xfast"),
    ],
)
def test_unsupported_java_gets_a_remedy(use_as_java, spark_version, said, cause):
    use_as_java(f"#!/bin/sh\necho '{said}' >&2\n")
    with pytest.raises(InputError, match=f"{cause}. Install Java 17"):
        require_java(spark_version)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_java_that_cannot_start_under_a_limit_on_memory_gets_a_message_about_memory(use_as_java, tmp_path):
    use_as_java(f'#!/bin/sh\nulimit -v 1000000\ncd "{tmp_path}"\nexec "{shutil.which("java")}" "$@"\n')
    with pytest.raises(InputError, match=r"cannot get the memory .* `ulimit -v`"):
        require_java("4.1.0")


def test_a_heap_that_java_cannot_reserve_gets_the_same_message(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError, match="cannot get the memory"), spark_log(Connecting()) as log:
        log.write("Error occurred during initialization of VM\nCould not reserve enough space for object heap")
        raise RuntimeError("Java gateway process exited")


@pytest.mark.parametrize(("cores", "gigabytes", "tasks", "heap"), [(2, 24, 2, 4096), (16, 8, 4, 4096), (4, 1, 1, 1024)])
def test_local_mode_fits_the_machine(cores, gigabytes, tasks, heap):
    assert local_sizing(cores, gigabytes * GB) == (tasks, heap)


def test_an_input_is_small_by_its_rows_and_only_if_it_is_local(tmp_path):
    few, many = (
        write_rows(tmp_path / "few/0.parquet", ["a"]),
        write_rows(tmp_path / "many/0.parquet", flag=[True] * 2_000_000),
    )
    assert survey([str(few), str(tmp_path / "new")]).is_small
    assert not survey([str(few), str(many.parent)]).is_small and not survey(["s3a://bucket/key"]).is_small


def test_a_file_that_may_hold_a_huge_row_gets_a_larger_heap(tmp_path):
    assert survey([str(write_rows(tmp_path / "0.parquet", ["x" * 200_000_000]))]).most_row_bytes > HUGE_ROW_BYTES
    assert local_sizing(2, 24 * GB, huge_rows=True) == (2, 10240)
