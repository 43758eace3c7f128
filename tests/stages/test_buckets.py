import random
from collections import defaultdict

import numpy as np
import pytest

from neardup.kernels.buckets import band_entries, bucket_members


@pytest.mark.parametrize("across_sides", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_each_set_of_tags_that_shares_a_key_is_one_bucket(across_sides, seed):
    chance = random.Random(seed)
    choices = [[chance.getrandbits(64) for _ in range(150)] for _ in range(6)]
    keys = {tag: [chance.choice(band) for band in choices] for tag in chance.sample(range(2**36), 300)}
    by_key = defaultdict(set)
    for tag, own in keys.items():
        for key in own:
            by_key[key].add(tag)
    wanted = [tags for tags in by_key.values() if len({tag % 2 if across_sides else tag for tag in tags}) > 1]

    with_copies = [*keys, *chance.choices(list(keys), k=200)]
    entries = band_entries(np.array([keys[tag] for tag in with_copies], np.uint64), np.array(with_copies, np.uint64), 3)
    found = defaultdict(set)
    for tagged, hub in bucket_members(entries, across_sides, 1000).tolist():
        found[hub, tagged % 2**28].add(tagged >> 28)
    assert set(map(frozenset, found.values())) == set(map(frozenset, wanted))
    assert all(hub == min(tags) for (hub, _), tags in found.items())
