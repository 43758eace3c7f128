from itertools import combinations_with_replacement, product

import pytest

from neardup.stages.vectors.slicing import PAIR_BYTES, slicing_of


@pytest.mark.parametrize("cores", [1, 2, 100])
@pytest.mark.parametrize("sizes", [[0], [1], [1.1], [2.4], [7], [0, 0], [0.01, 9], [5, 0.3], [0.6, 0.6], [3, 4]])
def test_every_two_slices_are_compared_in_each_band_by_a_task_that_can_hold_them(sizes, cores):
    counts, tasks, _ = slicing_of([int(size * PAIR_BYTES) for size in sizes], cores, bands=3)
    compared = [
        (pair, band)
        for slices, is_across, bands in tasks
        for pair in ([slices] if is_across else combinations_with_replacement(slices, 2))
        for band in range(3)[bands]
    ]
    first, second = range(counts[0]), range(counts[0], sum(counts))
    pairs = product(first, second) if second else combinations_with_replacement(first, 2)
    assert set(compared) == set(product(pairs, range(3)))
    assert len(compared) <= len(set(compared)) + 3  # of an odd number of slices, one is searched within twice
    shares = [size / count for size, count in zip(sizes, counts) for _ in range(count)]
    assert max(sum(shares[number] for number in task.slices) for task in tasks) <= 1


def test_a_large_side_travels_once_to_be_compared_with_a_small_one():
    assert slicing_of([1000, 50 * PAIR_BYTES], 8, bands=100).shuffled_bytes < 50.1 * PAIR_BYTES
