"""Named files and folders, which Spark itself cannot write, move or delete.

A path is a plain string, as Hadoop takes it: a space or a % in it stands for itself.
"""

import errno
import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from neardup.errors import InputError, full_disk

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_URI = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?=/)(?://([^/]*))?)?(.*)", re.DOTALL)


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int
    modified: int  # nanoseconds since 1970

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class FileSystem(ABC):
    """A failure for lack of a file or of permission is an InputError that names the path."""

    @abstractmethod
    def qualify(self, path: str) -> str:
        """The one spelling of a path: scheme://authority/absolute, local links resolved, no trailing slash."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """What is at the path, if anything."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, by name; nothing if it is absent. Each path starts with `folder` as given."""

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
        """Only its owner may enter it, where the file system has permissions. Missing parents are made as usual."""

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


def filesystem_for(spark: "SparkSession | None", path: str) -> FileSystem:
    """Hadoop's, which has the cluster's credentials, or Arrow's where there is no JVM to ask, as on Spark Connect.

    Local paths always take Arrow's: Hadoop forks a process for each local file that it creates.
    """
    from neardup.io.arrow_filesystem import ArrowFileSystem, MountedDbfs

    scheme, authority, _ = split_uri(path)
    if scheme != "file" and spark:
        from neardup.io.hadoop_filesystem import HadoopFileSystem
        from neardup.io.tuning import context_of

        if context_of(spark) and not (hadoop := HadoopFileSystem(spark, path)).qualify(path).startswith("file:"):
            return hadoop
    if scheme == "dbfs" or (path.startswith(MountedDbfs.VOLUMES) and "DATABRICKS_RUNTIME_VERSION" in os.environ):
        return MountedDbfs()
    return ArrowFileSystem(scheme or "file", authority)


def split_uri(path: str) -> tuple[str, str, str]:
    """Scheme, authority and the rest. Unlike in a URL, ? and # are part of the name."""
    scheme, authority, rest = _URI.findall(path)[0]
    return scheme.lower(), authority, rest


def parent_of(qualified: str) -> str:
    scheme, authority, rest = split_uri(qualified)
    return f"{scheme}://{authority}{os.path.dirname(rest)}"


def draft_of(qualified: str) -> str:
    """A hidden name beside a file, to write it under before it takes its own."""
    return f"{parent_of(qualified)}/.draft-{uuid.uuid4().hex}"


def literal(path: str) -> str:
    """The path for `spark.read`, which would take brackets and stars in it for a glob. Writers take it as it is."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


@contextmanager
def explaining_os_errors(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_disk(f"cannot {action} {path}: {cause}") from None
        raise InputError(f"cannot {action} {path}: {cause}. Check the path and its permissions.") from None
