import pytest

from neardup.engine.shuffle import keys_for_partitions


@pytest.mark.end_to_end
def test_the_keys_for_partitions_go_to_a_task_each(spark):
    keys = ", ".join(map(str, keys_for_partitions(spark, 7)))
    tasks = spark.sql(f"select explode(array({keys})) as key").repartition(7, "key")
    assert sorted(row[0] for row in tasks.selectExpr("spark_partition_id()").collect()) == list(range(7))
