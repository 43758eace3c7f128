from collections import Counter
from itertools import combinations_with_replacement, product

import pytest

from neardup.stages import grid

FULL = grid.MEETING_BYTES


@pytest.mark.parametrize("tasks", [1, 2, 100])
@pytest.mark.parametrize("sizes", [[0], [1], [1.1], [2.4], [7], [0, 0], [0.01, 9], [5, 0.3], [0.6, 0.6], [3, 4]])
def test_each_two_slices_meet_once_in_each_band_and_fit_a_task(sizes, tasks):
    slices, meetings, _ = grid.grid_for([int(size * FULL) for size in sizes], tasks, bands=3)
    met = Counter(
        (pair, band)
        for left, right, bands in meetings
        for pair in (product(left, right) if right else combinations_with_replacement(left, 2))
        for band in range(3)[bands]
    )
    first, second = range(slices[0]), range(slices[0], sum(slices))
    pairs = product(first, second) if second else combinations_with_replacement(first, 2)
    assert met == Counter(product(pairs, range(3)))
    shares = [size / number for size, number in zip(sizes, slices) for _ in range(number)]
    assert max(sum(shares[held] for held in left + right) for left, right, _ in meetings) <= 1


def test_a_large_side_travels_once_to_meet_a_small_one():
    assert grid.grid_for([1000, 50 * FULL], 8, bands=100).shuffled_bytes < 50.1 * FULL


def test_meetings_get_a_task_each(spark):
    labels = ", ".join(map(str, grid._spread_labels(7)))
    tasks = spark.sql(f"select explode(array({labels})) as label").repartition(7, "label")
    assert sorted(line[0] for line in tasks.selectExpr("spark_partition_id()").collect()) == list(range(7))
