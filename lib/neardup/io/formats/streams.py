"""Files of text: their compression, their encoding, and blocks of their lines."""

import codecs
import lzma
import mmap
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.io.formats.base import WHOLE_FILE, Misread, Parser, Piece, ReadOptions
from neardup.io.formats.unpacking import hadoop_blocks, joined_streams

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_ROW_BYTES = 256 << 20
TOO_LARGE = f"starts a row of more than the limit of {MAX_ROW_BYTES >> 20} MB. Split that row, or take it out"
# By extension.
CODECS = {"gz": "gzip", "gzip": "gzip", "deflate": "gzip", "bz2": "bz2", "lz4": "lz4", "br": "brotli", "xz": "xz"}
CODECS |= {"zst": "zstd", "zstd": "zstd"}
BY_HADOOP = "hadoop"  # in place of a codec, for Hadoop's own framing of Snappy and LZ4
_FIRST_BLOCK, _BLOCK = 64 << 10, 2 << 20
_CUT_WITHIN = 8 << 20
_MARKED_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def _unpacked(piece: Piece, file: pa.NativeFile) -> Iterator[bytes]:
    """The piece's bytes, in parts of which none is empty."""
    codec = CODECS.get(piece.codec)
    if piece.codec == BY_HADOOP:
        parts = hadoop_blocks(file, is_snappy=piece.name.lower().endswith(".snappy"))
    elif codec in ("xz", "bz2"):
        parts = joined_streams(file, codec == "xz", _BLOCK)
    elif codec == "zstd":  # Arrow refuses its long windows.
        parts = _parts(zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31}))
    elif codec:
        parts = _parts(pa.CompressedInputStream(file, codec))
    elif piece.end != WHOLE_FILE or piece.start:
        parts = _parts(file.get_stream(piece.start, min(piece.end, file.size()) - piece.start))
    else:
        parts = _parts(file)
    try:
        yield from filter(None, parts)
    except (EOFError, lzma.LZMAError, zstd.ZstdError) as error:
        raise OSError from error


def _parts(stream: Any) -> Iterator[bytes]:
    size = _FIRST_BLOCK
    while data := stream.read(size):
        yield data
        size = min(4 * size, _BLOCK)


class TextParser(Parser):
    """While it reads a file, it also knows how to write one like it: `mark`, `encoding` and what frames the records."""

    takes: tuple[str, ...] = ()
    record_end: re.Pattern[bytes] | None = None  # matches only where a record ends, even in mid-file
    opening = between = closing = ""

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        options.allow_only(*self.takes, "encoding", "encodingErrors")
        self._errors = options.choice("encodingErrors", "strict", "replace")
        try:
            "a".encode(named := options.get("encoding", "utf-8"))
        except LookupError:
            raise InputError(f"--read-option encoding is {named!r}: give one such as cp1252 or utf-16le.") from None
        self._named = codecs.lookup(named).name.removesuffix("-sig")
        self.mark, self.encoding, self.lines_read = b"", self._named, 0

    def changed(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        """The record with these new values."""
        raise NotImplementedError

    def cuts(self, path: str, step: int) -> list[int]:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if not self.record_end or self._encoding_of(data[:4])[1] != "utf-8":
                return []
            ends = (self.record_end.search(data, at, at + _CUT_WITHIN) for at in range(step, len(data), step))
            return sorted({end.end() for end in ends if end} - {len(data)})

    def blocks(self, piece: Piece, file: pa.NativeFile, other_end: bytes = b"\n") -> Iterator[bytes]:
        """As UTF-8. A block ends where a line does or, within a very long line, after `other_end`."""
        held: list[Any] = []
        self.lines_read = 0
        for data in self._as_utf8(piece, file):
            if end := data.rfind(b"\n") + 1 or data.rfind(other_end) + 1:
                self.lines_read += data.count(b"\n")
                block, held = b"".join([*held, memoryview(data)[:end]]), [data[end:]]
                yield block
            else:
                held.append(data)
                if sum(map(len, held)) > MAX_ROW_BYTES:
                    raise Misread(self.lines_read + 1, TOO_LARGE)
        if block := b"".join(held):
            yield block

    def _encoding_of(self, head: bytes) -> tuple[bytes, str]:
        """The byte-order mark, if there is one, and the encoding."""
        for encoding in _MARKED_ENCODINGS if self._named.startswith("utf") else ():
            if head.startswith(mark := "\ufeff".encode(encoding)):
                return mark, encoding
        return b"", f"{self._named}-le" if self._named in ("utf-16", "utf-32") else self._named

    def _as_utf8(self, piece: Piece, file: pa.NativeFile) -> Iterator[bytes]:
        unpacked = _unpacked(piece, file)
        data = next(unpacked, b"")
        self.mark, self.encoding = self._encoding_of(data)
        data, decoder = data[len(self.mark) :], codecs.getincrementaldecoder(self.encoding)(self._errors)
        is_utf8 = (self.encoding, self._errors) == ("utf-8", "strict")
        try:
            if is_utf8 and b"\0" in data[:2] and len(data) > 2 and not piece.start and "encoding" not in self.options:
                raise UnicodeError  # UTF-16 without its mark
            while data:
                text = decoder.decode(data)
                yield data if is_utf8 else text.encode()
                data = next(unpacked, b"")
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise Misread(
                self.lines_read + data[: getattr(error, "start", 0)].count(b"\n") + 1,
                f"is not {self.encoding.upper()} text. Name the encoding, as in --read-option encoding=cp1252, "
                "or give --read-option encodingErrors=replace to read past bad bytes",
            ) from None


def lines_in(block: bytes) -> pa.Array:
    """Each with its line break. Nothing is copied."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends, [] if block.endswith(b"\n") else [len(block)]]).astype(np.int64)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(block))
