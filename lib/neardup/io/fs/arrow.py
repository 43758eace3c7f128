"""Files through pyarrow.fs: local paths, and any path on Spark Connect, with this machine's credentials."""

import errno
import os
import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs as arrow

from neardup.errors import InputError
from neardup.io.fs.base import Entry, FileSystem, explaining_os_errors
from neardup.paths import draft_of, parent_of, split_uri

_ARROW_SCHEMES = {"s3a": "s3", "s3n": "s3"}
# What a mounted object store says to a hard link, or to a change of permissions.
_UNSUPPORTED = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


class ArrowFileSystem(FileSystem):
    def __init__(self, scheme: str, authority: str) -> None:
        self._local = scheme == "file"
        self._prefix = "file://" if self._local else f"{scheme}://{authority}"
        uri = "file:///" if self._local else f"{_ARROW_SCHEMES.get(scheme, scheme)}://{authority}/"
        try:
            self._fs, self._root = arrow.FileSystem.from_uri(uri)
        except (pa.ArrowException, OSError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"cannot reach {self._prefix} from this machine, as Spark Connect needs: {cause}. "
                "Use --master or spark-submit, which go through the cluster's file systems."
            ) from None

    def qualify(self, path: str) -> str:
        rest = split_uri(path)[2]
        return self._prefix + (os.path.realpath(rest) if self._local else posixpath.normpath(rest or "/")).rstrip("/")

    def entry(self, path: str) -> Entry | None:
        with explaining_os_errors("reach", path):
            info = self._fs.get_file_info(self._inner(path))
        return None if info.type == arrow.FileType.NotFound else _entry(path, info)

    def entries(self, folder: str) -> list[Entry]:
        if not self.is_folder(folder):
            return []
        with explaining_os_errors("list", folder):
            infos = self._fs.get_file_info(arrow.FileSelector(self._inner(folder), allow_not_found=True))
        return sorted(_entry(f"{folder.rstrip('/')}/{info.base_name}", info) for info in infos)

    def read_bytes(self, path: str, limit: int | None = None, offset: int = 0) -> bytes:
        with explaining_os_errors("read", path), self._fs.open_input_file(self._inner(path)) as file:
            file.seek(offset)
            return file.read(limit)

    def write_bytes(self, path: str, data: bytes) -> None:
        with explaining_os_errors("write", path):
            if self._fs.type_name in ("s3", "gcs"):  # An object appears whole or not at all.
                self._put(path, data)
            else:
                self._fs.move(self._draft(path, data), self._inner(path))

    def create_new(self, path: str, data: bytes) -> bool:
        if self.exists(path):
            return False
        if self._local:
            with explaining_os_errors("write", path):
                draft = self._draft(path, data)
                try:
                    with _if_supported():
                        os.link(draft, self._inner(path))  # Unlike a rename, this fails if the name is taken.
                        return True
                except FileExistsError:
                    return False
                finally:
                    os.unlink(draft)
        self.write_bytes(path, data)
        return self.read_bytes(path) == data

    def creates_exclusively(self, folder: str) -> bool:
        """Whether this is a local folder with hard links. Arrow sends no conditional writes to object stores."""
        if not self._local:
            return False
        with explaining_os_errors("write", folder):
            existing = Path(self._inner(folder))
            while not existing.exists():
                existing = existing.parent
            with tempfile.NamedTemporaryFile(dir=existing, prefix=".draft-") as probe, _if_supported():
                os.link(probe.name, f"{probe.name}-link")
                os.unlink(f"{probe.name}-link")
                return True
        return False

    def delete(self, path: str) -> None:
        inner = self._inner(path)
        with explaining_os_errors("delete", path), suppress(FileNotFoundError):
            if self._local and os.path.islink(inner):
                os.unlink(inner)
            elif entry := self.entry(path):
                (self._fs.delete_dir if entry.is_folder else self._fs.delete_file)(inner)

    def make_folder(self, path: str) -> None:
        with explaining_os_errors("create", path):
            self._fs.create_dir(self._inner(path))

    def make_private_folder(self, path: str) -> None:
        if not self._local:
            return self.make_folder(path)
        with explaining_os_errors("create", path):
            os.makedirs(self._inner(path), 0o700, exist_ok=True)
            with _if_supported():  # Keep the set-group-id bit, by which results inherit a shared folder's group.
                os.chmod(self._inner(path), os.stat(self._inner(path)).st_mode & ~0o077)

    def _rename(self, source: str, target: str) -> None:
        if self._fs.type_name in ("s3", "gcs") and self.is_folder(source):  # These move one object at a time.
            for name in self.children(source):
                self._rename(f"{source}/{name}", f"{target}/{name}")
            self.delete(source)
        else:
            with explaining_os_errors("move", f"{source} to {target}"):
                self._fs.move(self._inner(source), self._inner(target))

    def _inner(self, path: str) -> str:
        rest = split_uri(path)[2]
        return os.path.abspath(rest or "/") if self._local else self._root.rstrip("/") + rest.rstrip("/")

    def _put(self, path: str, data: bytes) -> None:
        with self._fs.open_output_stream(self._inner(path), compression=None) as file:
            file.write(data)

    def _draft(self, path: str, data: bytes) -> str:
        draft = draft_of(self.qualify(path))
        self._fs.create_dir(self._inner(parent_of(draft)))
        self._put(draft, data)
        return self._inner(draft)


class MountedDbfs(ArrowFileSystem):
    """Databricks' default file system, which a Connect client there has as local folders. Spark refuses file:."""

    VOLUMES = "/Volumes/"

    def __init__(self) -> None:
        super().__init__("file", "")

    def qualify(self, path: str) -> str:
        return f"dbfs://{posixpath.normpath(split_uri(path)[2]).rstrip('/')}"

    def _inner(self, path: str) -> str:
        rest = posixpath.normpath(split_uri(path)[2] or "/")
        return rest if rest.startswith(self.VOLUMES) else f"/dbfs{rest}"


@contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def _entry(path: str, info: arrow.FileInfo) -> Entry:
    return Entry(path, info.type == arrow.FileType.Directory, info.size or 0, info.mtime_ns or 0)
