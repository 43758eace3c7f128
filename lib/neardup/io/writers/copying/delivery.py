"""From the files that a task has written to their place in OUTPUT.

A local OUTPUT takes them by a rename. Only Spark can write to any other, and its text sink is the one that writes
bytes as they are. That sink ends each row with a separator, so a file goes as fragments cut at the byte that ends it.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.fs import filesystem_for
from neardup.io.parquet import local_options
from neardup.paths import split_uri

FRAGMENTS = pa.schema({"name": pa.string(), "ending": pa.int32(), "place": pa.int64(), "fragment": pa.binary()})
_FRAGMENT_BYTES = 1 << 20
_NO_ENDING = -1  # of an empty file
_RAW_BYTES = {"encoding": "ISO-8859-1", "compression": "none", "maxRecordsPerFile": "0"}


@contextmanager
def drafts_for(folder: str) -> Iterator[Path]:
    """Make a temporary folder for one attempt at a task, from which `delivered` takes its files."""
    beside = os.path.dirname(split_uri(folder)[2]) if folder.startswith("file:") else None
    with tempfile.TemporaryDirectory(prefix=".neardup-", dir=beside) as drafts:
        yield Path(drafts)


def delivered(drafts: Path, folder: str) -> Iterator[dict[str, object]]:
    """Move the files out of `drafts`, into a local folder or else into `FRAGMENTS`, and leave it empty."""
    for draft in sorted(path for path in drafts.rglob("*") if path.is_file()):
        name = draft.relative_to(drafts).as_posix()
        if folder.startswith("file:"):
            target = Path(split_uri(folder)[2], name)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
            continue
        with pa.OSFile(str(draft)) as file:
            ending, held = file.read_at(1, file.size() - 1) if file.size() else b"", b""
            file.seek(0)
            while data := file.read(_FRAGMENT_BYTES):
                fragment, cut, held = (held + data).rpartition(ending)
                if cut:
                    yield {"name": name, "ending": ending[0], "place": file.tell(), "fragment": fragment}
            if not ending:
                yield {"name": name, "ending": _NO_ENDING}
        draft.unlink()
    for emptied in list(drafts.iterdir()):  # Else each later call would walk every folder made so far.
        shutil.rmtree(emptied)


def write_fragments(fragments: DataFrame, partitions: int, folder: str) -> None:
    """Write saved `FRAGMENTS` as whole files in a folder that only Spark can reach."""
    spark, drafts = fragments.sparkSession, f"{folder}/_fragments"
    files, key = filesystem_for(spark, folder), F.xxhash64("name").alias("key")
    found = fragments.select("ending", key, "name").distinct().collect()
    for ending in {row.ending for row in found} - {_NO_ENDING}:
        rows = fragments.where(F.col("ending") == ending).select(key, "place", F.col("fragment").cast("string"))
        rows = rows.repartition(partitions, "key").sortWithinPartitions("key", "place").drop("place")
        writer = rows.write.options(lineSep=chr(ending), **_RAW_BYTES, **local_options(drafts))
        writer.partitionBy("key").text(f"{drafts}/{ending}")

    def move(ending: int, key: int, name: str) -> None:
        if ending == _NO_ENDING:
            return files.write_bytes(f"{folder}/{name}", b"")
        [written] = (entry for entry in files.entries(f"{drafts}/{ending}/key={key}") if entry.name.startswith("part-"))
        files.move(written.path, f"{folder}/{name}")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda row: move(*row), found))
    files.delete(drafts)
