"""Small input files, and results read back without Spark."""

import io
import json
import lzma
import random

import pyarrow as pa
import pyarrow.parquet as pq

from neardup.io.formats.base import Piece
from neardup.io.formats.streams import CODECS
from tests import reference


def write_rows(path, texts=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    if texts is not None:
        columns = {
            "id": pa.array(range(1, len(texts) + 1), pa.int64()),
            "text": pa.array(texts, pa.string()),
            **columns,
        }
    pq.write_table(pa.table(columns), path)
    return path


def write_tangle(path, count=300):
    """Returns the file, and the verdicts that a run with CERTAIN must give."""
    texts = reference.tangled_texts(random.Random(9), count)
    return write_rows(path, texts), reference.verdicts(reference.link_graph(dict(enumerate(texts, 1))))


CERTAIN = ("--recall", "0.9999999")


def lines_of(folder):
    return pq.read_table(folder).to_pylist()


def verdicts_in(output):
    return reference.as_verdicts(lines_of(output / "clusters"))


def summary_in(output):
    return json.loads((output / "summary.json").read_text())


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def parsed(parser, content, name="a.txt"):
    """The chunks that a parser makes of a file's content."""
    content = content.encode() if isinstance(content, str) else content
    extension = name.rpartition(".")[2]
    piece = Piece(name, name, len(content), extension if extension in CODECS else "")
    return list(parser.read(piece, pa.py_buffer(content)))


def workbook(rows=None, **sheets):
    """An .xlsx file with one sheet of these rows, or with the named sheets."""
    import openpyxl  # the lake tests' environments lack it

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in (sheets or {"Sheet1": rows}).items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(file := io.BytesIO())
    return file.getvalue()


def packed(content, extension):
    if extension == "xz":
        return lzma.compress(content, preset=0)
    with pa.output_stream(sink := pa.BufferOutputStream(), compression=CODECS.get(extension)) as file:
        file.write(content)
    return sink.getvalue().to_pybytes()


def unpacked(path):
    codec = CODECS.get(path.suffix[1:])
    return lzma.decompress(path.read_bytes()) if codec == "xz" else pa.input_stream(path, compression=codec).read()
