"""kept/, from verdicts that are given rather than found."""

import csv
import json
import uuid
from datetime import datetime, time, timedelta, timezone

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.readers import transport
from neardup.rows.kept import Rewrite
from tests.files import unpacked

FAR = datetime(9999, 12, 31, tzinfo=timezone.utc)
EXOTIC = pa.table(
    {
        "id": pa.array([1, 2, 3], pa.uint8()),
        "text": pa.array(["a", "b", "c"], pa.large_string()),
        "half": np.float16([0.1, 0.2, 0.3]),
        "uuid": pa.array([uuid.UUID(int=number).bytes for number in range(3)], pa.uuid()),
        "at": [None, time(1, 2, 3), time(23, 59)],
        "took": [timedelta(1)] * 3,
        "nanos": pa.array([1, 2, -1], pa.timestamp("ns", "Europe/Paris")),
        "far": [FAR] * 3,
        "kind": pa.array(["x", "y", "x"]).dictionary_encode(),
    },
    metadata={"huggingface": "{}"},
)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


@pytest.mark.end_to_end
@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_columns_that_spark_cannot_hold_are_unchanged(save, kept, tmp_path, viewfs, is_remote):
    given = pq.read_table(save("in/a.parquet", EXOTIC))
    found = pq.read_table(kept({2: 1}, viewfs if is_remote else tmp_path, keep="nanos desc"))
    assert found.schema.equals(given.schema, check_metadata=True)
    assert found.to_pydict() == given.take([0, 2]).to_pydict() and found["nanos"].cast("int64").to_pylist() == [1, -1]


@pytest.mark.end_to_end
def test_far_dates_and_vectors_that_spark_wrote_read_back_in_pyarrow_and_in_spark(spark, kept, tmp_path):
    from pyspark.ml.functions import array_to_vector

    rows = spark.range(3, numPartitions=1).selectExpr("id", "'a' text", "timestamp'9999-12-31 00:00:00Z' far")
    rows = rows.withColumn("vector", array_to_vector(F.array("id")))
    rows.write.parquet(str(tmp_path / "in"))
    for kept_format in "parquet", "same":
        folder = kept({2: 1}, kept_format=kept_format, copies_column="n")
        assert pq.read_table(folder)["far"].to_pylist() == [FAR] * 2
        found = spark.read.parquet(str(folder)).select("vector", "n").collect()
        assert [(list(vector), copies) for vector, copies in found] == [([0], 1), ([1], 2)]


def test_a_large_file_is_copied_in_pieces_with_its_folder_values_fills_and_partitions(
    save, kept, tmp_path, monkeypatch
):
    monkeypatch.setattr(transport, "SMALL_BYTES", 10)
    count = 30_000
    columns = {"id": range(count), "text": ["a"] * count, "at": [None] * (count - 1) + [time(1)]}
    columns["noise"] = np.random.default_rng(1).random(count)
    pq.write_table(pa.table(columns), save("in/zip=007/a.parquet", b""), row_group_size=1000)
    options = {"where": "id != 20000", "fill_blanks": True, "copies_column": "n", "partition_by": "text"}
    folder = kept({5: 3, count - 1: 3}, **options)
    found = pq.read_table(folder).sort_by("id").drop_columns("noise").to_pylist()
    assert len(files_in(folder)) > 2 and [row["id"] for row in found] == sorted({*range(count - 1)} - {5, 20_000})
    assert found[3:5] == [
        {"id": 3, "text": "a", "at": time(1), "zip": "007", "n": 3},
        {"id": 4, "text": "a", "at": None, "zip": "007", "n": 1},
    ]


@pytest.mark.end_to_end
@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_json_files_come_back_byte_for_byte_under_their_names(save, kept, tmp_path, viewfs, is_remote):
    lines = [f'{{"id":{id},  "text": "\\u00e9 é", "n": 1.50}}' for id in range(12)]
    contents = {
        "a b/0.jsonl.zst": f"{lines[0]}\n{lines[1]}\n{lines[2]}\n",
        "1.jsonl.xz": f"\ufeff{lines[3]}\r\n {lines[4]}\r\n{lines[5]}",
        "2.json": f"[\n{lines[6]},\n{lines[7]},\n{lines[8]}\n]\n",
        "3.jsonl": f"{lines[9]}\n",
        "LICENSE": "free",
    }
    for name, content in contents.items():
        save(f"in/{name}", content)
    folder = kept({1: 0, 8: 0, 9: 0}, viewfs if is_remote else tmp_path, kept_format="same", where="id != 3")
    assert {name: unpacked(folder / name).decode() for name in files_in(folder)} == {
        "a b/0.jsonl.zst": f"{lines[0]}\n{lines[2]}\n",
        "1.jsonl.xz": f"\ufeff {lines[4]}\r\n{lines[5]}",
        "2.json": f"[\n{lines[6]},\n{lines[7]}\n]\n",
        "3.jsonl": "",
        "LICENSE": "free",
    }


def test_csv_keeps_its_spelling_and_takes_blanks_in_keep_order(save, kept):
    head = "sep=;\r\nid;text;price;zip;phone\r\n"
    rows = ['1;"a";20.50;007;\r\n', "1;a;9.0;;early\r\n", '1;"a\nb";10;1;"la;te"\r\n', '1;"é";1.50;007;\r\n']
    save("in/a.csv", (head + "".join(rows)).encode("utf-16"))
    first, second, third = (f"a.csv#{number:012}" for number in (1, 2, 3))
    options = {"generate_ids": True, "keep": "price desc, id", "fill_blanks": True}
    folder = kept({second: first, third: first}, kept_format="same", **options)
    assert (folder / "a.csv").read_bytes() == f'{head}1;a;20.50;007;"la;te"\r\n{rows[3]}'.encode("utf-16")
    assert pq.read_table(kept({second: first, third: first}, copies_column="n", **options)).to_pylist() == [
        {"id": "1", "text": "a", "price": "20.50", "zip": "007", "phone": "la;te", "n": 3},
        {"id": "1", "text": "é", "price": "1.50", "zip": "007", "phone": "", "n": 1},
    ]


def test_lines_texts_arrow_and_orc_come_back_in_their_own_format(save, kept, tmp_path):
    save("in/a.txt.gz", "one\n\nthree\r\nfour")
    save("in/b.txt", "whole")
    folder = kept({"a.txt.gz#000000000001": "x"}, kept_format="same", format="lines")
    assert unpacked(folder / "a.txt.gz") == b"\nthree\r\nfour"
    assert files_in(kept({"a.txt.gz": "b.txt"}, kept_format="same")) == ["b.txt"]

    viewed = EXOTIC.set_column(1, "text", EXOTIC["text"].cast(pa.string_view()))
    with pa.ipc.new_file(tmp_path / "in/a.arrow", viewed.schema) as writer:
        writer.write(viewed)
    found = pa.ipc.open_file(
        kept({2: 1}, kept_format="same", read_option="pathGlobFilter=*.arrow") / "a.arrow"
    ).read_all()
    assert found.equals(pa.concat_tables([viewed[:1], viewed[2:]]), check_metadata=True)

    pyarrow.orc.write_table(pa.table({"id": [3, 2, 1], "text": list("abc")}), tmp_path / "in/a.orc", compression="zstd")
    found = pyarrow.orc.ORCFile(kept({2: 1}, kept_format="same", read_option="pathGlobFilter=*.orc") / "a.orc")
    assert (found.read()["text"].to_pylist(), found.compression) == (["a", "c"], "ZSTD")


def test_a_nested_text_takes_its_new_value(spark, save, kept):
    save("in/a.parquet", EXOTIC.append_column("doc", [[{"body": "long", "n": 1}, None, {"body": "same", "n": 3}]]))
    rewrite = Rewrite(
        "Doc.Body", spark.sql("SELECT 1S id, 2 size"), 1, lambda old, by: old.substr(by["size"], by["size"])
    )
    found = pq.read_table(kept({2: 1}, rewrite=rewrite, column="doc.body"))
    assert found["doc"].to_pylist() == [{"body": "on", "n": 1}, {"body": "same", "n": 3}]


@pytest.mark.end_to_end
def test_json_lines_and_csv_hold_any_text(save, kept):
    texts = [' "a",\\ ', "b\rc\nd", "#", None, "gone"]
    save("in/a.parquet", {"id": range(5), "text": texts, "tags": [["x"]] * 5, "far": [FAR.replace(microsecond=1)] * 5})
    [lines] = kept({4: 0}, kept_format="jsonl").glob("*.jsonl")
    rows = [json.loads(line) for line in lines.read_text().splitlines()]
    assert [row["text"] for row in rows] == texts[:4] and ".000001" in rows[0]["far"]
    [cells] = kept({4: 0}, kept_format="csv").glob("*.csv")
    with cells.open(newline="") as file:
        assert [(row["text"], row["tags"]) for row in csv.DictReader(file)] == [
            (text or "", '["x"]') for text in texts[:4]
        ]


def test_nothing_kept_still_has_the_schema_and_an_impossible_copy_is_refused(save, kept):
    given = pq.read_table(save("in/a.parquet", EXOTIC[:1]))
    assert pq.read_table(kept({1: 0})).equals(given[:0])
    save("in/a.txt", "a")
    with pytest.raises(InputError, match="cannot add --copies-column to plain text"):
        kept({"x": "y"}, kept_format="same", format="lines", copies_column="n", read_option="pathGlobFilter=*.txt")
