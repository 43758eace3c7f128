"""Local mode's parent of the Python workers: PySpark's own, after loading once what every worker would load.

Loading takes two seconds, and Spark starts its daemon only for the first task. So the command starts a stand-by
beside the JVM, and the daemon that Spark starts hands its pipes over to that.
"""

import gc
import json
import os
import re
import select
import socket
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder

STAND_BY_ADDRESS = "NEARDUP_STAND_BY"


def prefer_installed_pyspark() -> None:
    """Spark puts PySpark first on the path as a zip of sources, which every process would compile."""
    others = [entry for entry in sys.path if not re.search(r"/(pyspark|py4j-[^/]*)\.zip$|\.jar$", entry)]
    if all(PathFinder.find_spec(name, others) for name in ("pyspark", "py4j")):
        sys.path = others


def load(is_wanted: Callable[[], object]) -> None:
    prefer_installed_pyspark()
    gc.disable()
    import pyspark.daemon
    import pyspark.worker  # noqa: F401

    import neardup.stages.decide  # noqa: F401
    from neardup.stages.rehearsal import rehearse

    for _ in rehearse():
        if is_wanted():
            break
    gc.freeze()  # PySpark collects garbage after every task, and need not look at all this again
    gc.enable()


def stand_by(listener: socket.socket) -> None:
    """Fork a daemon for each hand-over, until the command that started this process ends and so closes stdin."""
    load(is_wanted=lambda: select.select([listener.fileno(), 0], [], [], 0)[0])
    while 0 not in select.select([listener.fileno(), 0], [], [])[0]:
        caller, _ = listener.accept()
        _, pipes, _, _ = socket.recv_fds(caller, 1, 3)
        if os.fork() == 0:
            listener.close()
            for number, pipe in enumerate(pipes):
                os.dup2(pipe, number)
                os.close(pipe)
            sys.argv, environment = json.loads(caller.makefile().readline())
            os.environ.update(environment)
            from pyspark.daemon import manager

            manager()
        for pipe in (*pipes, caller.detach()):
            os.close(pipe)


def hand_over(address: str) -> None:
    """Returns when the forked daemon has ended."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"-"], [0, 1, 2])
        connection.sendall(json.dumps([sys.argv, dict(os.environ)]).encode() + b"\n")
        connection.recv(1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--stand-by"]:
        stand_by(socket.socket(fileno=int(sys.argv[2])))
    else:
        hand_over(os.environ[STAND_BY_ADDRESS])
