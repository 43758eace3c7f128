"""Which files a path or glob stands for, and their format."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from neardup.errors import InputError
from neardup.io.filesystem import Entry, FileSystem, filesystem_for, parent_of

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
_GLOB = re.compile(r"[*?\[{]")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_MARKERS = re.compile(r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)|__MACOSX|.*_\$folder\$")


@dataclass(frozen=True)
class Listing:
    filesystem: FileSystem
    base: str
    """The folder that file names are relative to."""
    roots: tuple[str, ...]
    """The file or folder that was named, or the glob's matches."""
    files: tuple[Entry, ...]
    complete: bool
    """Whether `files` is all that the roots hold, so that Spark can be given the roots."""

    def name_of(self, file: Entry) -> str:
        return file.path[len(self.base) + 1 :]

    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.files).encode()).hexdigest()

    def only(self, files: list[Entry]) -> "Listing":
        complete = self.complete and len(files) == len(self.files)
        return Listing(self.filesystem, self.base, self.roots, tuple(files), complete)

    def hidden_from_spark(self, file: Entry) -> bool:
        *folders, name = self.name_of(file).split("/")
        return name.startswith(("_", ".")) or any(part.startswith("_") and "=" not in part for part in folders)


def list_input(spark: "SparkSession", location: str, name_filter: str = "*") -> Listing:
    if not location:
        raise InputError("the input path is empty. Name a file, a folder, a glob or table:NAME.")
    glob = _GLOB.search(location)
    plain = location[: location.rfind("/", 0, glob.start()) + 1] if glob else location
    filesystem = filesystem_for(spark, plain or ".")
    if named := filesystem.entry(location):
        root = filesystem.qualify(location)
        if not named.is_folder:  # A link's own name tells the format, and its target's may not.
            folder = filesystem.qualify(location.removesuffix(named.name) or ".")
            root = f"{folder}/{named.name}"
        base, roots = root if named.is_folder else parent_of(root), [named._replace(path=root)]
    elif glob:
        base = filesystem.qualify(plain or ".")
        patterns = _expand(location[len(plain) :].strip("/"))
        roots = sorted({match for pattern in patterns for match in _matches(filesystem, base, pattern)})
        if not roots:
            raise InputError(f"no file matches {location}. Check the pattern.")
    else:
        raise InputError(f"{location} does not exist. Check the path.")
    found = [file for root in roots for file in _files_under(filesystem, root)]
    listing = Listing(filesystem, base, tuple(root.path for root in roots), tuple(found), complete=True)
    wanted = _expand(name_filter)
    files = [file for file in sorted(set(found)) if any(fnmatchcase(file.name, pattern) for pattern in wanted)]
    if not files:
        raise InputError(f"{location} holds no data files. Check the path.")
    return listing.only(files)


def format_of(listing: Listing, given: str | None) -> str:
    """The one format of all the files. `given` settles extensions that tell nothing, or that all tell the same."""
    examples = {_format_by_extension(file.name): file for file in reversed(listing.files)}
    if given == "text":
        return given
    if given and None in examples:
        examples.setdefault(given, examples.pop(None))
    if len(examples) > 1:
        first, second = (listing.name_of(file) for file in sorted(examples.values())[:2])
        raise InputError(
            f"{listing.base} mixes formats, as in {first} and {second}. Choose the files with a glob, such as "
            "'folder/*.csv', or with --read-option 'pathGlobFilter=*.csv'. --format text reads any files as texts."
        )
    [(found, file)] = examples.items()
    if chosen := given or found or {b"PAR": "parquet", b"ORC": "orc"}.get(listing.filesystem.read_bytes(file.path, 3)):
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


def _files_under(filesystem: FileSystem, entry: Entry) -> Iterator[Entry]:
    if not entry.is_folder:
        yield entry
        return
    for child in filesystem.entries(entry.path):
        if table := _TABLE_LOGS.get(child.name):
            raise InputError(
                f"{entry.path} is a {table} table, whose files also hold deleted rows. "
                "Read it through the catalog, as table:DATABASE.NAME."
            )
        if _is_data(child):
            yield from _files_under(filesystem, child)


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
