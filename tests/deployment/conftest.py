import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

from tests.files import write_tangle

TOOLS, SPARK_HOME = Path(sys.executable).parent, Path(pyspark.__file__).parent


@pytest.fixture
def tangle(tmp_path):
    return write_tangle(tmp_path / "in.parquet")


@pytest.fixture
def start(tmp_path):
    """Start a process outside the checkout, in a group of its own."""
    scala = next(SPARK_HOME.glob("jars/scala-library-*.jar")).name.split("-")[2][:4]
    base = {
        "PATH": f"{TOOLS}:{os.environ['PATH']}",
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_SCALA_VERSION": scala,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }
    started = []

    def run(*command, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            list(map(str, command)), cwd=tmp_path, env=os.environ | base | environment, start_new_session=True, **pipes
        )
        started.append(process)
        return process

    yield run
    for process in started:
        process.kill()
