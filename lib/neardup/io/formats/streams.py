"""Files of text: their compression, their encoding, and buffers of whole lines."""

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
from neardup.io.formats.base import WHOLE_FILE, ParseError, Parser, Piece, ReadOptions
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
_FIRST_BUFFER, _BUFFER = 64 << 10, 2 << 20
_SPLIT_WITHIN = 8 << 20
_MARKED_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def _decompressed(piece: Piece, file: pa.NativeFile) -> Iterator[bytes]:
    """Yield the piece's bytes, in reads of which none is empty."""
    codec = CODECS.get(piece.codec)
    if piece.codec == BY_HADOOP:
        reads = hadoop_blocks(file, is_snappy=piece.name.lower().endswith(".snappy"))
    elif codec in ("xz", "bz2"):
        reads = joined_streams(file, codec == "xz", _BUFFER)
    elif codec == "zstd":  # Arrow refuses its long windows.
        reads = _growing_reads(zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31}))
    elif codec:
        reads = _growing_reads(pa.CompressedInputStream(file, codec))
    elif piece.end != WHOLE_FILE or piece.start:
        reads = _growing_reads(file.get_stream(piece.start, min(piece.end, file.size()) - piece.start))
    else:
        reads = _growing_reads(file)
    try:
        yield from filter(None, reads)
    except (EOFError, lzma.LZMAError, zstd.ZstdError) as error:
        raise OSError from error


def _growing_reads(stream: Any) -> Iterator[bytes]:
    size = _FIRST_BUFFER
    while data := stream.read(size):
        yield data
        size = min(4 * size, _BUFFER)


class TextParser(Parser):
    """A parser of text. It notes the current file's `bom`, `encoding` and framing, so that it can be copied."""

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
        self.bom, self.encoding, self.lines_read = b"", self._named, 0

    def with_values(self, record: str, values: dict[tuple[str, ...], Any]) -> str:
        """Rewrite the text of a record with new values, which are given by their paths."""
        raise NotImplementedError

    def split_points(self, path: str, step: int) -> list[int]:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if not self.record_end or self._encoding_of(data[:4])[1] != "utf-8":
                return []
            ends = (self.record_end.search(data, at, at + _SPLIT_WITHIN) for at in range(step, len(data), step))
            return sorted({end.end() for end in ends if end} - {len(data)})

    def buffers(self, piece: Piece, file: pa.NativeFile, other_end: bytes = b"\n") -> Iterator[bytes]:
        """Yield the piece as UTF-8, in buffers that end with a line or, in a very long line, with `other_end`."""
        held: list[Any] = []
        self.lines_read = 0
        for data in self._as_utf8(piece, file):
            if end := data.rfind(b"\n") + 1 or data.rfind(other_end) + 1:
                self.lines_read += data.count(b"\n")
                buffer, held = b"".join([*held, memoryview(data)[:end]]), [data[end:]]
                yield buffer
            else:
                held.append(data)
                if sum(map(len, held)) > MAX_ROW_BYTES:
                    raise ParseError(self.lines_read + 1, TOO_LARGE)
        if buffer := b"".join(held):
            yield buffer

    def _encoding_of(self, head: bytes) -> tuple[bytes, str]:
        """Detect the byte-order mark, if there is one, and the encoding."""
        for encoding in _MARKED_ENCODINGS if self._named.startswith("utf") else ():
            if head.startswith(bom := "\ufeff".encode(encoding)):
                return bom, encoding
        return b"", f"{self._named}-le" if self._named in ("utf-16", "utf-32") else self._named

    def _as_utf8(self, piece: Piece, file: pa.NativeFile) -> Iterator[bytes]:
        reads = _decompressed(piece, file)
        data = next(reads, b"")
        self.bom, self.encoding = self._encoding_of(data)
        data, decoder = data[len(self.bom) :], codecs.getincrementaldecoder(self.encoding)(self._errors)
        is_utf8 = (self.encoding, self._errors) == ("utf-8", "strict")
        try:
            if is_utf8 and b"\0" in data[:2] and len(data) > 2 and not piece.start and "encoding" not in self.options:
                raise UnicodeError  # UTF-16 without its mark
            while data:
                text = decoder.decode(data)
                yield data if is_utf8 else text.encode()
                data = next(reads, b"")
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise ParseError(
                self.lines_read + data[: getattr(error, "start", 0)].count(b"\n") + 1,
                f"is not {self.encoding.upper()} text. Name the encoding, as in --read-option encoding=cp1252, "
                "or give --read-option encodingErrors=replace to read past bad bytes",
            ) from None


def lines_in(buffer: bytes) -> pa.Array:
    """Split a buffer into lines, each with its line break. Nothing is copied."""
    ends = np.flatnonzero(np.frombuffer(buffer, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends, [] if buffer.endswith(b"\n") else [len(buffer)]]).astype(np.int64)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(buffer))
