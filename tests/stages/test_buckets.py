import random
from collections import defaultdict

import numpy as np
import pytest

from neardup.methods import build_method
from neardup.settings.likeness import Likeness
from neardup.stages.buckets import FIRST_REFERENCE, members_of_buckets, shared_keys

BANDS = 6


@pytest.mark.parametrize("across_sides", [False, True])
def test_each_set_of_rows_that_shares_a_key_is_one_bucket(spark, across_sides):
    chance = random.Random(3)
    keys = {
        row + row % 2 * FIRST_REFERENCE: [row // 4 * 100 + band * 10 + chance.randrange(2) for band in range(BANDS)]
        for row in range(400)
    }
    by_key = defaultdict(set)
    for row, own in keys.items():
        for key in own:
            by_key[key].add(row)
    wanted = [rows for rows in by_key.values() if len(rows) > 1]
    wanted = [sorted(rows) for rows in wanted if not across_sides or min(rows) < FIRST_REFERENCE <= max(rows)]
    expected = sorted(map(list, set(map(tuple, wanted))))
    assert len(expected) < len(wanted)

    lines = [(row, row, 1, row, row, np.array(own, np.uint64).tobytes()) for row, own in keys.items()]
    signed = spark.createDataFrame(lines, "row long, id_hash long, size int, identity long, content long, keys binary")
    method = build_method(Likeness.of(bands=BANDS, rows_per_band=2))
    found = defaultdict(list)
    for key, hub, node, size in members_of_buckets(shared_keys(signed, method, 3, across_sides)).collect():
        found[key, hub, size].append(node)
    assert sorted(map(sorted, found.values())) == expected
    assert all((hub, size) == (min(nodes), len(nodes)) for (_, hub, size), nodes in found.items())
