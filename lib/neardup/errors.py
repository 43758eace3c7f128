"""The one error that users can fix, and its way back from an executor."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Spark hands the driver only the text of an executor's error, so the message is fenced inside that text.
OPEN, CLOSE = "[neardup[", "]neardup]"
_FENCED = re.compile(f"{re.escape(OPEN)}(.*?){re.escape(CLOSE)}", re.DOTALL)
_MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)")
_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|DSQuotaExceededException")


class Failure(Exception):
    """A command cannot go on, though its input is not at fault. The message is all that there is to say."""


class InputError(ValueError):
    """The input or the options are at fault, or a guard stopped the run. The message names cause and remedy."""


def missing_runtime(table_format: str) -> InputError:
    """Make the error for a Spark that lacks "delta" or "iceberg"."""
    return InputError(
        f"this Spark has no runtime for {table_format.title()} tables. Install neardup with its [{table_format}] extra "
        f'(pip install ".[{table_format}]"), and the `neardup` command loads it. On a cluster, add it to Spark.'
    )


@contextmanager
def on_executor() -> Iterator[None]:
    """Fence an InputError raised in a Spark task, for `from_executors` to find."""
    try:
        yield
    except InputError as error:
        raise RuntimeError(f"{OPEN}{error}{CLOSE}") from None


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except (InputError, Failure):
        raise
    except Exception as error:
        if full := _FULL_DISK.search(str(error)):
            raise full_disk(full[0]) from None
        raise


def full_disk(cause: str) -> InputError:
    return InputError(
        f"a disk is full ({cause}). Free some space, or move OUTPUT, --scratch or Spark's temporary files "
        "($TMPDIR, or spark.local.dir) to a larger one."
    )


@contextmanager
def from_executors() -> Iterator[None]:
    """Raise on the driver the InputError that failed a Spark task."""
    try:
        yield
    except Exception as error:
        if fenced := _FENCED.search(str(error)):
            raise InputError(fenced[1]) from None
        if missing := _MISSING_MODULE.search(str(error)):
            raise InputError(
                f'the executors\' Python has no "{missing[1]}". Install neardup and its dependencies there, '
                "or ship the environment from `make dist` with --archives."
            ) from None
        raise
