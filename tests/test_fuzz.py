"""Whatever we parse ourselves takes damaged input, and either works or refuses it in words. No Spark is needed.

`FUZZ_ROUNDS=20000 pytest tests/test_fuzz.py` goes further than the suite does.
"""

import copy
import io
import json
import os
import random
import shutil
import zipfile
from contextlib import suppress
from datetime import date, time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from neardup import Index, InputError, estimate_jaccard, signature, status
from neardup.io.formats.base import ReadOptions
from neardup.io.formats.columnar import ArrowParser
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.plain import LinesParser
from neardup.io.formats.tabular.csv import CsvParser
from neardup.io.formats.tabular.workbook import WorkbookParser
from neardup.methods.text.weights import Weights
from neardup.rows.keep.terms import keep_terms
from neardup.settings.comparison import Comparison
from neardup.sql.parsing import selections
from neardup.store.manifest import Store
from neardup.store.tables import schema_of
from tests.files import packed, parsed, workbook

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 400))
SPLINTERS = [*map(str.encode, ['"', "\\", ",", ";", "\n", "\r", "{", "}", "[", "]", ":", "`", "'", "(", "\\ud800"])]
SPLINTERS += [b"\0", b"\xff", b"\xff\xfe", b"\xef\xbb\xbf", b"1e999", b"9" * 5000, b"[" * 3000, b"null", b"sep=\n"]
STRANGERS = [None, True, -1, 0, 3, 2**70, 0.5, "", "x", "../x", [], [[]], ["x"], {}, {"x": 1}, {"hex": "0"}]
RECORDS = [{"id": 1, "text": 'a "b", é', "tags": ["x"], "doc": {"n": 1.5}}, {"id": 2, "text": "c\nd", "tags": []}]
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS).encode()
TABLE = b'id,text\r\n1,"a ""b"",\nc"\r\n2,\xc3\xa9\r\n'
SHEET = workbook([["Notes"], ["id", "text", "day"], [1, "é", date(2025, 10, 2)], [2.5, "#N/A", time(3, 4)]])


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        end = start + chance.choice([0, 1, 1, 4, len(content)])
        content[start:end] = chance.choice([chance.choice(SPLINTERS), chance.randbytes(1), b"", content[:start]])
    return bytes(content)


def with_a_stranger(document, chance):
    """One value, at any depth, is another or is gone."""
    holder = changed = copy.deepcopy(document)
    while True:
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], (dict, list)) and chance.random() < 0.8):
            break
        holder = holder[key]
    if chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = chance.choice(STRANGERS)
    return changed


def fuzz(make, use):
    """Both outcomes must occur, or the damage tests nothing."""
    taken = 0
    for seed in range(ROUNDS):
        with suppress(InputError):
            use(make(random.Random(seed)))
            taken += 1
    assert 0 < taken < ROUNDS


def arrow_stream():
    with pa.ipc.new_stream(sink := io.BytesIO(), (table := pa.Table.from_pylist(RECORDS)).schema) as writer:
        writer.write(table)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("parser", "name", "content"),
    [
        (lambda options: CsvParser(options, ",", ["id", "text"]), "a.csv", TABLE),
        (lambda options: CsvParser(options, ",", ["id", "text"]), "a.csv", TABLE.decode().encode("utf-16")),
        (lambda options: CsvParser(options, ",", ["id", "text"]), "a.csv", b"Notes,\r\n\r\n" + TABLE),
        (lambda options: WorkbookParser(options, ["id", "text"]), "a.xlsx", SHEET),
        (JsonParser, "a.jsonl", LINES),
        (JsonParser, "a.json", json.dumps(RECORDS, indent=1).encode()),
        (LinesParser, "a.txt", TABLE),
        (ArrowParser, "a.arrow", arrow_stream()),
        *((JsonParser, f"a.jsonl.{codec}", packed(LINES, codec)) for codec in ("gz", "zst", "xz", "bz2", "lz4")),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_files(parser, name, content):
    def read(content):
        for rows, _ in parsed(reading := parser(ReadOptions()), content, name):
            rows.validate(full=True)
        reading.fault() or reading.schema()

    fuzz(lambda chance: damaged(content, chance), read)


def test_the_parts_of_a_workbook():
    whole = zipfile.ZipFile(io.BytesIO(SHEET))

    def repacked(chance):
        victim = chance.choice([name for name in whole.namelist() if name.startswith("xl/")])
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name in whole.namelist():
                archive.writestr(name, damaged(whole.read(name), chance) if name == victim else whole.read(name))
        return file.getvalue()

    fuzz(repacked, lambda content: parsed(WorkbookParser(ReadOptions(), ["id", "text"]), content, "a.xlsx"))


def test_the_options_that_hold_sql():
    def split(clause):
        assert all(term.ordering.direction.startswith(("asc", "desc")) for term in keep_terms(clause))
        list(selections([clause]))

    clause = b"concat(a, ',') desc nulls last, `b c` AS `d``e`"
    fuzz(lambda chance: damaged(clause, chance).decode(errors="replace"), split)


def test_signatures_and_weights():
    whole = signature("a few words", salt="ours")
    fuzz(lambda chance: damaged(whole[:40], chance) + whole[40:], lambda other: estimate_jaccard(whole, other))
    shingles = np.random.default_rng(0).integers(2**63, size=4).astype(np.uint64)
    weights = Weights.fit(Comparison.of(preset="records"), 1000, shingles, np.full(4, 900)).to_bytes()
    fuzz(lambda chance: damaged(weights, chance), lambda content: Weights.from_bytes(content, "here").digest)


@pytest.mark.parametrize("store", ["format-1", "released/records"])
def test_manifests(store, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "store/fixtures" / store, tmp_path / "store")
    path = max(folder.glob("commits/*.json"))
    whole = path.read_bytes()

    def use(content):
        path.write_bytes(content)
        json.dumps(status(None, str(folder)))
        state = Store(None, str(folder)).state
        state.layout.method()
        schema_of(state, "verdicts")

    fuzz(lambda chance: json.dumps(with_a_stranger(json.loads(whole), chance)).encode(), use)
    fuzz(lambda chance: damaged(whole, chance), use)


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({}, ["one two", "three", None]),
        ({"method": "cosine"}, [[1, 0, 2], [0, 1, 1], None]),
        ({"method": "hamming", "max_distance": 2}, [7, 1 << 40, None]),
    ],
    ids=["text", "vectors", "bits"],
)
def test_saved_indexes(options, values, tmp_path):
    index, path = Index(**options), tmp_path / "index.npz"
    index.add_many([1, "b", b"c"], values)
    index.save(path)
    whole = path.read_bytes()
    arrays = dict(np.load(io.BytesIO(whole)))

    def rewritten(chance):
        header = json.dumps(with_a_stranger(json.loads(arrays["header"].tobytes()), chance))
        np.savez(file := io.BytesIO(), **arrays | {"header": np.frombuffer(header.encode(), np.uint8)})
        return file.getvalue()

    def use(content):
        path.write_bytes(content)
        loaded = Index.load(path)
        loaded.add(4, values[0])
        assert 4 in dict(loaded.query(values[0]))

    fuzz(rewritten, use)
    fuzz(lambda chance: damaged(whole, chance), use)
