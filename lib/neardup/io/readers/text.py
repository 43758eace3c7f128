"""Text files, one row a file. The id is the file's name within the input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.filesystem import Entry, split_uri
from neardup.io.readers.decoding import ENCODING_OPTIONS, Decoding
from neardup.io.readers.listing import COMPRESSED, hidden_from_spark
from neardup.io.readers.parsing import RECORD, parse
from neardup.io.readers.positions import FILE, file_name
from neardup.io.readers.source import Source
from neardup.sql import union_of

MAX_DRIVER_BYTES = 64 << 20


@dataclass(frozen=True)
class WholeFile:
    decoding: Decoding
    record_type = pa.string()

    def records(self, file: str, chunks: Iterable[bytes]) -> Iterator[str]:
        yield "".join(self.decoding.texts(file, chunks, exact_end=True))

    def findings(self) -> None:
        return None


def read_text(source: Source) -> DataFrame:
    source.options.allow_only(*ENCODING_OPTIONS, "wholetext")
    source.options.choice("wholetext", "true")
    listing = source.listing
    skipped = [file for file in listing.files if _skipped_by_spark(file)]
    parts = [_through_driver(source, skipped)] if skipped else []
    others = [file for file in listing.files if not _skipped_by_spark(file)]
    if packed := [file for file in others if COMPRESSED.search(file.name)]:
        files = source.load(listing.only(packed), "text", wholetext="true")
        parts.append(files.select("_metadata.file_path", F.col("value").cast("binary")))
    if plain := [file for file in others if not COMPRESSED.search(file.name)]:
        # This reader unpacks nothing, but opens a file in a fraction of the time.
        parts.append(source.load(listing.only(plain), "binaryFile").select("_metadata.file_path", "content"))
    rows, _ = parse(source, union_of(parts), WholeFile(Decoding.of(source.options)))
    return rows.select(file_name(listing).alias("id"), F.col(RECORD).alias("text"), FILE)


def _skipped_by_spark(file: Entry) -> bool:
    """Empty files, names such as _index.md, and names with a colon, which Hadoop takes for a URI."""
    return not file.size or hidden_from_spark(file.name) or ":" in file.name


def _through_driver(source: Source, files: list[Entry]) -> DataFrame:
    full = [file for file in files if file.size]
    if sum(file.size for file in full) > MAX_DRIVER_BYTES or any(COMPRESSED.search(file.name) for file in full):
        raise InputError(f"Spark cannot read files with names like {full[0].path}. Rename them without _ or a colon.")
    rows = []
    for file in files:
        scheme, authority, path = split_uri(file.path)
        content = source.listing.filesystem.read_bytes(file.path) if file.size else b""
        rows.append((f"{scheme}://{authority}{quote(path)}", bytearray(content)))
    return source.spark.createDataFrame(rows, f"{FILE} string, chunk binary").coalesce(1)
