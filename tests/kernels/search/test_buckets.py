import random
from collections import defaultdict

import numpy as np
import pytest

from neardup.kernels.search.buckets import band_entries, bucket_members


@pytest.mark.parametrize("across_sides", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_each_set_of_rows_that_shares_a_key_is_one_bucket(across_sides, seed):
    chance = random.Random(seed)
    choices = [[chance.getrandbits(64) for _ in range(150)] for _ in range(6)]
    keys = {member: [chance.choice(band) for band in choices] for member in chance.sample(range(2**36), 300)}
    by_key = defaultdict(set)
    for member, own in keys.items():
        for key in own:
            by_key[key].add(member)
    wanted = [
        members
        for members in by_key.values()
        if len({member % 2 if across_sides else member for member in members}) > 1
    ]

    with_copies = [*keys, *chance.choices(list(keys), k=200)]
    entries = band_entries(
        np.array([keys[member] for member in with_copies], np.uint64), np.array(with_copies, np.uint64), 3
    )
    found = defaultdict(set)
    for named, least in bucket_members(entries, across_sides, 1000).tolist():
        found[least, named % 2**28].add(named >> 28)
    assert set(map(frozenset, found.values())) == set(map(frozenset, wanted))
    assert all(least == min(members) for (least, _), members in found.items())
