"""The compressed formats whose usual readers lose the rows after padding, damage or an empty stream."""

import bz2
import lzma
from collections.abc import Iterator

import pyarrow as pa

LZ4_MAGIC = b"\x04\x22\x4d\x18"
_LZ4_HEADER = LZ4_MAGIC + b"\x60\x70\x73"  # of a frame with independent blocks of up to 4 MB, and no checksums
_SNAPPY_MAX_RATIO = 32
_READ_BYTES = 64 << 10


def joined_streams(file: pa.NativeFile, is_xz: bool, step: int) -> Iterator[bytes]:
    """Unpack every stream of an .xz or .bz2 file, up to `step` bytes at a time. Zeros may follow each, in fours."""
    packed = file.read(_READ_BYTES)
    while packed:
        stream = lzma.LZMADecompressor() if is_xz else bz2.BZ2Decompressor()
        while not stream.eof:
            if stream.needs_input and not (packed := packed or file.read(_READ_BYTES)):
                raise EOFError
            yield stream.decompress(packed, step)
            packed = b""
        rest, padding = stream.unused_data or file.read(_READ_BYTES), 0
        while rest and not rest.strip(b"\0"):
            rest, padding = file.read(_READ_BYTES), padding + len(rest)
        packed = rest.lstrip(b"\0")
        if (padding + len(rest) - len(packed)) % 4:
            raise EOFError


def hadoop_blocks(file: pa.NativeFile, is_snappy: bool) -> Iterator[bytes]:
    """Unpack Hadoop's framing of Snappy or LZ4. A block is its unpacked size, then chunks, each after its own size."""
    end = file.size()

    def take(count: int) -> bytes:
        if count > end - file.tell():
            raise EOFError
        return file.read(count)

    while file.tell() < end:
        missing = int.from_bytes(take(4), "big")
        while missing:
            chunk = take(int.from_bytes(take(4), "big"))
            data = _snappy_chunk(chunk) if is_snappy else _lz4_chunk(chunk)
            if not 0 < len(data) <= missing:
                raise EOFError
            missing -= len(data)
            yield data


def _snappy_chunk(chunk: bytes) -> bytes:
    """Unpack a chunk of Snappy. Arrow must be told the unpacked size, which starts the chunk as a varint."""
    size = 0
    for place, byte in enumerate(chunk[:5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    if size > _SNAPPY_MAX_RATIO * len(chunk):
        raise EOFError
    return pa.decompress(chunk, size, "snappy", asbytes=True)


def _lz4_chunk(chunk: bytes) -> bytes:
    """Unpack a chunk of LZ4 by wrapping it in a frame, where Arrow needs no unpacked size. None is recorded."""
    frame = _LZ4_HEADER + len(chunk).to_bytes(4, "little") + chunk + bytes(4)
    return pa.CompressedInputStream(pa.BufferReader(frame), "lz4").read()
