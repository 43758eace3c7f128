"""What the parsers of all formats share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from neardup.errors import InputError

TRUNCATED = "it is truncated, corrupt or of another format. Restore it, or take it out of the input"
WHOLE_FILE = 2**63 - 1
_FOR_ANY_FORMAT = ("modifiedafter", "modifiedbefore", "ignorecorruptfiles", "ignoremissingfiles", "recursivefilelookup")
# The option that passes over such a file, and what to say without it.
_UNREADABLE: dict[type, tuple[str, str]] = {
    FileNotFoundError: ("ignoreMissingFiles", "it is gone. Rerun when nothing is changing the input"),
    PermissionError: ("ignoreCorruptFiles", "permission is denied. Check who may read it"),
}
_SYNONYMS = {"delimiter": "sep", "charset": "encoding"}


class ReadOptions(dict[str, str]):
    """The --read-option pairs. Keys are in lower case, since Spark ignores their case."""

    @classmethod
    def of(cls, given: Sequence[str]) -> "ReadOptions":
        pairs = ((key.strip().lower(), value) for key, value in (pair.split("=", 1) for pair in given))
        return cls({_SYNONYMS.get(key, key): value for key, value in pairs})

    def choice(self, name: str, *choices: str) -> str:
        """Return an option's value in lower case, and refuse any but the `choices`. The first is the default."""
        value = self.get(name.lower(), choices[0]).lower()
        if value not in map(str.lower, choices):
            raise InputError(f"--read-option {name} is {self[name.lower()]!r}: give {' or '.join(choices)}.")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        return self.choice(name, str(default).lower(), str(not default).lower()) == "true"

    def drops_malformed(self) -> bool:
        return self.choice("mode", "FAILFAST", "DROPMALFORMED") == "dropmalformed"

    def allow_only(self, *names: str) -> None:
        for name in sorted(self.keys() - {*map(str.lower, names), *_FOR_ANY_FORMAT}):
            taken = ", ".join(names) or "none of its own"
            raise InputError(f"--read-option {name} does not apply to this format. It takes {taken}.")


class Piece(NamedTuple):
    """A file, or the range of a large one that a task reads."""

    path: str
    name: str  # within INPUT
    size: int  # of a range, roughly
    codec: str = ""  # the extension that names its compression
    start: int = 0  # in bytes, or for Parquet in rows
    end: int = WHOLE_FILE


class Chunk(NamedTuple):
    rows: pa.Table
    records: Any = None  # the text of each row, as the file has it


class ParseError(Exception):
    """A fault on a line, which is counted from the start of the piece. Its `cause` ends with the remedy."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


class Parser(ABC):
    """A reader of one format. Each task works with its own copy, and learns the columns as it goes."""

    found: Any = None
    line_word = "line"  # what messages call the place of a `ParseError`
    damage = TRUNCATED  # what they say of a file that cannot be parsed

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.passed_over: Counter[str] = Counter()

    @abstractmethod
    def schema(self) -> pa.Schema:
        """Return the columns found so far, in types that Spark holds."""

    @abstractmethod
    def chunks(self, piece: Piece, file: pa.NativeFile) -> Iterator[Chunk]: ...

    def stored_schema(self) -> pa.Schema:
        """Return one schema that holds the values of all the files as they are."""
        return self.schema()

    def learn(self, found: Any) -> None:  # noqa: B027
        """Merge in what another copy has `found`."""

    def fault(self) -> str | None:
        """Describe what, if anything, keeps the files from being one table."""
        return None

    def split_points(self, path: str, step: int) -> list[int]:
        """Find where a local file can be split into pieces of about `step` bytes."""
        return []

    def read(self, piece: Piece, source: str | pa.Buffer) -> Iterator[Chunk]:
        """Parse a piece from a local path or from bytes, and word any failure for the user."""
        try:
            with pa.input_stream(source, compression=None) as file:
                yield from self.chunks(piece, file)
        except ParseError as fault:
            with pa.input_stream(source, compression=None) as file:
                line = fault.line + lines_before(file, piece.start)
            raise InputError(f"cannot read {piece.path}: {self.line_word} {line} {fault.cause}.") from None
        except (OSError, UnicodeDecodeError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            option, cause = _UNREADABLE.get(type(error), ("ignoreCorruptFiles", self.damage))
            if not self.options.flag(option):
                raise InputError(f"cannot read {piece.path}: {cause}.") from None
            self.passed_over["files that could not be read to their end"] += 1


def lines_before(file: pa.NativeFile, end: int, step: int = 16 << 20) -> int:
    return sum(file.read_at(min(step, end - start), start).count(b"\n") for start in range(0, end, step))
