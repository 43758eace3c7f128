"""A store's state. Writing the next manifest is the commit; nothing else that a writer does is visible."""

import json
import re
import uuid
from typing import Any

from pydantic import BaseModel
from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.io.filesystem import filesystem_for
from neardup.methods import Shape
from neardup.methods.base import Method
from neardup.names import TABLE_PREFIX
from neardup.pipeline.fitting import Width, method_for
from neardup.settings.base import SomeOptions, flag
from neardup.settings.likeness import Likeness
from neardup.version import __version__

FORMAT = "neardup-store"
FORMAT_VERSION = 1
COMMITS, SEGMENTS = "commits", "segments"
_MANIFEST = re.compile(r"(\d{10})\.json")


class Layout(BaseModel):
    """Fixed by a store's first batch."""

    settings: dict[str, Any]
    shape: Shape
    width: Width
    bands: int
    rows_per_band: int
    # The Spark schema, as JSON, of the id and the --keep values.
    user_columns: dict[str, Any]

    def method(self, threshold: float | None = None) -> Method:
        settings = {name: value for name, value in self.settings.items() if name in Likeness.model_fields}
        likeness = Likeness.of(**settings | ({"threshold": threshold} if threshold else {}))
        return method_for(likeness, self.shape, self.width)


class Batch(BaseModel):
    """What a replay needs."""

    command: str
    digest: str
    summary: dict[str, Any]


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    written_by: str = __version__
    commit: int = 0
    layout: Layout
    live_rows: int = 0
    removed_rows: int = 0
    replaced_verdicts: int = 0
    # For each table, its folders within the store.
    tables: dict[str, list[str]] = {"rows": [], "keys": [], "removed": [], "verdicts": [], "changes": []}
    # The commit of every batch id so far, and the batch of this commit.
    batches: dict[str, int] = {}
    batch: Batch | None = None


class Store:
    """A store as of its latest commit when opened. `manifest` is None for a store that has no commit yet."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self.spark = spark
        self.files = filesystem_for(spark, path)
        self.folder = self.files.qualify(path)
        commits = _commits(spark, path)
        self.manifest = self.read_manifest(max(commits)) if commits else None

    @property
    def state(self) -> Manifest:
        if not self.manifest:
            raise InputError(f"{self.folder} is not a neardup store. Name the STORE that `neardup update` wrote.")
        return self.manifest

    def require_writable(self) -> None:
        exists = self.files.exists(self.folder)
        is_file = exists and not self.files.is_folder(self.folder)
        if not self.manifest and (is_file or set(self.files.children(self.folder)) - {COMMITS, SEGMENTS}):
            raise InputError(f"{self.folder} holds files that are not a neardup store. Name a new or empty folder.")

    def read_manifest(self, commit: int) -> Manifest:
        path = self._manifest_path(commit)
        try:
            fields = json.loads(self.files.read_bytes(path))
            version = fields["format_version"]
            if version <= FORMAT_VERSION:
                return Manifest(**fields)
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

    def new_segment(self) -> str:
        """A folder name, within the store, that no other attempt at this commit uses."""
        return f"{SEGMENTS}/{self.next_commit:010}-{uuid.uuid4().hex[:12]}"

    def is_overtaken(self) -> bool:
        return self.files.exists(self._manifest_path(self.next_commit))

    def commit(self, manifest: Manifest) -> None:
        manifest = manifest.model_copy(update={"commit": self.next_commit, "written_by": __version__})
        if not self.files.create_new(self._manifest_path(manifest.commit), manifest.model_dump_json(indent=1).encode()):
            raise self.overtaken_error()
        self.manifest = manifest

    def overtaken_error(self) -> InputError:
        return InputError(
            f"another writer committed to {self.folder} during this run, so this one stored nothing. "
            "A store takes one writer at a time: run this again."
        )

    def with_stored_settings(self, options: SomeOptions, free: tuple[str, ...] = ()) -> SomeOptions:
        """Options that were not given take the store's value. Those given must equal it, unless they are `free`."""
        if not self.manifest:
            return options
        stored = {
            name: value for name, value in self.manifest.layout.settings.items() if name in type(options).model_fields
        }
        given = options.model_dump(mode="json", exclude_unset=True)
        if differing := [name for name in stored if given.get(name, stored[name]) != stored[name] and name not in free]:
            shown = "; ".join(f"{flag(name)} {_shown(stored[name])}, not {_shown(given[name])}" for name in differing)
            raise InputError(f"the store {self.folder} was built with {shown}. Leave that out, or start a new store.")
        return options.of(**stored | given)


def _shown(value: Any) -> str:
    return "unset" if value in (None, []) else ", ".join(value) if isinstance(value, list) else str(value)


def _commits(spark: SparkSession, path: str) -> list[int]:
    files = filesystem_for(spark, path)
    names = files.children(f"{path}/{COMMITS}") if files.is_folder(f"{path}/{COMMITS}") else []
    return [int(name[1]) for name in map(_MANIFEST.fullmatch, names) if name]


def is_store(spark: SparkSession, path: str) -> bool:
    return not path.startswith(TABLE_PREFIX) and bool(_commits(spark, path))
