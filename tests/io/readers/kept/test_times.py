"""Times reach kept/ with their zone, calendar and nanoseconds, or are refused with a way that keeps them."""

import json
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from neardup.errors import InputError

SKIPPED_IN_NEW_YORK = datetime(2024, 3, 10, 2, 30)
NANOSECONDS = 1_700_000_000_123_456_789
ROWS = {"id": [1, 2, 3], "text": ["a", "a", "b"]}


@pytest.fixture
def java_zone(spark):
    """Sets what TZ would have at the start."""
    zones = spark._jvm.java.util.TimeZone
    before = zones.getDefault()
    yield lambda name: zones.setDefault(zones.getTimeZone(name))
    zones.setDefault(before)


def json_lines(folder):
    lines = (line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines())
    return sorted(map(json.loads, lines), key=lambda row: row["id"])


def write_orc(save, **columns):
    pyarrow.orc.write_table(pa.table(ROWS | columns), save("in/a.orc", b""))


@pytest.mark.end_to_end
def test_orc_times_without_a_zone_and_old_dates_do_not_shift(spark, save, kept, java_zone):
    java_zone("America/New_York")
    write_orc(save, at=[SKIPPED_IN_NEW_YORK] * 2 + [datetime(1969, 1, 1, 0, 0, 0, 5)], day=[date(1500, 3, 1)] * 3)
    folder = kept({2: 1})
    assert pq.read_table(folder).select(["at", "day"]).to_pydict() == {
        "at": [SKIPPED_IN_NEW_YORK, datetime(1969, 1, 1, 0, 0, 0, 5)],
        "day": [date(1500, 3, 1)] * 2,
    }
    assert dict(spark.read.parquet(str(folder)).dtypes)["at"] == "timestamp_ntz"
    assert json_lines(kept({1: 2}, kept_format="jsonl"))[0]["at"] == "2024-03-10T02:30:00.000000"
    with pytest.raises(InputError, match=r"before 1970. Give --kept-format parquet"):
        kept({2: 1}, kept_format="same")
    with pytest.raises(InputError, match="Leave out --fill-blanks"):
        kept({2: 1}, fill_blanks=True)


@pytest.mark.end_to_end
def test_orc_keeps_its_nanoseconds(save, kept):
    write_orc(save, at=pa.array([None, [NANOSECONDS], []], pa.list_(pa.timestamp("ns"))))
    in_parquet = pq.read_table(kept({2: 1}, fill_blanks=True))
    in_orc = pyarrow.orc.read_table(kept({2: 1}, fill_blanks=True, kept_format="same") / "a.orc")
    for found in in_parquet, in_orc:
        assert found["at"].cast(pa.list_(pa.int64())).to_pylist() == [[NANOSECONDS], []]


@pytest.mark.end_to_end
def test_orc_that_spark_wrote_reads_back_the_same_in_spark(spark, kept, tmp_path):
    times = ["timestamp'2024-07-01 12:00:00.5' at", "timestamp_ntz'2024-03-10 02:30:00' wall", "date'1500-03-01' day"]
    for far, kept_format in ("9999", "parquet"), ("2200", "same"):
        rows = spark.range(3, numPartitions=1).selectExpr("id", "'a' text", *times, f"timestamp'{far}-12-31' far")
        rows.write.mode("overwrite").orc(str(tmp_path / "in"))
        folder = kept({2: 1}, kept_format=kept_format)
        found = spark.read.load(str(folder), "orc" if kept_format == "same" else "parquet")
        assert found.dtypes == rows.dtypes and found.exceptAll(rows).count() == 0 and found.count() == 2


def test_far_orc_times_that_only_spark_reads_are_refused_outside_utc(save, kept, java_zone):
    write_orc(save, at=[SKIPPED_IN_NEW_YORK, None, datetime(9999, 12, 31)])
    java_zone("America/New_York")
    with pytest.raises(InputError, match=r'without a zone in column "at".*TZ=UTC'):
        kept({2: 1})
    java_zone("UTC")
    found = pq.read_table(kept({2: 1}))["at"].cast(pa.timestamp("us"))
    assert found.to_pylist() == [SKIPPED_IN_NEW_YORK, datetime(9999, 12, 31)]


@pytest.mark.end_to_end
@pytest.mark.parametrize("kept_format", ["parquet", "same", "jsonl"])
def test_int96_keeps_its_nanoseconds_beside_a_column_of_far_times(save, kept, kept_format):
    columns = {"at": pa.array([None, NANOSECONDS, -1000], pa.timestamp("ns")), "far": [datetime(9999, 12, 31)] * 3}
    pq.write_table(pa.table(ROWS | columns), save("in/a.parquet", b""), use_deprecated_int96_timestamps=True)
    folder = kept({2: 1}, kept_format=kept_format, fill_blanks=True)
    rows = json_lines(folder) if kept_format == "jsonl" else pq.read_table(folder).to_pylist()
    assert [pd.Timestamp(row["at"]).value for row in rows] == [NANOSECONDS, -1000]
    assert {datetime.fromisoformat(str(row["far"]).replace("Z", "+00:00")).timestamp() for row in rows} == {
        253402214400
    }


def test_nanoseconds_and_far_times_in_one_column_are_refused(save, kept):
    for name, at in {"a": pa.array([1], pa.timestamp("ns")), "b": [datetime(9999, 12, 31)]}.items():
        table = pa.table({"id": [name], "text": ["a"], "at": at})
        pq.write_table(table, save(f"in/{name}.parquet", b""), use_deprecated_int96_timestamps=True)
    with pytest.raises(InputError, match=r'nanoseconds in column "at".*without --write-kept'):
        kept({"b": "a"})


def test_nanoseconds_are_kept_in_a_file_that_still_has_sparks_note_of_its_columns(spark, save, kept, tmp_path):
    spark.range(3, numPartitions=1).selectExpr("id", "'a' text", "now() at").write.parquet(str(tmp_path / "first"))
    table = pq.read_table(tmp_path / "first")
    save("in/a.parquet", table.set_column(2, "at", pa.array([NANOSECONDS] * 3, pa.timestamp("ns"))))
    assert pq.read_table(kept({2: 1}))["at"].cast("int64").to_pylist() == [NANOSECONDS] * 2


def test_durations_whose_unit_varies_between_files_are_written_in_one(save, kept):
    save("in/a.parquet", {"id": [1, 2], "text": ["a"] * 2, "took": pa.array([1, 1], pa.duration("s"))})
    save("in/b.parquet", {"id": [3], "text": ["a"], "took": pa.array([1], pa.duration("ms"))})
    assert [row["took"] for row in json_lines(kept({2: 1}, kept_format="jsonl"))] == [1000, 1]
