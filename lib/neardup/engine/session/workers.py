"""Which PySpark the driver and its local workers import."""

import os
import re
import sys
import sysconfig
from importlib.machinery import PathFinder
from pathlib import Path


def runs_installed_pyspark() -> bool:
    """Whether SPARK_HOME is this Python's own PySpark."""
    return Path(os.environ.get("SPARK_HOME", "")).resolve() == Path(sysconfig.get_path("purelib"), "pyspark").resolve()


def prefer_installed_pyspark() -> None:
    """Take Spark's zip of PySpark off the path if the same is installed, for every process would compile it."""
    others = [entry for entry in sys.path if not re.search(r"/(pyspark|py4j-[^/]*)\.zip$|\.jar$", entry)]
    if all(PathFinder.find_spec(name, others) for name in ("pyspark", "py4j")):
        sys.path = others
