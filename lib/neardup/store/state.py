"""What a manifest says."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, PrivateAttr, field_validator, model_validator

from neardup.errors import InputError
from neardup.io.fs.base import Entry
from neardup.settings.comparison import Comparison, completed
from neardup.settings.methods import Shape
from neardup.version import __version__

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

    from neardup.methods.base import Method

FORMAT, FORMAT_VERSION = "neardup-store", 3
TABLES = ("rows", "keys", "removed", "verdicts", "changes", "digests")
WEIGHTS = "weights-"


class Layout(BaseModel):
    """The settings and column types that a store's first rows fix."""

    settings: dict[str, Any]
    # Those of the settings that were given, and are no defaults. Format 1 and 2 did not say.
    given: list[str] | None = None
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

    @model_validator(mode="after")
    def _check_width(self) -> "Layout":
        if isinstance(self.width, str) and self.shape is not Shape.SIGNATURES:
            raise ValueError("only signatures have text for a width")
        return self

    def columns(self) -> "StructType":
        from pyspark.sql.types import StructType

        with suppress(AttributeError, LookupError, TypeError, ValueError):
            if "id" in (columns := StructType.fromJson(self.user_columns)).names:
                return columns
        raise InputError("the columns in the store's latest manifest are damaged. Restore it from a backup.")

    @property
    def banding(self) -> dict[str, int]:
        return {"bands": self.bands, "rows_per_band": self.rows_per_band}

    def with_weights(self, content: bytes) -> "Layout":
        """Attach weights. Their file is named by its content, so a writer that loses the commit overwrites nothing."""
        layout = self.model_copy(update={"weights": f"{WEIGHTS}{hashlib.sha256(content).hexdigest()[:16]}.bin"})
        layout._read_weights = lambda: content
        return layout

    def method(self, threshold: float | None = None) -> "Method":
        from neardup.methods.text.weights import Weights
        from neardup.pipeline.fitting import method_for

        fitted = (
            self.shape,
            self.width,
            Weights.from_bytes(self._read_weights(), self.weights) if self.weights else None,
        )
        settings = self.settings | ({"threshold": threshold} if threshold else {})
        method = method_for(Comparison.from_stored(settings), *fitted)
        # Some methods lay out bands that they derive differently from bands that are given, so give them only if due.
        if (method.bands, method.rows_per_band) != (self.bands, self.rows_per_band):
            return method_for(Comparison.from_stored(settings | self.banding), *fitted)
        return method


class Batch(BaseModel):
    """What is recorded of a batch, so that it can be recognised and replayed."""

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
    committed_at: str | None = None  # in ISO 8601 and UTC, from format 3 on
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
        """Whether only empty batches have come. They fix nothing."""
        return not self.tables["rows"]
