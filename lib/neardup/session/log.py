"""Spark's log: a file that only its owner can read, which is kept only if it explains a failure."""

import os
import re
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from neardup.errors import Failure, InputError, full_disk
from neardup.settings.base import hide
from neardup.settings.running import Connecting

_EXPLANATIONS = {
    r"(?:unresolved dependency|download failed): ([^\s:!]+)": (
        "Spark could not fetch {}. Name a Maven repository that this machine reaches with "
        "--conf spark.jars.repositories=URL, or the jars with --conf spark.jars=FILES."
    ),
    r"No space left on device": str(full_disk("No space left on device")),
    r"java\.lang\.OutOfMemoryError": (
        "Spark ran out of memory. Very large rows or row groups need up to 4 GB a task: run fewer at once with "
        "--master 'local[1]', or give more with --conf spark.driver.memory=SIZE."
    ),
}


class NotStartedError(Exception):
    """Spark failed to start with the user's settings."""


@contextmanager
def spark_log(options: Connecting) -> Iterator[IO[str]]:
    """An error of Spark's goes there too, since it is long and may quote a row."""
    with tempfile.NamedTemporaryFile("w", prefix="neardup-spark-", suffix=".log", delete=False) as log:
        is_kept = False
        try:
            yield log
        except (InputError, Failure):
            raise
        except Exception as error:
            is_kept, path = True, Path(log.name)
            text = hide(options.unrecorded().values(), path.read_text(errors="replace") + traceback.format_exc())
            with suppress(OSError):
                path.write_text(text)
            where = f"Spark's log is in {log.name}"
            for sign, explanation in _EXPLANATIONS.items():
                if found := re.search(sign, text):
                    raise InputError(f"{explanation.format(*found.groups())} {where}") from None
            if isinstance(error, NotStartedError):
                raise InputError(f"Spark does not start with the given {error}. Check the values. {where}") from None
            raise Failure(
                f"the run failed with {type(error).__name__}. {where}, and ends with the traceback."
            ) from None
        finally:
            if not is_kept:
                os.unlink(log.name)
