"""How a command ends early: in one line, with no row's text and no secret in it."""

import logging
import os
import signal
import socketserver
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """After Ctrl-C or SIGTERM, whatever fails on the way out is the interruption."""
    received = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        yield
    except Exception:
        if received:
            raise KeyboardInterrupt from None
        raise


@contextmanager
def keeping_signals() -> Iterator[None]:
    """A new SparkContext takes over Ctrl-C, with a handler that calls the JVM in the middle of another call."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


def silence_pyspark() -> None:
    """It logs errors with the row in them, and prints a traceback from each thread that finds the JVM gone."""
    logging.disable()
    socketserver.BaseServer.handle_error = lambda *_: None  # type: ignore[method-assign, assignment]


def drop_unwritten_output() -> None:
    """Else Python's exit would try a closed or full stdout once more, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
