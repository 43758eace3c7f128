"""Stop a run dead at one of its changes to the file system, as a kill would: nothing gets to clean up."""

from contextlib import contextmanager, suppress

import pytest

from neardup.io.fs.arrow import ArrowFileSystem
from neardup.store.tables import Segment

WRITES = [(ArrowFileSystem, name) for name in ("write_bytes", "create_new", "delete", "move")] + [(Segment, "write")]


class Crash(BaseException):
    pass


@contextmanager
def crashing(at, counted=lambda name, path: True):
    """Crash in place of the counted write number `at`. Yields the list of counted writes that were reached."""
    reached = []

    def guard(name, write):
        def guarded(self, path, *arguments, **options):
            if len(reached) <= at and counted(name, path):
                reached.append((name, path))
            if len(reached) > at:
                raise Crash
            return write(self, path, *arguments, **options)

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in WRITES:
            patch.setattr(owner, name, guard(name, getattr(owner, name)))
        with suppress(Crash):
            yield reached
