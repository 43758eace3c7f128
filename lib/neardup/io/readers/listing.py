"""Which files a path or glob stands for, and their format."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from neardup.errors import InputError
from neardup.io.filesystem import Entry, FileSystem, filesystem_for
from neardup.io.readers.errors import TRUNCATED
from neardup.io.readers.logs import committed, is_stream_log, logs_above

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

FORMATS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    **dict.fromkeys(("txt", "text", "md", "rst", "html", "htm"), "text"),
    "orc": "orc",
    "csv": "csv",
}
COMPRESSED = re.compile(r"\.(gz|bz2|deflate|snappy|lz4|zst)$")
_MAGIC = {b"PAR": "parquet", b"ORC": "orc"}
_GLOB = re.compile(r"[*?\[{]")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_MARKERS = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)|__MACOSX|.*(_\$folder\$|\._COPYING_)"
)


@dataclass(frozen=True)
class Listing:
    filesystem: FileSystem
    base: str
    """The folder that file names are relative to."""
    roots: tuple[str, ...]
    """The file or folder that was named, or the glob's matches."""
    files: tuple[Entry, ...]
    complete: bool = True
    """Whether Spark, given the roots, would find just these files."""
    format: str = ""

    @property
    def is_local(self) -> bool:
        return self.base.startswith("file:")

    @property
    def label(self) -> str:
        return self.roots[0] if len(self.roots) == 1 else self.base

    def name_of(self, file: Entry) -> str:
        return file.path[len(self.base.rstrip("/")) + 1 :]

    def only(self, files: Sequence[Entry]) -> "Listing":
        return replace(self, files=tuple(files), complete=self.complete and len(files) == len(self.files))

    def occupied(self) -> tuple[str, ...]:
        """The roots, and where those that are links lead."""
        targets = map(self.filesystem.qualify, self.roots) if self.is_local else ()
        return tuple(dict.fromkeys([*self.roots, *targets]))

    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.files).encode()).hexdigest()


def hidden_from_spark(name: str) -> bool:
    """Whether Spark passes over a file with this path below the folder that it reads."""
    *folders, name = name.split("/")
    return name.startswith(("_", ".")) or any(folder.startswith("_") and "=" not in folder for folder in folders)


def list_input(spark: "SparkSession", location: str, given_format: str | None, name_filter: str) -> Listing:
    filesystem, base, roots = _find_roots(spark, location)
    logs = list(logs_above(filesystem, roots))
    found = [file for root in roots for file in _files_under(filesystem, root, logs)]
    listing = Listing(filesystem, base, tuple(root.path for root in roots), tuple(found), complete=not logs)
    patterns = _expand(name_filter)
    files = [file for file in sorted(set(found)) if any(fnmatchcase(file.name, pattern) for pattern in patterns)]
    for log in sorted(set(logs)):
        files = committed(spark, files, log, listing.roots)
    if not files:
        raise InputError(f"{location} holds no data files. Check the path.")
    # Beside the files of a table, _schema.json is a note. Among texts, _index.md is one more text.
    visible = [file for file in files if not hidden_from_spark(listing.name_of(file))]
    chosen = _format_of(listing.only(visible or files), given_format)
    if chosen == "text":
        texts = set(visible) | {file for file in files if given_format or _format_by_extension(file.name) == chosen}
        listing = replace(listing, complete=listing.complete and len(visible) == len(files))
        return replace(listing.only(sorted(texts)), format=chosen)
    if not visible:
        raise InputError(f"Spark passes over names that start with _ or a dot, such as {files[0].path}. Rename it.")
    for file in visible:
        if ":" in file.name:
            raise InputError(f"Spark cannot read {file.path}, because of the colon in its name. Rename it.")
        if not file.size and COMPRESSED.search(file.name):
            raise InputError(f"cannot read {file.path}: {TRUNCATED}.")
    return replace(listing.only(visible), format=chosen)


def _find_roots(spark: "SparkSession", location: str) -> tuple[FileSystem, str, list[Entry]]:
    if not location:
        raise InputError("the input path is empty. Name a file, a folder, a glob or table:NAME.")
    glob = _GLOB.search(location)
    plain = location[: location.rfind("/", 0, glob.start()) + 1] if glob else location
    filesystem = filesystem_for(spark, plain or ".")
    named = filesystem.entry(location)
    if named and named.is_folder:
        base = filesystem.qualify(location)
        return filesystem, base, [named._replace(path=base)]
    if named:  # A link keeps its own name, which tells the format where its target's may not.
        base = filesystem.qualify(location.removesuffix(named.name) or ".")
        return filesystem, base, [named._replace(path=f"{base}/{named.name}")]
    if not glob:
        raise InputError(f"{location} does not exist. Check the path.")
    base = filesystem.qualify(plain or ".")
    patterns = _expand(location[len(plain) :].strip("/"))
    if roots := sorted({match for pattern in patterns for match in _matches(filesystem, base, pattern)}):
        return filesystem, base, roots
    raise InputError(f"no file matches {location}. Check the pattern.")


def _format_of(listing: Listing, given: str | None) -> str:
    """The one format of all the files. `given` settles extensions that tell nothing, or that all tell the same."""
    if given == "text":
        return given
    examples = {_format_by_extension(file.name) or given: file for file in reversed(listing.files)}
    if len(examples) > 1:
        first, second = (listing.name_of(file) for file in sorted(examples.values())[:2])
        raise InputError(
            f"{listing.label} mixes formats, as in {first} and {second}. Choose the files with a glob, such as "
            "'folder/*.csv', or with --read-option 'pathGlobFilter=*.csv'. --format text reads any files as texts."
        )
    [(found, file)] = examples.items()
    if not given and found == "text" and listing.roots == (file.path,):
        raise InputError(
            f"{file.path} would be a single row, since a text file is one row. Give --format csv, tsv or json if it "
            "holds many rows, or --format text if one is meant."
        )
    if chosen := given or found or _MAGIC.get(listing.filesystem.read_bytes(file.path, 3)):
        return chosen
    raise InputError(
        f"cannot tell the format of {file.path} from its name. Give --format parquet, orc, json, csv, tsv or text; "
        "save a spreadsheet as CSV, and unpack an archive, first."
    )


def _format_by_extension(name: str) -> str | None:
    _, dot, extension = COMPRESSED.sub("", name.lower()).rpartition(".")
    return FORMATS.get(extension) if dot else None


def _is_data(entry: Entry) -> bool:
    return not entry.name.startswith(".") and not _MARKERS.fullmatch(entry.name)


def _files_under(filesystem: FileSystem, entry: Entry, logs: list[Entry]) -> Iterator[Entry]:
    """Adds to `logs` those that it passes."""
    if not entry.is_folder:
        yield entry
        return
    for child in filesystem.entries(entry.path):
        if is_stream_log(filesystem, child):
            logs.append(child)
        elif _is_data(child):
            yield from _files_under(filesystem, child, logs)


def _expand(pattern: str) -> list[str]:
    """`a.{csv,tsv}` as `a.csv` and `a.tsv`."""
    if not (braces := _ALTERNATIVES.search(pattern)):
        return [pattern.replace("[^", "[!")]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [expanded for choice in braces[1].split(",") for expanded in _expand(before + choice + after)]


def _matches(filesystem: FileSystem, folder: str, pattern: str) -> Iterator[Entry]:
    step, _, rest = pattern.partition("/")
    if step == "**" and rest:
        yield from _matches(filesystem, folder, rest)
        rest = pattern
    for entry in filter(_is_data, filesystem.entries(folder)):
        if fnmatchcase(entry.name, step):
            if not rest:
                yield entry
            elif entry.is_folder:
                yield from _matches(filesystem, entry.path, rest)
