"""The jars that the lake tests need. Run as a module, this fetches them, so that no test needs the network."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyspark

from neardup.engine.session.formats import delta_package, iceberg_package
from neardup.engine.session.s3 import committer_package
from tests.processes import ENVIRONMENT, SPARK_HOME, conf_flags

HADOOP_VERSION = next(SPARK_HOME.glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]
# The tests have it on the class path already, and Spark would copy its hundreds of megabytes at every start.
SDK = "software.amazon.awssdk:bundle,com.amazonaws:aws-java-sdk-bundle"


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


def fetch_package(package):
    """Into Spark's own cache, where the `neardup` command finds it."""
    settings = {"spark.jars.packages": package, "spark.jars.excludes": SDK}
    settings |= committer_package(settings, pyspark.__version__)
    with tempfile.NamedTemporaryFile(suffix=".py") as job:
        submit = [SPARK_HOME / "bin/spark-submit", *conf_flags(settings), job.name]
        subprocess.run(submit, env=os.environ | ENVIRONMENT, check=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if name in ("delta", "iceberg"):
            fetch_package((delta_package if name == "delta" else iceberg_package)(pyspark.__version__[:3]))
        else:
            fetch_hadoop(name)
        if name == "s3":
            fetch_package(f"org.apache.hadoop:hadoop-aws:{HADOOP_VERSION}")
