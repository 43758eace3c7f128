"""Which files a path or glob stands for, and their format."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.formats.base import TRUNCATED, Piece, ReadOptions
from neardup.io.formats.streams import BY_HADOOP, CODECS
from neardup.io.formats.unpacking import LZ4_MAGIC
from neardup.io.fs import filesystem_for
from neardup.io.fs.base import Entry, FileSystem
from neardup.io.readers.logs import committed, is_stream_log, logs_above
from neardup.names import HIVE_NULL
from neardup.paths import parent_of

FORMATS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "arrow"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    **dict.fromkeys(("txt", "text", "md", "rst", "html", "htm"), "text"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
    "orc": "orc",
    "csv": "csv",
}
WHOLE_NUMBER = r"(0|-?[1-9][0-9]*)"
_COMPRESSED = re.compile(rf"\.({'|'.join(CODECS)}|snappy)$", re.IGNORECASE)
_MAGIC = {b"PAR": "parquet", b"ORC": "orc", b"ARR": "arrow", b"\xff\xff\xff": "arrow"}
_GLOB = re.compile(r"[*?\[{]")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_MARKERS = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)|__MACOSX|.*(_\$folder\$|\._COPYING_)"
)
_PICTURES = re.compile(r".*\.(jpe?g|jfif|jxl|png|gif|webp|bmp|tiff?|hei[cf]|avif|svg|ico|dng|cr[23]|nef|arw)", re.I)
_SIDE_FILES = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|authors|\w*sums)([-_]\w+)?(\.(md|txt|rst))?"
    r"|(dataset_infos?|dataset_dict|state|croissant|datapackage|dataset-metadata)\.json|cache-[0-9a-f]{16}\w*\.arrow"
    r"|.*\.(py|ya?ml|pdf|bib|cff|md5|sha256|lock)"
    r"|~\$.*"  # Excel's lock on a workbook that is open
    rf"|{_PICTURES.pattern}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Listing:
    filesystem: FileSystem
    base: str  # the folder that file names are relative to
    roots: tuple[str, ...]  # the file or folder that was named, or the glob's matches
    files: tuple[Entry, ...]
    passed_over: tuple[Entry, ...]
    seen_by_spark: frozenset[str]  # the files that Spark may find, given the roots
    format: str

    @property
    def is_local(self) -> bool:
        return self.base.startswith("file:")

    @property
    def label(self) -> str:
        return self.roots[0] if len(self.roots) == 1 else self.base

    def name_of(self, file: Entry) -> str:
        return file.path[len(self.base.rstrip("/")) + 1 :]

    def pieces(self) -> list[Piece]:
        """Describe each whole file as a piece, with its codec."""
        codecs = [found[1].lower() if (found := _COMPRESSED.search(file.name)) else "" for file in self.files]
        is_framed = "lz4" in codecs and self.filesystem.read_bytes(self.files[codecs.index("lz4")].path, 4) == LZ4_MAGIC
        is_columnar = self.format in ("parquet", "orc", "arrow")
        by_hadoop = () if is_columnar else ("snappy",) if is_framed else ("snappy", "lz4")
        return [
            Piece(file.path, self.name_of(file), file.size, BY_HADOOP if codec in by_hadoop else codec)
            for file, codec in zip(self.files, codecs)
        ]

    @cached_property
    def partitions(self) -> dict[str, tuple[str, pa.DataType]]:
        """The name and type of the column for each key of folders named key=value."""
        values: dict[str, set[str]] = {}
        for folder in dict.fromkeys(name for file in self.files for name in self.name_of(file).split("/")[:-1]):
            key, _, value = folder.partition("=")
            if key and "=" in folder:
                values.setdefault(key, set()).update({value} - {HIVE_NULL, ""})
        return {key: (unquote(key), _lossless_type(found)) for key, found in values.items()}

    def occupied(self) -> tuple[str, ...]:
        """List the roots, and the targets of those that are links."""
        targets = map(self.filesystem.qualify, self.roots) if self.is_local else ()
        return tuple(dict.fromkeys([*self.roots, *targets]))

    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.files).encode()).hexdigest()

    def require_unchanged(self) -> None:
        """Fail if a listed file has changed. A new file does no harm, because only the listed ones are read."""
        folders = {parent_of(file.path) for file in self.files if len(self.files) > 1}
        now = {entry for folder in folders for entry in self.filesystem.entries(folder)}
        for file in self.files:
            if file not in now and self.filesystem.entry(file.path) != file:
                raise InputError(f"{file.path} changed during the run. Run on input that nothing is writing to.")


def hidden_from_spark(name: str) -> bool:
    """Whether Spark passes over a file with this path below the folder that it reads."""
    *folders, name = name.split("/")
    return name.startswith(("_", ".")) or any(folder.startswith("_") and "=" not in folder for folder in folders)


def list_input(spark: SparkSession, location: str, given_format: str | None, options: ReadOptions) -> Listing:
    """List the data files at a location, and find their format. The options that choose files leave `options`."""
    filesystem, base, roots = _find_roots(spark, location)
    paths, logs = tuple(root.path for root in roots), list(logs_above(filesystem, roots))
    found = sorted({file for root in roots for file in _files_under(filesystem, root, logs)})
    files = _chosen(spark, found, options)
    for log in sorted(set(logs)):
        files = committed(spark, files, log, paths)
    if not files:
        raise InputError(f"{location} holds no data files. Check the path.")
    # Beside the files of a table, _schema.json is a note. Among texts, _index.md is one more text.
    visible = [file for file in files if not hidden_from_spark(file.path[len(base.rstrip("/")) + 1 :])]
    data = [file for file in visible if not _SIDE_FILES.fullmatch(file.name)]
    _refuse_pictures(location, visible, data, given_format)
    data = data or visible
    chosen = _format_of(filesystem, base, data or files, given_format)
    if chosen == "text":
        if not given_format and paths == (files[0].path,):
            raise InputError(
                f"{paths[0]} would be a single row, since a text file is one row. Give --format lines, csv, tsv or "
                "json if it holds many rows, or --format text if one is meant."
            )
        data = sorted({*data, *(file for file in files if given_format or _format_by_extension(file.name) == chosen)})
    elif not data:
        raise InputError(f"Spark passes over names that start with _ or a dot, such as {files[0].path}. Rename it.")
    for file in data:
        if ":" in file.name and chosen in ("parquet", "orc"):
            raise InputError(f"Spark cannot read {file.path}, because of the colon in its name. Rename it.")
        if not file.size and _COMPRESSED.search(file.name):
            raise InputError(f"cannot read {file.path}: {TRUNCATED}.")
    # Among the roots, Spark would apply a stream's log in its own way, and skip the folders that it hides.
    is_plain = not logs and {*data} <= {*visible}
    seen = frozenset(file.path for file in found if is_plain and not hidden_from_spark(file.name))
    return Listing(filesystem, base, paths, tuple(data), tuple(sorted({*files} - {*data})), seen, chosen)


def _refuse_pictures(location: str, files: Sequence[Entry], data: Sequence[Entry], given_format: str | None) -> None:
    """Refuse an input that is mostly pictures, unless one of `data` may hold rows, as a file with no extension may."""
    may_hold_rows = any(given_format or _format_by_extension(file.name) or "." not in file.name for file in data)
    if not may_hold_rows and 2 * sum(bool(_PICTURES.fullmatch(file.name)) for file in files) >= len(files) > 0:
        raise InputError(
            f"{location} holds pictures, and neardup compares only their hashes or vectors. Write a table with an id "
            "and a perceptual hash for each picture, as the ImageHash package computes, and run on that with "
            "--column HASH --method hamming."
        )


def _chosen(spark: SparkSession, files: list[Entry], options: ReadOptions) -> list[Entry]:
    patterns = _expand(options.pop("pathglobfilter", "*"))
    files = [file for file in files if any(fnmatchcase(file.name, pattern) for pattern in patterns)]
    for name, sign in (("modifiedAfter", 1), ("modifiedBefore", -1)):
        if (moment := options.pop(name.lower(), None)) is not None:
            [(microseconds,)] = spark.range(1).select(F.unix_micros(F.try_to_timestamp(F.lit(moment)))).collect()
            if microseconds is None:
                raise InputError(f"--read-option {name} is {moment!r}: give a time such as 2024-05-01T13:00:00.")
            files = [file for file in files if sign * (file.modified // 1000 - microseconds) > 0]
    return files


def _find_roots(spark: SparkSession, location: str) -> tuple[FileSystem, str, list[Entry]]:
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


def _format_of(filesystem: FileSystem, base: str, files: Sequence[Entry], given: str | None) -> str:
    """Find the one format of all the files. `given` settles extensions that tell nothing, or all tell the same."""
    examples = {_format_by_extension(file.name) or given: file for file in reversed(files)}
    if given in ("text", "lines"):
        return given
    if len(examples) > 1:
        first, second = (file.path.removeprefix(f"{base}/") for file in sorted(examples.values())[:2])
        raise InputError(
            f"{base} mixes formats, as in {first} and {second}. Choose the files with a glob, such as "
            "'folder/*.csv', or with --read-option 'pathGlobFilter=*.csv'. --format text reads any files as texts."
        )
    [(found, file)] = examples.items()
    if chosen := given or found or _MAGIC.get(filesystem.read_bytes(file.path, 3)):
        return chosen
    raise InputError(
        f"cannot tell the format of {file.path} from its name. Give --format parquet, orc, arrow, json, csv, tsv, "
        "excel, lines or text; or unpack it, if it is an archive."
    )


def _format_by_extension(name: str) -> str | None:
    _, dot, extension = _COMPRESSED.sub("", name.lower()).rpartition(".")
    return FORMATS.get(extension) if dot else None


def _lossless_type(values: Collection[str]) -> pa.DataType:
    if values and all(re.fullmatch(WHOLE_NUMBER, value) and abs(int(value)) < 2**63 for value in values):
        return pa.int32() if all(abs(int(value)) < 2**31 for value in values) else pa.int64()
    with suppress(ValueError):
        if values and all(str(date.fromisoformat(value)) == value for value in values):
            return pa.date32()
    return pa.string()


def _is_data(entry: Entry) -> bool:
    return not entry.name.startswith(".") and not _MARKERS.fullmatch(entry.name)


def _files_under(filesystem: FileSystem, entry: Entry, logs: list[Entry]) -> Iterator[Entry]:
    """Yield the files at or below an entry, and add to `logs` any stream's log on the way."""
    if not entry.is_folder:
        yield entry
        return
    for child in filesystem.entries(entry.path):
        if is_stream_log(filesystem, child):
            logs.append(child)
        elif _is_data(child):
            yield from _files_under(filesystem, child, logs)


def _expand(pattern: str) -> list[str]:
    """Expand the braces of a glob, so that `a.{csv,tsv}` gives `a.csv` and `a.tsv`."""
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
