from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from neardup.errors import InputError
from neardup.io.readers import parquet


@pytest.fixture(params=["footers read by the driver", "schemas merged by Spark"])
def either_way(request, monkeypatch):
    if "Spark" in request.param:
        monkeypatch.setattr(parquet, "MAX_LOCAL_FOOTERS", 0)


def test_plain_parquet_opens_with_sparks_own_schema_and_no_spark_job(spark, save, open_input):
    columns = {f"c{number}": pa.array([None], kind) for number, kind in enumerate(parquet._PLAIN_TYPES)}
    path = save("a.parquet", {"id": [1], "a.b": [[0.5]], **columns})
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    schema = open_input(path).rows.schema
    assert set(jobs()) <= before
    assert schema == spark.read.parquet(str(path)).schema


@pytest.mark.end_to_end
def test_parquet_from_pandas_keeps_its_values(spark, save, open_input, tmp_path):
    moment = pd.Series(["1969-12-31 23:59:59.123456", "2024-03-10 02:30:00.000001"], dtype="datetime64[ns]")
    table = pa.table(
        {
            "id": pa.array([1, 2**64 - 1], pa.uint64()),
            "kind": pd.Series(["a", "b"], dtype="category"),
            "naive": moment,
            "zoned": moment.dt.tz_localize("UTC"),
            "nested": pa.array([{"at": [moment[0]]}, None], pa.struct({"at": pa.list_(pa.timestamp("ns"))})),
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


@pytest.mark.parametrize(
    ("other", "cause"), [("1", "bigint in .*a.parquet.*string in .*b.parquet"), (0.5, "too large")]
)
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
