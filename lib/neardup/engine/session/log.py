"""Spark's log: a file without a name, of which a private copy is kept only if it explains a failure."""

import re
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from neardup.engine.session.java import NO_ROOM, NO_ROOM_REMEDY
from neardup.errors import Failure, InputError, full_disk
from neardup.settings.base import hide
from neardup.settings.running import Connecting

_EXPLANATIONS = {
    r"(?:unresolved dependency|download failed): ([^\s:!]+)": (
        "Spark could not fetch {}. Name a Maven repository that this machine reaches with "
        "--conf spark.jars.repositories=URL, or the jars with --conf spark.jars=FILES."
    ),
    NO_ROOM: NO_ROOM_REMEDY,
    r"java\.lang\.OutOfMemoryError": (
        "Spark ran out of memory. Very large rows or row groups need up to 4 GB a task: run fewer at once with "
        "--master 'local[1]', or give more with --conf spark.driver.memory=SIZE."
    ),
}


class NotStartedError(Exception):
    """Spark failed to start with the user's settings."""


@contextmanager
def spark_log(options: Connecting) -> Iterator[IO[str]]:
    """Open the log, and turn an error into a short message. Its text needs the JVM, so end this block first."""
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        try:
            yield log
        except (InputError, Failure):
            raise
        except Exception as error:
            if "\nKeyboardInterrupt\n" in traceback.format_exc():  # tidying up met the JVM that Ctrl-C had ended
                raise KeyboardInterrupt from None
            log.seek(0)
            text = hide(options.unrecorded().values(), log.read() + traceback.format_exc())
            if "No space left on device" in text:
                raise full_disk("No space left on device") from None
            with tempfile.NamedTemporaryFile("w", prefix="neardup-spark-", suffix=".log", delete=False) as kept:
                kept.write(text)
            where = f"Spark's log is in {kept.name}"
            for sign, explanation in _EXPLANATIONS.items():
                if found := re.search(sign, text):
                    raise InputError(f"{explanation.format(*found.groups())} {where}") from None
            if isinstance(error, NotStartedError):
                raise InputError(f"Spark does not start with the given {error}. Check the values. {where}") from None
            raise Failure(f"the run failed with {type(error).__name__}. {where}, which ends with the cause.") from None
