"""A store's state. Writing the next manifest is the commit; nothing else that a writer does is visible.

`status` runs without Spark, so this module imports none.
"""

import re
import uuid
from datetime import datetime, timezone
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.fs.base import Entry
from neardup.names import TABLE_PREFIX
from neardup.settings.base import flag
from neardup.settings.comparison import FORMAT_2_RULES
from neardup.settings.stores import SomeInheriting
from neardup.store.state import FORMAT_VERSION, Manifest, Written
from neardup.version import __version__

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


COMMITS, SEGMENTS = "commits", "segments"
_MANIFEST = re.compile(r"(\d{10})\.json")


class Store:
    """A store as of its latest commit when opened. `manifest` is None for a store that has no commit yet."""

    def __init__(self, spark: "SparkSession | None", path: str) -> None:
        self.spark: SparkSession = spark  # type: ignore[assignment]  # only `status` has none
        self.files = filesystem_for(spark, path)
        self.folder = self.files.qualify(path)
        self._listings: dict[str, list[Entry]] = {}
        segments = self.segments()  # before the commits, which a writer may add to meanwhile
        commits = _commits(spark, path)
        self.manifest = self.read_manifest(max(commits)) if commits else None
        if max(segments.values(), default=0) > self.next_commit:
            raise InputError(f"{self._manifest_path(self.next_commit)} is missing. Restore the store from a backup.")

    @property
    def state(self) -> Manifest:
        if not self.manifest:
            raise InputError(f"{self.folder} is not a neardup store. Name the STORE that `neardup update` wrote.")
        return self.manifest

    @property
    def batches(self) -> dict[str, int]:
        return self.manifest.batches if self.manifest else {}

    def require_writable(self, single_writer: bool) -> None:
        exists = self.files.exists(self.folder)
        is_file = exists and not self.files.is_folder(self.folder)
        if not self.manifest and (is_file or set(self.files.children(self.folder)) - {COMMITS, SEGMENTS}):
            raise InputError(f"{self.folder} holds files that are not a neardup store. Name a new or empty folder.")
        if not single_writer and not self.files.creates_exclusively(self.folder):
            raise InputError(
                f"the file system of {self.folder} cannot create a file only if it is absent, so two writers could "
                "both seem to commit. Let the scheduler run one at a time, and add --single-writer."
            )

    def read_manifest(self, commit: int) -> Manifest:
        path = self._manifest_path(commit)
        content = self.files.read_bytes(path)
        try:
            fields = from_json(content)
            version = fields["format_version"]
            if version <= FORMAT_VERSION:
                manifest = Manifest(**fields)
                weights = f"{self.folder}/{COMMITS}/{manifest.layout.weights}"
                manifest.layout._read_weights = cache(lambda: self.files.read_bytes(weights))
                return manifest
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a store's manifest, or is damaged. Restore it from a backup.") from None
        raise InputError(
            f"the store {self.folder} has format version {version}, and neardup {__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade neardup."
        )

    def _manifest_path(self, commit: int) -> str:
        return f"{self.folder}/{COMMITS}/{commit:010}.json"

    @property
    def next_commit(self) -> int:
        return self.manifest.commit + 1 if self.manifest else 1

    def segments(self) -> dict[str, int]:
        """List every segment's folder, with the commit that it was written for, which may never have been made."""
        names = self.files.children(f"{self.folder}/{SEGMENTS}") if self.files.is_folder(self.folder) else []
        return {f"{SEGMENTS}/{name}": int(name[:10]) for name in names if name[:10].isdigit()}

    def new_segment(self) -> str:
        """Choose a folder name, within the store, that no other attempt at this commit uses."""
        return f"{SEGMENTS}/{self.next_commit:010}-{uuid.uuid4().hex[:12]}"

    def note_written(self, folder: str, sizes: dict[str, int]) -> None:
        self._listings[folder] = [
            Entry(f"{self.folder}/{folder}/{name}", False, size, 0) for name, size in sizes.items()
        ]

    def parquet_files(self, folder: str) -> list[Entry]:
        """List all the files of a table's folder. A reader that is given these by name cannot miss one."""
        if folder not in self._listings:
            entries = self.files.entries(f"{self.folder}/{folder}")
            files = [entry for entry in entries if entry.name.startswith("part-") and entry.name.endswith(".parquet")]
            written = self.manifest.written.get(folder) if self.manifest else None
            if Written.of(files) != written if written else not files:
                raise self.damage_error(f"{folder} does not hold the files that were written to it")
            self._listings[folder] = files
        return self._listings[folder]

    def damage_error(self, fault: str) -> InputError:
        if self.is_overtaken():
            return InputError(f"{self.folder} was compacted during this run, which stored nothing. Run it again.")
        return InputError(
            f"the store {self.folder} is not whole: {fault}. It must lie where the driver and every executor see "
            "the same files. If it does, restore it from a backup."
        )

    def is_overtaken(self) -> bool:
        """Whether another writer has committed since this store was opened."""
        return self.files.exists(self._manifest_path(self.next_commit))

    def commit(self, manifest: Manifest) -> None:
        before = self.manifest or manifest
        stamp = {
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "committed_at": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "store_id": before.store_id or uuid.uuid4().hex,
            "commit": self.next_commit,
            "revision": self.next_commit if manifest.batch else before.revision,
        }
        manifest = manifest.model_copy(update=stamp)
        if manifest.layout.weights and not (self.manifest and self.manifest.layout.weights == manifest.layout.weights):
            self.files.write_bytes(
                f"{self.folder}/{COMMITS}/{manifest.layout.weights}", manifest.layout._read_weights()
            )
        if not self.files.create_new(self._manifest_path(manifest.commit), manifest.model_dump_json(indent=1).encode()):
            raise self.overtaken_error()
        self.manifest = manifest

    def overtaken_error(self) -> InputError:
        return InputError(
            f"another writer committed to {self.folder} during this run, so this one stored nothing. "
            "A store takes one writer at a time: run this again."
        )

    def with_stored_settings(self, options: SomeInheriting, free: tuple[str, ...] = ()) -> SomeInheriting:
        """Fill in the options that were not given from the store. Those given must agree with it, unless `free`."""
        if not self.manifest:
            return options.settled()
        stored, given = self.manifest.layout.settings, options.given_settings()
        in_use = stored | self.manifest.layout.banding
        differing = [name for name in stored if given.get(name, in_use[name]) != in_use[name] and name not in free]
        if self.manifest.is_vacant:  # so what follows from the rows is still open
            named = self.manifest.layout.given
            named = list(stored.keys() - FORMAT_2_RULES) if named is None else named
            return options.settled(None if differing else {name: stored[name] for name in named})
        if differing:
            shown = "; ".join(f"{flag(name)} {_shown(in_use[name])}, not {_shown(given[name])}" for name in differing)
            raise InputError(f"the store {self.folder} was built with {shown}. Leave that out, or start a new store.")
        return options.settled(in_use if given.keys() & self.manifest.layout.banding else stored)


def _shown(value: Any) -> str:
    return "unset" if value in (None, []) else ", ".join(value) if isinstance(value, list) else str(value)


def _commits(spark: "SparkSession | None", path: str) -> list[int]:
    files = filesystem_for(spark, path)
    names = files.children(f"{path}/{COMMITS}") if files.is_folder(f"{path}/{COMMITS}") else []
    return [int(name[1]) for name in map(_MANIFEST.fullmatch, names) if name]


def is_store(spark: "SparkSession", path: str) -> bool:
    return not path.startswith(TABLE_PREFIX) and bool(_commits(spark, path))
