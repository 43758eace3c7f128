import json

import pytest

from neardup.engine.session import formats
from neardup.engine.session.formats import EXTENSIONS, PACKAGES, SESSION_CATALOG, format_settings
from neardup.errors import InputError

CATALOG = {"spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog"}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    (tmp_path / "table/_delta_log").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)

    def of(paths, given=None, spark="4.1.0", delta="4.4.1"):
        def version(_name):
            if not delta:
                raise formats.metadata.PackageNotFoundError
            return delta

        monkeypatch.setattr(formats.metadata, "version", version)
        return format_settings(paths, given or {}, tmp_path, spark)

    return of


def test_plain_local_files_need_no_runtime(settings):
    assert settings({"INPUT": "files", "OUTPUT": "s3a://bucket/out"}, CATALOG) == {}
    assert settings({"INPUT": "s3a://bucket/in"}, delta=None) == {}


@pytest.mark.parametrize(
    ("spark", "delta", "package"),
    [("3.5.3", "3.3.2", "2.12:3.3.2"), ("4.0.1", "4.0.1", "2.13:4.0.1"), ("4.2.0", "4.4.1", "4.2_2.13:4.4.1")],
)
def test_the_delta_runtime_matches_what_is_installed(settings, spark, delta, package):
    assert settings({"INPUT": "table"}, spark=spark, delta=delta)[PACKAGES] == f"io.delta:delta-spark_{package}"


def test_a_report_loads_what_its_run_read(settings, tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"input": (tmp_path / "table").as_uri()}))
    assert "delta" in settings({"OUTPUT": "."})[PACKAGES]
    assert settings({"OUTPUT": ".", "input": "files"}) == {}


def test_the_users_own_packages_extensions_and_catalog_stay(settings):
    given = CATALOG | {PACKAGES: "io.delta:delta-spark_2.13:4.0.0", EXTENSIONS: "Mine", SESSION_CATALOG: "Theirs"}
    found = settings({"INPUT": "table:lake.rows"}, given)
    assert [name.split(":")[1] for name in found[PACKAGES].split(",")] == [
        "delta-spark_2.13",
        "iceberg-spark-runtime-4.1_2.13",
    ]
    assert found[EXTENSIONS].startswith("Mine,io.delta") and found[SESSION_CATALOG] == "Theirs"


@pytest.mark.parametrize(
    ("paths", "extra"),
    [({"INPUT": "table"}, "delta"), ({"SOURCE": "files", "TARGET": "new"}, "delta"), ({"INPUT": "table:t"}, "iceberg")],
)
def test_without_the_extra_the_message_says_what_to_install(settings, paths, extra):
    with pytest.raises(InputError, match=rf"Install neardup with its \[{extra}\] extra"):
        settings(paths, CATALOG, spark="4.3.0", delta=None)
