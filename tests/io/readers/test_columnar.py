from datetime import datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from neardup.errors import InputError
from neardup.io.readers import columnar


@pytest.fixture(params=["footers read by the driver", "schemas merged by Spark"])
def either_way(request, monkeypatch):
    if "Spark" in request.param:
        monkeypatch.setattr(columnar, "MAX_LOCAL_FOOTERS", 0)


def test_parquet_opens_with_sparks_own_schema_and_no_spark_job(spark, save, open_input):
    kinds = pa.large_string(), pa.int8(), pa.uint32(), pa.float32(), pa.date32(), pa.timestamp("ms"), pa.binary()
    kinds += pa.timestamp("us", "UTC"), pa.decimal128(9, 2), pa.map_(pa.string(), pa.struct({"x": pa.timestamp("us")}))
    columns = {f"c{number}": pa.array([None], kind) for number, kind in enumerate(kinds)}
    path = save("a.parquet", {"id": [1], "a.b": [[0.5]], **columns})
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    schema = open_input(path).rows.schema
    assert set(jobs()) <= before
    assert schema == spark.read.parquet(str(path)).schema


@pytest.mark.end_to_end
@pytest.mark.parametrize("unit", ["us", "ns"], ids=["read by Spark", "read by pyarrow"])
def test_parquet_from_pandas_keeps_its_values(spark, save, open_input, tmp_path, unit):
    moment = pd.Series(["1969-12-31 23:59:59.123456", "2024-03-10 02:30:00.000001"], dtype="datetime64[ns]")
    table = pa.table(
        {
            "id": pa.array([1, 2**64 - 1], pa.uint64()),
            "kind": pd.Series(["a", "b"], dtype="category"),
            "naive": moment,
            "zoned": moment.dt.tz_localize("UTC"),
            "nested": pa.array([{"at": [moment[0]]}, None], pa.struct({"at": pa.list_(pa.timestamp(unit))})),
            "nothing": [None, None],
        }
    )
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        rows = open_input(save("a.parquet", table)).rows
        rows.selectExpr("id", "kind", "naive", "unix_micros(zoned)", "nested.at", "nothing").write.parquet(
            str(tmp_path / "out")
        )
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    early, late = datetime(1969, 12, 31, 23, 59, 59, 123456), datetime(2024, 3, 10, 2, 30, 0, 1)
    assert [tuple(row.values()) for row in pq.read_table(tmp_path / "out").to_pylist()] == [
        (1, "a", early, -876544, [early], None),
        (2**64 - 1, "b", late, moment[1].value // 1000, None, None),
    ]


def test_bytes_that_are_not_utf8_pass_through(save, open_input):
    path = save("a.parquet", {"id": [1], "text": pa.array([b"a\xff\xfe\0"]).view(pa.string())})
    assert open_input(path).rows.selectExpr("hex(text)").collect() == [("61FFFE00",)]


def test_files_whose_schemas_differ_lose_no_column_and_no_value(save, read, tmp_path, either_way):
    save("a.parquet", {"id": pa.array([1], pa.int32()), "text": [None], "n": [3], "doc": [{"a": 1, "tags": []}]})
    save("b.parquet", {"Text": ["b"], "id": [2**53 + 1], "n": [0.5], "doc": [{"tags": ["x"]}], "new": [True]})
    assert read(tmp_path) == [
        {"id": 1, "text": None, "n": 3.0, "doc": {"a": 1, "tags": []}, "new": None},
        {"id": 2**53 + 1, "text": "b", "n": 0.5, "doc": {"a": None, "tags": ["x"]}, "new": True},
    ]


@pytest.mark.parametrize(("other", "cause"), [("1", "int64 in .*a.parquet.*string in .*b.parquet"), (0.5, "too large")])
def test_types_that_cannot_merge_exactly_are_refused(save, read, tmp_path, other, cause):
    save("a.parquet", {"id": [2**53 + 1]})
    save("b.parquet", {"id": [other]})
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_a_truncated_parquet_file_is_named(save, read, tmp_path, kept_bytes):
    whole = save("a.parquet", {"id": [1]}).read_bytes()
    save("b.parquet", whole[:kept_bytes])
    with pytest.raises(InputError, match=r"b\.parquet.*truncated"):
        read(tmp_path)
    assert read(tmp_path, "ignoreCorruptFiles=true") == [{"id": 1}]


@pytest.mark.end_to_end
def test_a_corrupt_page_is_named_when_a_task_meets_it(save, read):
    whole = save("a b.parquet", {"id": range(1000)}).read_bytes()
    with pytest.raises(InputError, match=r"a b\.parquet: it is truncated, corrupt"):
        read(save("a b.parquet", whole[:4] + b"\xff" * 200 + whole[204:]))


@pytest.mark.end_to_end
@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_generated_ids_follow_file_order_whatever_the_split_size(spark, read, tmp_path, format):
    table = pa.table({"text": [f"row {number}" for number in range(1, 3001)]})
    path = tmp_path / f"a+b 100%.{format}"
    if format == "orc":
        pyarrow.orc.write_table(table, path, stripe_size=4096, batch_size=500)
    else:
        pq.write_table(table, path, row_group_size=500)
    spark.conf.set("spark.sql.files.maxPartitionBytes", str(path.stat().st_size // 4))
    try:
        assert read(path) == [{"id": f"{path.name}#{n:012}", "text": f"row {n}"} for n in range(1, 3001)]
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_orc_files_merge_by_name_and_a_bad_one_is_refused(save, read, tmp_path):
    pyarrow.orc.write_table(pa.table({"id": [1], "text": ["a"]}), tmp_path / "a.orc")
    pyarrow.orc.write_table(pa.table({"n": [5], "id": [2]}), tmp_path / "b.orc")
    assert read(tmp_path) == [{"id": 1, "text": "a", "n": None}, {"id": 2, "text": None, "n": 5}]
    pyarrow.orc.write_table(pa.table({"id": ["x"]}), tmp_path / "b.orc")
    with pytest.raises(InputError, match="disagree on a column"):
        read(tmp_path)
    save("b.orc", (tmp_path / "a.orc").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"b\.orc: it is truncated"):
        read(tmp_path)


@pytest.mark.end_to_end
def test_arrow_files_and_streams_merge_and_give_spark_the_nearest_types(save, read, tmp_path):
    half = pa.FixedSizeListArray.from_arrays(pa.array(np.float16([0.5, 2])), 2)
    first = pa.table({"id": pa.array([1], pa.uint8()), "v": half, "at": [time(1, 2, 3)]})
    second = pa.table({"ID": [2], "text": pa.array(["b"], pa.string_view())})
    for name, table, new in ("a.feather", first, pa.ipc.new_file), ("b.arrow", second, pa.ipc.new_stream):
        with new(tmp_path / name, table.schema) as writer:
            writer.write(table)
    assert read(tmp_path) == [
        {"id": 1, "v": [0.5, 2.0], "at": "01:02:03.000000", "text": None},
        {"id": 2, "v": None, "at": None, "text": "b"},
    ]
    with pytest.raises(InputError, match=r"c\.arrow: it is truncated"):
        read(save("c.arrow", (tmp_path / "b.arrow").read_bytes()[:-20]))


def test_a_column_that_is_all_null_in_some_of_many_remote_files_is_read(save, read, viewfs, monkeypatch):
    monkeypatch.setattr(columnar, "MAX_REMOTE_FOOTERS", 4)
    notes = [None if number == 7 else "x" for number in range(20)]
    for number, note in enumerate(notes):
        save(f"{number:02}.parquet", {"id": [number], "note": [note]})
    assert [row["note"] for row in read(viewfs)] == notes
