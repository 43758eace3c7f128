"""The runtimes of Delta and Iceberg, which Spark fetches and loads for a command that may meet such a table."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from neardup.errors import missing_runtime
from neardup.names import TABLE_PREFIX

PACKAGES, EXTENSIONS, SESSION_CATALOG = "spark.jars.packages", "spark.sql.extensions", "spark.sql.catalog.spark_catalog"
ICEBERG_VERSION, ICEBERG_SPARKS = "1.12.0", ("3.5", "4.0", "4.1")
_DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_DELTA_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
_ICEBERG_EXTENSION = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"


def format_settings(
    paths: Mapping[str, str], given: Mapping[str, str], spark_home: Path, spark_version: str
) -> dict[str, str]:
    """Choose what to set beside the user's `given` settings. A runtime that those or Spark's jars bring stays.

    `paths` are the command's, by the names that its help gives them.
    """
    release = ".".join(spark_version.split(".")[:2])
    jars = [given.get(key, "") for key in (PACKAGES, "spark.jars", "spark.driver.extraClassPath")]
    brought = " ".join([*jars, *(jar.name for jar in (spark_home / "jars").glob("*.jar"))])
    settings: dict[str, str] = {}

    def add(key: str, value: str) -> None:
        present = filter(None, settings.get(key, given.get(key, "")).split(","))
        settings[key] = ",".join(dict.fromkeys([*present, value]))

    locations = [path for name, path in paths.items() if name not in ("OUTPUT", "STORE")]
    if "INPUT" not in paths and "OUTPUT" in paths and "STORE" not in paths:
        locations += _inputs_of_result(paths["OUTPUT"], paths)
    writes_delta = not paths.get("TARGET", TABLE_PREFIX).startswith(TABLE_PREFIX)
    needs_delta = writes_delta or any(map(_is_delta_folder, locations))
    may_meet_table = needs_delta or any(re.match(rf"{TABLE_PREFIX}|(?!file:)\w+:/", path) for path in locations)
    package = None if "delta-spark" in brought else delta_package(release)
    if may_meet_table and (package or "delta-spark" in brought):
        if package:
            add(PACKAGES, package)
        add(EXTENSIONS, _DELTA_EXTENSION)
        settings[SESSION_CATALOG] = given.get(SESSION_CATALOG, _DELTA_CATALOG)
    elif needs_delta:
        raise missing_runtime("delta")

    # An Iceberg table is reached only through a catalog, which a setting must name.
    if may_meet_table and any("org.apache.iceberg" in value for value in given.values()):
        if "iceberg-spark" not in brought:
            add(PACKAGES, iceberg_package(release))
        add(EXTENSIONS, _ICEBERG_EXTENSION)
    return settings


def delta_package(release: str) -> str | None:
    """The Maven coordinates that go with the installed delta-spark, if there is one."""
    try:
        version = metadata.version("delta-spark")
    except metadata.PackageNotFoundError:
        return None
    has_build_for_each_spark = tuple(map(int, version.split(".")[:2])) >= (4, 1)
    return f"io.delta:delta-spark{f'_{release}' if has_build_for_each_spark else ''}_{scala_of(release)}:{version}"


def iceberg_package(release: str) -> str:
    if release not in ICEBERG_SPARKS:
        raise missing_runtime("iceberg")
    return f"org.apache.iceberg:iceberg-spark-runtime-{release}_{scala_of(release)}:{ICEBERG_VERSION}"


def scala_of(release: str) -> str:
    return "2.12" if release.startswith("3.") else "2.13"


def _local(path: str) -> str:
    return re.sub("^file:(//)?", "", path)


def _is_delta_folder(path: str) -> bool:
    return os.path.isdir(f"{_local(path)}/_delta_log")


def _inputs_of_result(path: str, moved: Mapping[str, str]) -> list[str]:
    """List the inputs that `report` and `explain` will open again. A remote result may name anything."""
    with suppress(OSError, ValueError, AttributeError):
        summary = json.loads(Path(_local(path), "summary.json").read_bytes())
        return [str(summary[side]) for side in ("input", "reference") if side in summary and side not in moved]
    return [path]
