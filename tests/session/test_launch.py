import pytest

from neardup.errors import InputError
from neardup.session.java import require_java
from neardup.session.launch import GB, local_sizing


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


@pytest.mark.parametrize(
    ("cores", "gigabytes", "master", "heap"),
    [(2, 24, "local[2]", "4096m"), (16, 8, "local[4]", "4096m"), (4, 1, "local[1]", "1024m")],
)
def test_local_mode_fits_the_machine(cores, gigabytes, master, heap):
    assert local_sizing(cores, gigabytes * GB) == {"spark.master": master, "spark.driver.memory": heap}
