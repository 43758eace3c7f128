"""The watermark: what the last `sync` left, and so whether this one may read only the rows appended since.

The store commits first, then TARGET, and the watermark is written last. If either has moved since, after a kill,
a rollback or another writer, nothing is assumed.
"""

from pydantic import BaseModel, ValidationError
from pyspark.sql import DataFrame

from neardup.io.lake.snapshot import UnprovenError
from neardup.io.provenance import fingerprint_of
from neardup.io.readers import Input
from neardup.settings.rows import Guard
from neardup.settings.stores import Batched, SyncOptions
from neardup.sql.volatility import why_unrepeatable
from neardup.store.manifest import Store
from neardup.store.sync.target import Target

WATERMARK_FILE = "synced.json"


class Watermark(BaseModel):
    target: str = ""
    # The rest is unset until TARGET has been written.
    target_identity: str | None = None
    revision: int | None = None  # the store's
    columns: list[tuple[str, str]] = []  # SOURCE's
    reading: str | None = None  # a digest of SOURCE's name and of the options that choose its rows
    source_version: int | None = None
    source_identity: str | None = None

    @staticmethod
    def of(store: Store, target: Target) -> "Watermark":
        path = f"{store.folder}/{WATERMARK_FILE}"
        try:
            watermark = (
                Watermark.model_validate_json(store.files.read_bytes(path)) if store.files.exists(path) else Watermark()
            )
        except ValidationError:
            return Watermark()
        return watermark if watermark.target == target.location else Watermark()

    @staticmethod
    def before_writing(location: str, source: Input, target: Target, options: SyncOptions) -> "Watermark":
        """Make a watermark of all that a run knows from its start."""
        pinned = source.table.pinned if source.table else None
        choosing = options.model_copy(update=dict.fromkeys([*Guard.model_fields, *Batched.model_fields]))
        return Watermark(
            target=target.location,
            columns=source.rows.dtypes,
            reading=fingerprint_of(target.spark, "sync", choosing, [location], source.rows.columns),
            source_version=pinned.version if pinned else None,
            source_identity=pinned.identity if pinned else source.fingerprint(),
        )

    def save(self, store: Store) -> None:
        store.files.write_bytes(f"{store.folder}/{WATERMARK_FILE}", self.model_dump_json(indent=1).encode())


def appended_since(
    watermark: Watermark, now: Watermark, source: Input, store: Store, target: Target, options: SyncOptions
) -> DataFrame | None:
    """Read SOURCE's new rows, if any, where nothing else can have changed. Raises UnprovenError otherwise."""
    is_as_left = store.manifest and watermark.revision == store.manifest.revision and target.pinned
    if not (
        is_as_left
        and watermark.target_identity
        and target.pinned
        and target.pinned.identity == watermark.target_identity
    ):
        raise UnprovenError("the last run did not finish, or the store, TARGET or neardup has changed since")
    if not now.reading and (why := why_unrepeatable(store.spark, options, source.rows.columns)):
        raise UnprovenError(f"the SQL in the options {why}")
    if watermark.columns != now.columns:
        raise UnprovenError("its columns have changed")
    if not now.reading or watermark.reading != now.reading:
        raise UnprovenError("it has another name, or the options or neardup's version have changed")
    if now.source_identity and now.source_identity == watermark.source_identity:
        return None
    pinned = source.table.pinned if source.table else None
    if not (pinned and watermark.source_identity and watermark.source_version is not None) or store.state.is_vacant:
        raise UnprovenError("it has no history to tell what changed")
    return pinned.appended_since(watermark.source_version, watermark.source_identity)
