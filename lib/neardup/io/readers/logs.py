"""Folders in which a log says which files count. Any other file would bring back deleted or repeated rows."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.io.fs.base import Entry, FileSystem
from neardup.paths import literal, parent_of

_TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata": "an Iceberg"}
_STREAM_LOG = "_spark_metadata"
_LOGS = (*_TABLE_LOGS, _STREAM_LOG)
_ICEBERG_STATE = re.compile(r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json")


def is_stream_log(filesystem: FileSystem, entry: Entry) -> bool:
    """Whether an entry is a stream's log. A table's log is refused at once, before the table's files are listed."""
    if entry.name == "metadata" and not (
        entry.is_folder and any(map(_ICEBERG_STATE.fullmatch, filesystem.children(entry.path)))
    ):
        return False
    if table := _TABLE_LOGS.get(entry.name):
        is_delta = entry.name == "_delta_log"
        remedy = "Name that folder itself" if is_delta else "Read it through the catalog, as table:DATABASE.NAME"
        raise InputError(
            f"{parent_of(entry.path)} is {table} table, whose files also hold deleted rows. "
            f"{remedy}, and choose rows with --where."
        )
    return entry.name == _STREAM_LOG


def logs_above(filesystem: FileSystem, roots: Iterable[Entry]) -> Iterator[Entry]:
    """Find the logs of the streams whose files or partitions the roots are."""
    places = set()
    for root in roots:
        folder = root.path if root.is_folder else parent_of(root.path)
        while "=" in folder.rpartition("/")[2]:
            folder = parent_of(folder)
        if folder != root.path:
            places |= {f"{folder.rstrip('/')}/{name}" for name in _LOGS}
        if folder.endswith("/data"):
            places.add(f"{folder.removesuffix('data')}metadata")
    return (entry for entry in map(filesystem.entry, sorted(places)) if entry and is_stream_log(filesystem, entry))


def committed(spark: SparkSession, files: Sequence[Entry], log: Entry, roots: Sequence[str]) -> list[Entry]:
    folder = parent_of(log.path)
    # A stream gives each file a name of its own, and names still hold once the folder has been copied.
    names = {path.rpartition("/")[2] for path in spark.read.format("binaryFile").load(literal(folder)).inputFiles()}
    extras = {file for file in files if file.path.startswith(f"{folder}/") and file.name not in names}
    if extras and folder not in roots:  # Spark would read them here, and they may as well be a compaction's
        raise InputError(
            f"{min(extras).path} is not in the log of the stream that writes {folder}, so a failed task may have left "
            f"it. Name that folder itself and choose rows with --where, or remove {_STREAM_LOG} if it is out of date."
        )
    return [file for file in files if file not in extras]
