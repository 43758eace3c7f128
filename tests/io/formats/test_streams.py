import gzip
import random
import tracemalloc

import pytest

from neardup.errors import InputError
from neardup.io.formats import streams
from neardup.io.formats.base import Piece, ReadOptions
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.plain import LinesParser, WholeFileParser
from neardup.io.formats.tabular.csv import CsvParser
from tests.files import packed, parsed

LINES = [str(number) for number in random.Random(1).sample(range(10**9), 20_000)]
CONTENT = "".join(f"{line}\n" for line in LINES).encode()


def lines_of(content, name, *options):
    return [
        text for rows, _ in parsed(LinesParser(ReadOptions.of(options)), content, name) for text in rows[0].to_pylist()
    ]


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst", "lz4", "br"])
def test_each_codec_gives_every_row_or_says_that_the_file_is_truncated(extension):
    whole, name = packed(CONTENT, extension), f"a.txt.{extension}"
    assert lines_of(whole, name) == LINES
    assert extension == "br" or lines_of(whole * 2, name) == LINES * 2
    for broken in whole[:-1], whole[: len(whole) // 2], CONTENT:
        with pytest.raises(InputError, match=f"{name}: it is truncated"):
            lines_of(broken, name)
    assert len(lines_of(whole[:-200], name, "ignoreCorruptFiles=true")) < len(LINES)


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst", "lz4", "br"])
def test_no_codec_stops_in_silence_at_what_follows_its_first_stream(extension):
    first, second = packed(b"a\n", extension), packed(b"b\n", extension)
    for rest in b"X" + second[1:], second[:1], second[:-1], bytes(3) + second, bytes(4) + b"X", b"junk" * 9:
        with pytest.raises(InputError, match="truncated, corrupt"):
            lines_of(first + rest, f"a.{extension}")


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst", "lz4"])
def test_an_empty_stream_hides_no_later_one(extension):
    content = b"".join(packed(part, extension) for part in (b"", b"a\n", b"", b"b\n"))
    assert lines_of(content, f"a.{extension}") == ["a", "b"]


@pytest.mark.parametrize("padding", [4, 1 << 18])
def test_xz_streams_are_read_past_their_padding(padding):
    content = packed(CONTENT, "xz") + bytes(padding) + packed(b"", "xz") + packed(b"last\n", "xz") + bytes(padding)
    assert lines_of(content, "a.xz") == [*LINES, "last"]


def test_zstd_with_the_longest_window_is_read():
    packer = streams.zstd.ZstdCompressor(options={streams.zstd.CompressionParameter.window_log: 31})
    frame = packer.compress(CONTENT) + packer.flush()
    assert frame[5] >> 3 == 31 - 10
    assert lines_of(frame, "a.zst") == LINES


def test_blank_lines_are_rows_and_line_breaks_are_not_text(any_buffers):
    for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-32":
        assert lines_of("é上\r\n\n b \nlast".encode(encoding), "a.txt") == ["é上", "", " b ", "last"]


@pytest.mark.parametrize(
    ("parser", "start"),
    [
        (JsonParser(ReadOptions()), b'{"text": "a"}\n{"text": "'),
        (CsvParser(ReadOptions(), ",", ["text"]), b"text\n"),
        (WholeFileParser(ReadOptions()), b"a\n"),
    ],
    ids=["json", "csv", "text"],
)
@pytest.mark.parametrize("filling", [b"x", b"x}"])
def test_a_row_over_the_limit_is_refused_without_being_held_whole(monkeypatch, parser, start, filling):
    monkeypatch.setattr(streams, "MAX_ROW_BYTES", 4 << 20)
    content = gzip.compress(start) + gzip.compress(filling * (1 << 20)) * 1000
    tracemalloc.start()
    with pytest.raises(InputError, match=r"a\.gz: line 2 starts a row of more than the limit of 256 MB"):
        parsed(parser, content, "a.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 << 20


def test_the_pieces_of_a_file_hold_its_records_once_and_name_its_lines(tmp_path):
    records = ['{"a": 1}', '{\n"a": [\n{"b": 2},\n{"b": 3}\n]\n}', '{"a": "}"}'] * 30
    (path := tmp_path / "a.json").write_text("\n".join(records) + "\n{oops}\n")
    parser = JsonParser(ReadOptions())
    cuts = parser.split_points(str(path), 100)
    *pieces, last = (Piece("a.json", "", 0, "", *ends) for ends in zip([0, *cuts], [*cuts, path.stat().st_size]))
    found = [str(record).strip() for piece in pieces for _, texts in parser.read(piece, str(path)) for record in texts]
    assert len(cuts) > 10 and found == records[: len(found)] and len(found) > 80
    with pytest.raises(InputError, match="line 241 is not valid"):
        list(parser.read(last, str(path)))
