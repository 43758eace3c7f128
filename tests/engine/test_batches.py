import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql import functions as F

from neardup.engine import batches
from neardup.engine.batches import batch_of, map_batches, whole_groups, with_padding_rows
from neardup.engine.settings import stage_settings, temporary_settings


@given(st.lists(st.integers(0, 6), min_size=1).map(sorted), st.integers(1, 5), st.integers(1, 100))
def test_no_group_is_split_and_no_row_lost(keys, batch_rows, chunk_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "CHUNK_BYTES", chunk_bytes)
        tables = [
            table["key"].to_pylist()
            for table in whole_groups(iter(pa.table({"key": keys}).to_batches(batch_rows)), "key")
        ]
    assert [key for table in tables for key in table] == keys
    assert sum(len(set(table)) for table in tables) == len(set(keys))


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    "value", ["cast(repeat(string(id % 10), 1000000) as binary)", "array_repeat(double(id), 125000)"]
)
@pytest.mark.parametrize("few_rows", [False, True])
def test_batches_of_large_values_are_bounded_by_bytes_and_arrive_whole(spark, value, few_rows):
    def measure(incoming):
        for batch in incoming:
            yield batch_of(rows=pa.array([len(batch)]), total=pa.array([batch.nbytes]))

    rows = spark.range(200, numPartitions=1).select(F.expr(value).alias("value"))
    with temporary_settings(spark, stage_settings(few_rows=few_rows)):
        seen = map_batches(rows, measure, "rows long, total long", wide="value").collect()
    assert sum(line["rows"] for line in seen) == 200
    assert all(line["rows"] * 1e6 <= line["total"] < 90e6 for line in seen)


@pytest.mark.end_to_end
def test_a_wide_column_keeps_its_place(spark):
    rows = spark.range(3).selectExpr("id", "binary(repeat('x', 5000 * id)) as value", "-id as last")
    assert map_batches(rows, lambda incoming: incoming, rows.schema, wide="value").collect() == rows.collect()


@pytest.mark.end_to_end
def test_padding_rows_do_not_repeat_a_rows_other_long_values(spark):
    rows = spark.range(1).selectExpr("id", "binary(repeat('x', 50000)) as value", "repeat('y', 50000) as other")
    assert tuple(with_padding_rows(rows, "value").selectExpr("count(id) > 5", "count(other)").first()) == (True, 1)
