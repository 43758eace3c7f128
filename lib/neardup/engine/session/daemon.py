"""Local mode's parent of the Python workers: PySpark's own, after loading once what every worker would load.

Loading takes two seconds, and Spark starts its daemon only for the first task. So the command starts a stand-by
beside the JVM, and the daemon that Spark starts hands its pipes over to that.
"""

import gc
import json
import os
import select
import socket
import sys
from importlib import import_module

from neardup.engine.session.workers import prefer_installed_pyspark

STAND_BY_ADDRESS = "NEARDUP_STAND_BY"


def load(warm_up_module: str) -> None:
    """Import what every worker would, and run that module's `warm_up`."""
    prefer_installed_pyspark()
    gc.disable()
    import pyspark.daemon
    import pyspark.worker  # noqa: F401

    import_module(warm_up_module).warm_up()
    gc.freeze()  # PySpark collects garbage after every task, and need not look at all this again
    gc.enable()


def stand_by(listener: socket.socket) -> None:
    """Fork a daemon for each hand-over, until the command that started this process ends and so closes stdin."""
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
    """Pass this process's pipes to the stand-by, and wait until the daemon that it forks has ended."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"-"], [0, 1, 2])
        connection.sendall(json.dumps([sys.argv, dict(os.environ)]).encode() + b"\n")
        connection.recv(1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--stand-by"]:
        load("neardup.stages.signing.warm_up")
        stand_by(socket.socket(fileno=int(sys.argv[2])))
    else:
        hand_over(os.environ[STAND_BY_ADDRESS])
