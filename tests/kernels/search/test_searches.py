"""The searches of crowded rows against brute force, without Spark."""

import random
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from neardup.kernels.search import prefixes
from neardup.kernels.search.best import best_links
from neardup.kernels.search.linking import OverBudgetError
from neardup.kernels.search.spanning import connecting_links
from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.stages.skew.hot_buckets import links_for_clusters, refusing_early
from tests.reference import jaccard


def comparable(method, values):
    words = method.features(values).words
    return method.comparable(words, *method.sign(words))


def crowded(seed):
    """Sets from a template with a few values from short lists, and the rows that they are signed as."""
    chance = random.Random(seed)
    threshold, template, width = chance.choice([0.6, 0.75, 0.8]), chance.choice([0, 6, 20]), chance.choice([1, 3])
    sets = [
        {f"t{word}" for word in range(template)}
        | {f"s{slot}v{value}w{word}" for slot, value in slots for word in range(width)}
        for slots in (
            [(slot, chance.randrange(3 + 2 * slot)) for slot in range(chance.randrange(3, 6))] for _ in range(300)
        )
    ]
    method = build_method(Comparison.of(threshold=threshold, ngram=1, recall=0.9999999))
    return sets, threshold, comparable(method, pa.array(" ".join(sorted(row)) for row in sets))


@pytest.fixture(autouse=True)
def refine_small_crowds(monkeypatch):
    monkeypatch.setattr(prefixes, "FEWEST_PAIRS", -(10**3))


@pytest.mark.parametrize("seed", range(12))
def test_every_link_is_found_once(seed):
    sets, threshold, rows = crowded(seed)
    links, is_complete = connecting_links(rows, 10**5, 10**9)
    scores = {(a, b): jaccard(sets[a], sets[b]) for a, b in combinations(range(len(sets)), 2)}
    found = sorted((min(a, b), max(a, b), score) for a, b, score in zip(*links))
    assert is_complete and found == [(*pair, score) for pair, score in scores.items() if score >= threshold]


@pytest.mark.parametrize("top", [1, 3, 1000])
@pytest.mark.parametrize("seed", range(12))
def test_the_best_links_are_found_with_ties_to_the_earlier_row(seed, top):
    sets, threshold, rows = crowded(seed)
    expected = []
    for a in range(100):
        ranked = sorted((-jaccard(sets[a], sets[b]), b) for b in range(100, 300))[:top]
        expected += [(a, b, -score) for score, b in ranked if -score >= threshold]
    assert sorted(zip(*best_links(rows, np.arange(300) >= 100, top, 10**9))) == sorted(expected)


def test_rows_that_all_match_cost_a_few_comparisons_each():
    method, message = build_method(Comparison.of()), " ".join(f"w{word}" for word in range(30))
    rows = comparable(method, pa.array(f"{message} run{run}" for run in range(4000)))
    links = best_links(rows, np.arange(4000) >= 2000, 10, budget=2000 * 20)
    assert np.bincount(links.a).tolist() == [10] * 2000


def test_a_template_with_values_from_short_lists_costs_a_few_comparisons_a_row(monkeypatch):
    monkeypatch.setattr(prefixes, "FEWEST_PAIRS", 0)
    method, filler = build_method(Comparison.of()), [" ".join(f"{part}{word}" for word in range(11)) for part in "abcd"]
    texts = [f"{filler[0]} x{x} {filler[1]} y{y} {filler[2]} z{z} {filler[3]}" for x, y, z in np.ndindex(10, 20, 30)]
    links, _ = connecting_links(comparable(method, pa.array(texts)), 0, budget=20 * len(texts))
    assert not len(links.a)


def test_a_hopeless_bucket_is_refused_on_a_share_of_its_rows_and_a_costly_one_is_not():
    chance, method, searched = random.Random(0), build_method(Comparison.of(ngram=1)), []
    texts = pa.array(" ".join(f"w{word}" for word in chance.sample(range(200), 150)) for _ in range(1600))
    rows, nodes = comparable(method, texts), np.arange(len(texts))

    def search(rows, nodes, budget):
        searched.append(len(nodes))
        return links_for_clusters(rows, nodes, budget)

    with pytest.raises(OverBudgetError):
        refusing_early(search, rows, nodes, 20_000)
    assert searched == [200]
    assert refusing_early(search, rows, nodes, 10**8)[1] and searched == [200, 1600]
