import json
from typing import TYPE_CHECKING, Any

from neardup.settings.base import flag
from neardup.settings.stores import StatusJob, UpdateJob
from neardup.store.manifest import Store
from neardup.store.status import BATCH_COUNTS, status
from neardup.wording import agreeing, counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

HEADINGS = ("batch_id", "commit", "committed_at", "command", *(name for name in BATCH_COUNTS if name != "changes"))


def run(spark: "SparkSession | None", options: StatusJob, store_path: str) -> None:
    found = status(Store(spark, store_path))
    print(json.dumps(found, indent=2) if options.json_ else "\n".join(_describe(found)))


def _describe(found: dict[str, Any]) -> list[str]:
    settings = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, values in found["settings"].items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None and value is not False and name in UpdateJob.offered()
    ]
    table = [HEADINGS, *([str(batch.get(name, "-")) for name in HEADINGS] for batch in found["batches"])]
    widths = [max(map(len, column)) for column in zip(*table)]
    awaiting = found["rows_awaiting_compact"]
    return [
        f"{found['store'].removeprefix('file://')} at commit {found['commit']}, format {found['format_version']}",
        f"{counted(found['rows'], 'row')}: {found['dropped']:,} dropped, {found['kept']:,} kept. "
        f"{counted(found['bytes'], 'byte')} in {counted(found['segments'], 'segment')}.",
        f"{counted(awaiting, 'deleted, replaced or undone row')} {agreeing(awaiting, 'awaits', 'await')} "
        "`neardup compact`.",
        " ".join(settings),
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
    ]
