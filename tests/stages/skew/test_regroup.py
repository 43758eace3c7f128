import random

import pytest

import neardup
from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.stages.skew import regroup
from neardup.stages.skew.regroup import Overlap, slices_for
from tests import reference
from tests.api.test_match import best, found_in, jaccard

CERTAIN = {"recall": 0.9999999}


@pytest.mark.end_to_end
def test_regrouped_hot_buckets_give_the_answers_of_brute_force(frame, monkeypatch):
    monkeypatch.setattr(regroup, "FEWEST_MEMBERS", 1)
    monkeypatch.setattr(regroup, "slices_for", lambda *_: 4)
    texts = dict(enumerate(reference.tangled_texts(random.Random(3), 700)))
    result = neardup.dedup(frame(texts), **CERTAIN)
    assert reference.as_verdicts(result.clusters.collect()) == reference.verdicts(reference.link_graph(texts))
    rows, others = ({row: text for row, text in texts.items() if row % 2 == side} for side in (0, 1))
    matched = neardup.match(frame(rows), frame(others), top=3, **CERTAIN)
    assert found_in(matched) == best(rows, others, jaccard, 0.8, 3)
    assert "regroup" in result.summary["seconds"] and "regroup" in matched.summary["seconds"]


@pytest.mark.parametrize(
    ("buckets", "size", "features", "is_regrouped"),
    [(40, 50_000, 30, True), (2000, 1000, 30, False), (5, 50_000, 30, False), (40, 50_000, 30_000, False)],
    ids=["heavy overlap", "small buckets", "little overlap", "long rows"],
)
def test_buckets_are_regrouped_only_where_that_saves_work(buckets, size, features, is_regrouped):
    members = buckets * size
    overlap = Overlap(members, nodes=100_000, pairs=members * size, mean_features=features, largest=size)
    slices = slices_for(overlap, build_method(Comparison.of()), False)
    assert bool(slices) == is_regrouped
