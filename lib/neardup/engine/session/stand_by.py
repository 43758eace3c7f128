"""Starting the stand-by of `neardup.engine.session.daemon`, which loads the workers' libraries while the JVM starts."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyspark

from neardup.engine.session.daemon import STAND_BY_ADDRESS
from neardup.engine.session.local import WORKER_ENVIRONMENT

# The stand-by calls into PySpark's own daemon, which is no public interface. Later versions get stock workers.
NEWEST_TESTED = (4, 3)


@contextmanager
def daemon_standing_by(log: IO[str] | None = None) -> Iterator[dict[str, str]]:
    """Start the stand-by, and yield the settings that lead Spark to it and to its workers."""
    # Elsewhere it is not safe to fork once native libraries are loaded.
    if sys.platform != "linux" or tuple(map(int, pyspark.__version__.split(".")[:2])) > NEWEST_TESTED:
        yield {}
        return
    # In a folder of its own, which no other user can enter. The name of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="neardup-", dir="/tmp" if os.access("/tmp", os.W_OK) else None) as folder:
        with socket.create_server(f"{folder}/daemon", family=socket.AF_UNIX) as listener:  # type: ignore[arg-type]
            process = subprocess.Popen(
                [sys.executable, "-m", "neardup.engine.session.daemon", "--stand-by", str(listener.fileno())],
                env=os.environ | WORKER_ENVIRONMENT | {"PYTHONHASHSEED": "0"},
                pass_fds=[listener.fileno()],
                start_new_session=True,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        try:
            yield {
                "spark.python.daemon.module": "neardup.engine.session.daemon",
                f"spark.executorEnv.{STAND_BY_ADDRESS}": f"{folder}/daemon",
                # From Spark 4.1. They cost less than loopback TCP.
                "spark.python.unix.domain.socket.enabled": "true",
                "spark.python.unix.domain.socket.dir": folder,
            }
        finally:
            process.kill()
            process.wait()
