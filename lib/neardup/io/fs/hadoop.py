"""Files through the driver's Hadoop client: any scheme that the cluster knows, with its credentials."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import IllegalArgumentException, PySparkException

from neardup.errors import InputError
from neardup.io.fs.base import Entry, FileSystem
from neardup.paths import draft_of, parent_of, split_uri

# An object appears whole or not at all, and renaming one copies it.
_OBJECT_STORES = ("s3", "s3a", "s3n")
# These refuse, in one step, to rename onto a taken name.
_EXCLUSIVE_RENAMES = ("hdfs", "webhdfs", "swebhdfs", "viewfs", "ofs", "o3fs", "abfs", "abfss", "adl")
# From Hadoop 3.4.2, S3A sends If-None-Match for a file with this option.
_IF_ABSENT = "fs.option.create.conditional.overwrite"
# Hadoop's FileStatus, as text.
_DESCRIBED = re.compile(
    r"\{path=(\w+:/.*?); isDirectory=(true|false)(?:; length=(\d+); replication=\d+; blocksize=\d+)?"
    r"; modification_time=(\d+);",
    re.DOTALL,
)
NANOSECONDS = 1_000_000  # in a millisecond
_USERS_FAULTS = ("NotFound", "NoSuchFile", "AccessDenied", "AccessControl", "NotInMountpoint", "NotDirectory")
_USERS_FAULTS_BY_TEXT = ("No FileSystem for scheme", "Mkdirs failed", "Permission denied", "Read-only file system")


class HadoopFileSystem(FileSystem):
    def __init__(self, spark: Any, path: str) -> None:
        self._gateway = spark.sparkContext._gateway
        self._hadoop = spark._jvm.org.apache.hadoop.fs
        self._path = self._hadoop.Path
        try:
            with _explaining("reach", path):
                self._fs = self._path(path).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        except InputError as error:
            if "S3AFileSystem not found" not in str(error):
                raise
            connector = f"org.apache.hadoop:hadoop-aws:{spark._jvm.org.apache.hadoop.util.VersionInfo.getVersion()}"
            raise InputError(
                f"cannot reach {path}: this Spark has no S3 connector. Add --conf spark.jars.packages={connector}"
            ) from None

    def qualify(self, path: str) -> str:
        scheme, authority, rest = split_uri(self._fs.makeQualified(self._path(path)).toString())
        return f"{scheme}://{authority}{rest.rstrip('/')}"

    def entry(self, path: str) -> Entry | None:
        with _explaining("reach", path):
            where = self._at(path)
            return _entry(path, self._fs.getFileStatus(where)) if self._fs.exists(where) else None

    def entries(self, folder: str) -> list[Entry]:
        if not self.is_folder(folder):
            return []
        with _explaining("list", folder):
            statuses = self._fs.listStatus(self._at(folder))
            # One call for them all, since a call to the JVM for each file would be most of a listing's time.
            described = _DESCRIBED.findall(self._gateway.jvm.org.apache.commons.lang3.ArrayUtils.toString(statuses))
            prefix = folder.rstrip("/")
            if len(described) != len(statuses):  # a connector with a wording of its own
                return sorted(_entry(f"{prefix}/{status.getPath().getName()}", status) for status in statuses)
        return sorted(
            Entry(f"{prefix}/{path.rpartition('/')[2]}", kind == "true", int(size or 0), int(modified) * NANOSECONDS)
            for path, kind, size, modified in described
        )

    def read_bytes(self, path: str, limit: int | None = None, offset: int = 0) -> bytes:
        with _explaining("read", path), closing(self._fs.open(self._path(path))) as stream:
            stream.seek(offset)
            utils = self._gateway.jvm.org.apache.commons.io
            return bytes(utils.IOUtils.toByteArray(utils.input.BoundedInputStream(stream, limit or -1)))[:limit]

    def write_bytes(self, path: str, data: bytes) -> None:
        with _explaining("write", path):
            if self._fs.getUri().getScheme() in _OBJECT_STORES:
                self._put(path, data, overwrite=True)
            else:
                overwrite = self._gateway.new_array(self._hadoop.Options.Rename, 1)
                overwrite[0] = self._hadoop.Options.Rename.OVERWRITE
                self._hadoop.FileUtil.rename(self._fs, self._path(self._draft(path, data)), self._path(path), overwrite)

    def create_new(self, path: str, data: bytes) -> bool:
        if self.exists(path):
            return False
        with _explaining("write", path):
            try:
                if self._fs.getUri().getScheme() in (*_OBJECT_STORES, "gs"):
                    self._put_if_absent(path, data)
                    return self.read_bytes(path) == data
                draft = self._draft(path, data)
                try:
                    self._rename(draft, path)
                    return True
                finally:
                    self.delete(draft)
            except (Py4JJavaError, InputError):
                if self.exists(path):  # A request that was sent twice is refused for its own first success.
                    return self.read_bytes(path) == data
                raise

    def creates_exclusively(self, folder: str) -> bool:
        if self._fs.getUri().getScheme() in (*_EXCLUSIVE_RENAMES, "gs"):  # Google's connector sends a precondition.
            return True
        if not self._sends_conditions(folder):
            return False
        probe = draft_of(f"{self.qualify(folder)}/probe")  # Some servers ignore the condition.
        with _explaining("write", folder):
            self._put_if_absent(probe, b"first")
            with suppress(Py4JJavaError):
                self._put_if_absent(probe, b"second")
        held = self.read_bytes(probe)
        self.delete(probe)
        return held == b"first"

    def delete(self, path: str) -> None:
        with _explaining("delete", path):
            if not self._fs.delete(self._path(path), True) and self.exists(path):
                raise InputError(f"cannot delete {path}. Check its permissions.")

    def make_folder(self, path: str) -> None:
        with _explaining("create", path):
            if not self.is_folder(path) and not self._fs.mkdirs(self._path(path)):
                raise InputError(f"cannot create {path}. Check the path and its permissions.")

    def make_private_folder(self, path: str) -> None:
        self.make_folder(path)
        with suppress(Py4JJavaError, PySparkException):  # not every file system has permissions
            self._fs.setPermission(self._path(path), self._hadoop.permission.FsPermission("700"))

    def _rename(self, source: str, target: str) -> None:
        with _explaining("move", f"{source} to {target}"):
            if not self._fs.rename(self._path(source), self._path(target)):
                raise InputError(f"cannot move {source} to {target}. Check their permissions.")

    def _at(self, path: str) -> Any:
        """Make a Hadoop path, in which a bare scheme://authority is the root and not the user's home folder."""
        return self._path(path if split_uri(path)[2] else f"{path}/")

    def _put(self, path: str, data: bytes, overwrite: bool) -> None:
        with closing(self._fs.create(self._path(path), overwrite)) as stream:
            stream.write(data)

    def _sends_conditions(self, path: str) -> bool:
        return bool(self._fs.hasPathCapability(self._at(path), _IF_ABSENT))

    def _put_if_absent(self, path: str, data: bytes) -> None:
        if not self._sends_conditions(path):
            return self._put(path, data, overwrite=False)
        with closing(self._fs.createFile(self._path(path)).overwrite(True).must(_IF_ABSENT, True).build()) as stream:
            stream.write(data)

    def _draft(self, path: str, data: bytes) -> str:
        draft = draft_of(self.qualify(path))
        self._put(draft, data, overwrite=False)
        self.delete(f"{parent_of(draft)}/.{draft.rpartition('/')[2]}.crc")
        return draft


def _entry(path: str, status: Any) -> Entry:
    is_folder = status.isDirectory()
    return Entry(path, is_folder, 0 if is_folder else status.getLen(), status.getModificationTime() * NANOSECONDS)


@contextmanager
def _explaining(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except IllegalArgumentException as error:
        raise InputError(f"cannot {action} {path!r}: {str(error).splitlines()[0]}. Check the path.") from None
    except Py4JJavaError as error:
        kind, _, cause = error.java_exception.toString().splitlines()[0].partition(": ")
        known = any(fault in kind for fault in (*_USERS_FAULTS, "FileAlreadyExists", "ParentNotDir"))
        if not known and not any(fault in cause for fault in (*_USERS_FAULTS_BY_TEXT, "ClassNotFound")):
            raise
        raise InputError(f"cannot {action} {path}: {cause}. Check the path and its permissions.") from None
