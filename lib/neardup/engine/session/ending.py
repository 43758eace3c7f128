"""How a command ends early: in one line, with no row's text and no secret in it."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Turn Ctrl-C and SIGTERM into KeyboardInterrupt, and so too whatever then fails on the way out."""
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
    """Put our handler of Ctrl-C back. A new SparkContext installs one that calls the JVM in the middle of a call."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def without_library_logs() -> Iterator[None]:
    """Give log records a handler that drops them. Without one, py4j prints a traceback when it finds the JVM gone."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def silence_accumulators(context: Any) -> None:
    """Keep the thread that collects our session's accumulators from printing a traceback when the JVM ends."""
    context._accumulatorServer.handle_error = lambda *_: None


def drop_unwritten_output() -> None:
    """Discard what a closed or full stdout cannot take, lest Python's exit try once more and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
