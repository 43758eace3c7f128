"""The jars that the lake tests need. Run as a module, this fetches them, so that no test needs the network."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyspark

from neardup.session.formats import delta_package, iceberg_package

SPARK_HOME = Path(pyspark.__file__).parent
HADOOP_VERSION = next(SPARK_HOME.glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]


def folder_of(profile):
    return Path(sys.prefix, f"hadoop-{HADOOP_VERSION}-{profile}")


def class_path(profile):
    assert folder_of(profile).is_dir(), f"run `python -m {__name__} {profile}`, as `make test-lake` does"
    return f"{folder_of(profile)}/*"


def fetch_hadoop(profile):
    """Into a repository of its own: Spark reads the user's, and fails on a description there that lacks its jar."""
    properties = {
        "hadoop.version": HADOOP_VERSION,
        "maven.repo.local": Path.home() / ".cache/neardup-test-jars",
        "outputDirectory": folder_of(profile),
        "includeScope": "runtime",
    }
    maven = ["mvn", "--quiet", "--batch-mode", "--file", Path(__file__).with_name("pom.xml"), f"-P{profile}"]
    defined = [f"-D{name}={value}" for name, value in properties.items()]
    subprocess.run([*maven, *defined, "dependency:copy-dependencies"], check=True)


def fetch_runtime(table_format):
    """Into Spark's own cache, where the `neardup` command finds it."""
    package = {"delta": delta_package, "iceberg": iceberg_package}[table_format](pyspark.__version__[:3])
    environment = os.environ | {"SPARK_HOME": str(SPARK_HOME), "PYSPARK_PYTHON": sys.executable}
    with tempfile.NamedTemporaryFile(suffix=".py") as empty_job:
        submit = [SPARK_HOME / "bin/spark-submit", "--packages", package, empty_job.name]
        subprocess.run(submit, env=environment, check=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        (fetch_runtime if name in ("delta", "iceberg") else fetch_hadoop)(name)
