import json
from decimal import Decimal

import pytest

from neardup.errors import InputError
from neardup.io.readers import transport


@pytest.mark.end_to_end
def test_values_keep_their_exact_value_across_files_and_types(save, read, tmp_path):
    first = {"id": 2**53, "mixed": 2**53 + 1, "huge": 2**64, "n": 1, "doc": {"tags": []}, "http": {"A": "x"}}
    second = {"id": 2**53 + 1, "mixed": 0.5, "huge": 1, "n": 1.5, "doc": {"tags": ["a"]}, "http": {"a": "y"}}
    save("a.jsonl.lz4", json.dumps(first))
    save("b.json", json.dumps([second], indent=2).encode("utf-16"))
    save("dataset_info.json", '{"id": 1}')
    assert read(tmp_path) == [first | {"mixed": str(2**53 + 1), "huge": Decimal(2**64)}, second | {"mixed": "0.5"}]


def test_a_type_that_changes_and_changes_back_loses_no_row(save, read, tmp_path):
    for number, value in enumerate([None, 5, "x"]):
        save(f"{number}.jsonl", json.dumps({"id": number, "v": value}))
    assert [row["v"] for row in read(tmp_path)] == [None, "5", "x"]


@pytest.mark.end_to_end
def test_one_file_is_shared_between_tasks_and_numbered_through(save, open_input, monkeypatch):
    monkeypatch.setattr(transport, "SMALL_BYTES", 1000)
    source = open_input(save("a.jsonl", "".join(f'{{"text": "{number}"}}\n' for number in range(1, 10_001))))
    rows = sorted(source.rows.selectExpr("id", "text", "spark_partition_id()").collect())
    assert [row[:2] for row in rows] == [(f"a.jsonl#{number:012}", str(number)) for number in range(1, 10_001)]
    assert [row[2] for row in rows] == sorted(row[2] for row in rows) and rows[-1][2] > 0


@pytest.mark.end_to_end
def test_what_spark_packs_in_hadoops_own_framing_is_read(spark, read, tmp_path):
    for number, codec in enumerate(["snappy", "lz4", "deflate"]):
        spark.range(number, number + 1, numPartitions=1).write.json(str(tmp_path / codec), compression=codec)
    assert read(tmp_path) == [{"id": 0}, {"id": 1}, {"id": 2}]


def test_keys_that_differ_only_in_case_are_refused(save, read):
    with pytest.raises(InputError, match='"Text" and "text"'):
        read(save("a.jsonl", '{"text": "a"}\n{"Text": "b"}'))


def test_a_file_with_no_records_has_no_rows(save, open_input):
    rows = open_input(save("a.jsonl", "")).rows
    assert (rows.columns, rows.collect()) == (["id", "text"], [])
