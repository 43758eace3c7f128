import pytest

from neardup.errors import InputError
from neardup.session.java import require_java
from neardup.session.local import GB, is_small, local_sizing
from tests.files import write_rows


def test_missing_java_gets_a_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match=r"none in JAVA_HOME .* Install Java 17"):
        require_java("4.0.0")


@pytest.mark.parametrize(("spark_version", "java", "major"), [("4.1.0", "1.8.0_402", 8), ("3.5.1", "21.0.2", 21)])
def test_unsupported_java_gets_a_remedy(monkeypatch, tmp_path, spark_version, java, major):
    program = tmp_path / "bin/java"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match=f"not {major}. Install Java 17"):
        require_java(spark_version)


@pytest.mark.parametrize(("cores", "gigabytes", "tasks", "heap"), [(2, 24, 2, 4096), (16, 8, 4, 4096), (4, 1, 1, 1024)])
def test_local_mode_fits_the_machine(cores, gigabytes, tasks, heap):
    assert local_sizing(cores, gigabytes * GB) == (tasks, heap)


def test_an_input_is_small_by_its_rows_and_only_if_it_is_local(tmp_path):
    few, many = (
        write_rows(tmp_path / "few/0.parquet", ["a"]),
        write_rows(tmp_path / "many/0.parquet", flag=[True] * 2_000_000),
    )
    assert is_small([str(few), str(tmp_path / "new")])
    assert not is_small([str(few), str(many.parent)]) and not is_small(["s3a://bucket/key"])
