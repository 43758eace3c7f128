"""A store's state. Writing the next manifest is the commit; nothing else that a writer does is visible.

`status` runs without Spark, so this module imports none.
"""

import hashlib
import json
import re
import uuid
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, PrivateAttr, field_validator

from neardup.errors import InputError
from neardup.io.filesystem import Entry, filesystem_for
from neardup.methods import Shape
from neardup.names import TABLE_PREFIX
from neardup.settings.base import flag
from neardup.settings.likeness import Likeness, completed
from neardup.settings.stores import SomeInheriting
from neardup.version import __version__

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from neardup.methods.base import Method

FORMAT = "neardup-store"
FORMAT_VERSION = 2
COMMITS, SEGMENTS, WEIGHTS = "commits", "segments", "weights-"
TABLES = ("rows", "keys", "removed", "verdicts", "changes", "digests")
_MANIFEST = re.compile(r"(\d{10})\.json")


class Layout(BaseModel):
    """Fixed by a store's first batch that has rows."""

    settings: dict[str, Any]
    shape: Shape
    width: int | str | None
    bands: int
    rows_per_band: int
    # The Spark schema, as JSON, of the id and the --keep values.
    user_columns: dict[str, Any]
    # Whether `keys` holds codes, for a method that has them. Format 1 kept band keys for every method.
    has_codes: bool = False
    # The name of a file beside the manifests, and a way to get its content.
    weights: str | None = None
    _read_weights: Callable[[], bytes] = PrivateAttr(default_factory=lambda: bytes)

    _complete = field_validator("settings")(completed)

    @property
    def banding(self) -> dict[str, int]:
        return {"bands": self.bands, "rows_per_band": self.rows_per_band}

    def with_weights(self, content: bytes) -> "Layout":
        """The file is named by its content, so a writer that loses the commit overwrites nothing."""
        layout = self.model_copy(update={"weights": f"{WEIGHTS}{hashlib.sha256(content).hexdigest()[:16]}.bin"})
        layout._read_weights = lambda: content
        return layout

    def method(self, threshold: float | None = None) -> "Method":
        from neardup.methods.weights import Weights
        from neardup.pipeline.fitting import method_for

        fitted = (
            self.shape,
            self.width,
            Weights.from_bytes(self._read_weights(), self.weights) if self.weights else None,
        )
        settings = self.settings | ({"threshold": threshold} if threshold else {})
        method = method_for(Likeness.from_stored(settings), *fitted)
        # Some methods lay out bands that they derive differently from bands that are given, so give them only if due.
        if (method.bands, method.rows_per_band) != (self.bands, self.rows_per_band):
            return method_for(Likeness.from_stored(settings | self.banding), *fitted)
        return method


class Batch(BaseModel):
    """What a replay needs."""

    command: str
    digest: str
    summary: dict[str, Any]


class Written(NamedTuple):
    """The Parquet files of one folder."""

    files: int
    size: int

    @staticmethod
    def of(files: list[Entry]) -> "Written":
        return Written(len(files), sum(file.size for file in files))


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    written_by: str = __version__
    store_id: str = ""
    commit: int = 0
    # The latest commit that was no compaction, and so the last that could change an answer.
    revision: int = 0
    layout: Layout
    live_rows: int = 0
    dropped_rows: int = 0
    # Rows that are still in the files: deleted or replaced, and from batches that were rolled back.
    removed_rows: int = 0
    undone_rows: int = 0
    replaced_verdicts: int = 0
    # For each table, its folders within the store, and for each folder what was written to it.
    tables: dict[str, list[str]] = {table: [] for table in TABLES}
    written: dict[str, Written] = {}
    # The commit of every batch id in force, and the batch of this commit.
    batches: dict[str, int] = {}
    batch: Batch | None = None

    @field_validator("tables")
    @classmethod
    def _with_every_table(cls, tables: dict[str, list[str]]) -> dict[str, list[str]]:
        return {table: tables.get(table, []) for table in TABLES}

    @property
    def is_vacant(self) -> bool:
        """Only empty batches have come, and they fix nothing."""
        return not self.tables["rows"]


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
            fields = json.loads(content)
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
        """Every segment's folder, with the commit that it was written for, which may never have been made."""
        names = self.files.children(f"{self.folder}/{SEGMENTS}") if self.files.is_folder(self.folder) else []
        return {f"{SEGMENTS}/{name}": int(name[:10]) for name in names if name[:10].isdigit()}

    def new_segment(self) -> str:
        """A folder name, within the store, that no other attempt at this commit uses."""
        return f"{SEGMENTS}/{self.next_commit:010}-{uuid.uuid4().hex[:12]}"

    def note_written(self, folder: str, sizes: dict[str, int]) -> None:
        self._listings[folder] = [
            Entry(f"{self.folder}/{folder}/{name}", False, size, 0) for name, size in sizes.items()
        ]

    def parquet_files(self, folder: str) -> list[Entry]:
        """Those of a table's folder, all of them. A reader that is given these by name cannot miss one."""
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
        return self.files.exists(self._manifest_path(self.next_commit))

    def commit(self, manifest: Manifest) -> None:
        before = self.manifest or manifest
        stamp = {
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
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
        """Options that were not given take the store's value. Those given must equal it, unless they are `free`."""
        if not self.manifest:
            return options.settled()
        stored, given = self.manifest.layout.settings, options.given_settings()
        in_use = stored | self.manifest.layout.banding
        differing = [name for name in stored if given.get(name, in_use[name]) != in_use[name] and name not in free]
        if differing and self.manifest.is_vacant:
            return options.settled()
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
