"""Messages for the failures of Spark's readers, which meet a bad file only when a task reads it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from neardup.errors import InputError, from_executors
from neardup.io.formats.base import TRUNCATED

_FILE = re.compile(
    r"(?:while reading file|[Cc]ould not read footer for file|cannot be converted in file|Malformed ORC file"
    r"|Failed merging schema of file|Cannot read file at path|Checksum error):? (?:\w*Status\{path=)?(\w+:/[^\s;]+)"
)
# Only these fixed words reach the user, because Spark's own may quote a row.
_CAUSES = {
    r"FileNotFoundException|FILE_NOT_EXIST": "it is gone or may not be read. Rerun when nothing is changing the input",
    r"AccessControlException|AccessDeniedException": "permission is denied. Check who may read it",
    r"cannot be converted|DATA_TYPE_MISMATCH|Failed merging schema": (
        "a column has another type than in the other files. Rewrite them with one schema"
    ),
    r"ChecksumException": "it does not match the hidden .crc file beside it. Restore it, or delete the .crc file",
    r"native \w+ library not available": "this Spark cannot unpack its compression. Use gzip",
    r"EOFException|[Uu]nexpected end of|not a gzip file|incorrect (header|data) check|ZipException|gzip stream"
    r"|invalid (block|code|distance|stored|literal|bit)|not a Parquet file|ParquetDecodingException|can not read class"
    r"|FAILED_TO_UNCOMPRESS|FileFormatException|InvalidProtocolBuffer|read footer|[Cc]orrupt|Malformed"
    r"|Decompress|DataFormatException|Buffer size too small|could not (read|decompress) page|Zstd"
    r"|crc error|bad block header|stream corrupted": TRUNCATED,
}


@contextmanager
def explaining_read_errors() -> Iterator[None]:
    """Turn a failure to read an input file, or an InputError from a task, into an InputError."""
    try:
        with from_executors():
            yield
    except InputError:
        raise
    except Exception as error:
        text = str(error)
        causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, text))
        if (file := _FILE.search(text)) and "OutOfMemoryError" not in text and (cause := next(causes, None)):
            raise InputError(f"cannot read {unquote(file[1].rstrip('.:'))}: {cause}.") from None
        if kind := re.search(r"Illegal Parquet type: (.*\))", text):
            raise InputError(f"this Spark cannot read Parquet's {kind[1]}. Name the table's folder instead.") from None
        raise


@contextmanager
def explaining_merge_errors(folder: str) -> Iterator[None]:
    try:
        with explaining_read_errors():
            yield
    except Exception as error:
        if not re.search("CANNOT_MERGE|COLUMN_ALREADY_EXISTS|Failed merging schema", str(error)):
            raise
        types = re.search(r"incompatible data types (.*? and .*?)\.", str(error))
        raise InputError(
            f"the files of {folder} disagree on a column{f' ({types[1]})' if types else ''}. "
            "Rewrite them with one name and type for each column."
        ) from None


def headline(error: Exception) -> str:
    """Extract the first line of Spark's error about a plan. It quotes no row, since none has been read yet."""
    first_line = str(error).strip().splitlines()[0]
    return re.sub(r"^\[[A-Z_.0-9]+\] | SQLSTATE.*", "", first_line).rstrip(".;")
