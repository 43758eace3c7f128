"""The interface of a file system: what we do to named files and folders that Spark cannot do for us."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from neardup.errors import InputError, full_disk
from neardup.paths import parent_of


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int
    modified: int  # nanoseconds since 1970

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class FileSystem(ABC):
    """Files by path. A failure for lack of a file or of permission is an InputError that names the path."""

    @abstractmethod
    def qualify(self, path: str) -> str:
        """Spell a path in the one way: scheme://authority/absolute, local links resolved, no trailing slash."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """Describe what is at the path, if anything."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """List what a folder holds, by name; nothing if it is absent. Each path starts with `folder` as given."""

    @abstractmethod
    def read_bytes(self, path: str, limit: int | None = None, offset: int = 0) -> bytes: ...

    @abstractmethod
    def write_bytes(self, path: str, data: bytes) -> None:
        """Create or replace a file, and its folder if need be. Readers never see half of it."""

    @abstractmethod
    def create_new(self, path: str, data: bytes) -> bool:
        """Write a file unless it exists, and say whether this call did. See `creates_exclusively`."""

    @abstractmethod
    def creates_exclusively(self, folder: str) -> bool:
        """Whether, of two `create_new` calls in this folder at once, only one can win. This may write a probe there."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds, if it is there."""

    @abstractmethod
    def make_folder(self, path: str) -> None: ...

    @abstractmethod
    def make_private_folder(self, path: str) -> None:
        """Make a folder that only its owner may enter, where there are permissions. Its parents are made as usual."""

    @abstractmethod
    def _rename(self, source: str, target: str) -> None: ...

    def exists(self, path: str) -> bool:
        return self.entry(path) is not None

    def is_folder(self, path: str) -> bool:
        entry = self.entry(path)
        return entry is not None and entry.is_folder

    def children(self, path: str) -> list[str]:
        return [entry.name for entry in self.entries(path)]

    def move(self, source: str, target: str) -> None:
        """Give a file or folder a name that is free. File systems disagree on what a taken one means."""
        if not self.exists(source):
            raise InputError(f"cannot move {source}: it does not exist.")
        if self.exists(target):
            raise InputError(f"cannot move {source} to {target}, which exists.")
        self.make_folder(parent_of(self.qualify(target)))
        self._rename(source, target)


@contextmanager
def explaining_os_errors(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_disk(f"cannot {action} {path}: {cause}") from None
        raise InputError(f"cannot {action} {path}: {cause}. Check the path and its permissions.") from None
