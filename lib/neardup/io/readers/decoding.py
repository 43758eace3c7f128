"""From the bytes of a file to text, on an executor."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from neardup.errors import InputError
from neardup.io.readers.source import ReadOptions

ENCODING_OPTIONS = ("encoding", "encodingErrors")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Decoding:
    encoding: str | None
    errors: str

    @classmethod
    def of(cls, options: ReadOptions) -> "Decoding":
        encoding = options.get("encoding")
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise InputError(f"--read-option encoding is {encoding!r}: give one such as cp1252 or utf-16le.") from None
        return cls(encoding, options.choice("encodingErrors", "strict", "replace"))

    def texts(self, file: str, chunks: Iterable[bytes], exact_end: bool = False) -> Iterator[str]:
        """The file's text, in pieces that end where a line does.

        Without `exact_end`, the last byte may be a line feed that the file lacks, which is half a character in UTF-16.
        """
        chunks = iter(chunks)
        first = next(chunks, b"")
        encoding = self.encoding or next((name for mark, name in _MARKS.items() if first.startswith(mark)), "utf-8")
        decoder = codecs.getincrementaldecoder(encoding)(self.errors)
        lines, unfinished = 0, ""
        for chunk in chain([first], chunks):
            try:
                text = unfinished + decoder.decode(chunk, exact_end)
            except UnicodeError as error:
                lines += chunk[: getattr(error, "start", 0)].count(b"\n")
                raise _not_encoded(file, encoding, lines + 1) from None
            if chunk is first:
                text = text.removeprefix("\ufeff")
                if "\0" in text[:2] and len(text) > 2 and not self.encoding:  # UTF-16 without its mark
                    raise _not_encoded(file, encoding, 1)
            end = text.rfind("\n") + 1
            lines += chunk.count(b"\n")
            unfinished = text[end:]
            yield text[:end]
        yield unfinished


def _not_encoded(file: str, encoding: str, line: int) -> InputError:
    return InputError(
        f"cannot read {file}: line {line} is not {encoding.upper()} text. Name the encoding, as in --read-option "
        "encoding=cp1252, or give --read-option encodingErrors=replace to read past bad bytes."
    )
