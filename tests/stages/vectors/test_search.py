"""Crowded vectors and bit strings get the answer of brute force, by whichever way their codes travel."""

import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import neardup
from neardup.pipeline import dedup
from neardup.stages import candidates
from neardup.stages.skew import slices
from neardup.stages.vectors import search as codes
from neardup.stages.vectors import slicing
from neardup.store.manifest import Store
from tests.stages.vectors.fixtures.make_vectors import STORE, STORED_ROWS, VECTORS

ROWS = 600
COSINE, EUCLIDEAN = {"method": "cosine", "threshold": 0.9}, {"method": "euclidean", "max_distance": 5.0}
HAMMING = {"method": "hamming", "max_distance": 10}


def crowded(options):
    """Two crowds in two scopes, with twins, copies and a clique. Returns the rows and each pair's score, or NaN."""
    random = np.random.default_rng(0)
    original = np.where(random.random(ROWS) < 0.3, random.integers(ROWS, size=ROWS), np.arange(ROWS))
    original[::6] = 0
    moved, scope = random.random((ROWS, 1)) < 0.9, random.integers(2, size=ROWS)
    if options is HAMMING:
        bits = random.random((ROWS, 128)) < 0.2
        bits = bits[original] ^ (moved & random.permuted(np.tile(np.arange(128) < 2, (ROWS, 1)), axis=1))
        values, scores = list(map(bytes, np.packbits(bits, axis=1))), cdist(bits, bits, "cityblock")
    else:
        vectors = 1.6 * random.normal(size=(2, 128))[np.arange(ROWS) % 2] + random.normal(size=(ROWS, 128))
        vectors = (0.6 * vectors[original] + 0.1 * moved * random.normal(size=(ROWS, 128))).astype(np.float32)
        values, scores = vectors.tolist(), cdist(vectors, vectors, options["method"])
    is_link = (scores <= options.get("max_distance", 0.1)) & (scope[:, None] == scope)
    rows = pd.DataFrame({"id": range(ROWS), "value": values, "scope": scope})
    return rows, np.where(is_link, 1 - scores if options is COSINE else scores, np.nan)


def clusters_of(is_link):
    groups = nx.connected_components(nx.from_numpy_array(is_link))
    return {row: min(group) for group in groups for row in group if len(group) > 1}


@pytest.fixture
def travelling(request, monkeypatch):
    """Makes the codes take one way, and fails if they did not."""
    way, taken = request.param, []
    name = "groups_in_buckets" if way == "buckets" else "groups_in_slice_pairs"
    search = getattr(codes, name)
    monkeypatch.setattr(codes, name, lambda *arguments: taken.append(way) or search(*arguments))
    if way != "one pair":
        for module in (candidates, slices):
            monkeypatch.setattr(module, "SLICE_WORDS", 6000)  # so that the clique is cut up too
        monkeypatch.setattr(slicing, "PAIR_BYTES", 100_000 if way == "slice pairs" else 500)
    yield
    assert taken


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("options", "travelling"),
    [(COSINE, "one pair"), (EUCLIDEAN, "slice pairs"), (HAMMING, "buckets")],
    indirect=["travelling"],
)
def test_clusters_are_those_of_brute_force(spark, options, travelling):
    rows, scores = crowded(options)
    with neardup.dedup(spark.createDataFrame(rows), column="value", within="scope", **options) as result:
        found = {line["id"]: line["cluster_id"] for line in result.clusters.collect()}
    assert found == clusters_of(~np.isnan(scores))
    assert result.summary["hot_buckets"] and 20 < result.summary["clusters"] < 100


@pytest.mark.parametrize(
    ("options", "travelling"), [(COSINE, "slice pairs"), (EUCLIDEAN, "buckets")], indirect=["travelling"]
)
def test_the_ten_best_matches_are_those_of_brute_force(spark, options, travelling):
    rows, scores = crowded(options)
    sides = (spark.createDataFrame(side) for side in (rows[:250], rows[250:]))
    with neardup.match(*sides, column="value", within="scope", top=10, **options) as result:
        found = {(line[0], line[1]): line[2] for line in result.matches.collect()}
    best = 250 + np.argsort(scores[:250, 250:] * (-1 if options is COSINE else 1), axis=1, kind="stable")[:, :10]
    expected = {(a, b): scores[a, b] for a in range(250) for b in best[a] if not np.isnan(scores[a, b])}
    assert found == pytest.approx(expected)


def test_a_crowd_that_nearly_matches_is_refused_past_the_budget(spark):
    vectors = np.eye(300) + 0.17  # any two have a cosine of 0.9
    rows = spark.createDataFrame(pd.DataFrame({"id": range(300), "value": vectors.tolist()}))
    with pytest.raises(neardup.InputError, match="--max-comparisons"):
        neardup.dedup(rows, column="value", method="cosine", threshold=0.92, max_comparisons=1000)


@pytest.mark.end_to_end
def test_a_released_store_of_vectors_reads_only_near_rows_before_and_after_it_gets_codes(spark, tmp_path):
    store, rows = str(shutil.copytree(STORE, tmp_path / "store")), spark.read.parquet(str(VECTORS))
    vectors = np.stack(pd.read_parquet(VECTORS)["value"])
    for first in (STORED_ROWS, STORED_ROWS + 30):
        with neardup.update(rows.where(f"id between {first} and {first + 29}"), store, batch_id=str(first)) as result:
            assert result.summary["rows_touched"] == 30 + 3
        if first == STORED_ROWS:
            neardup.compact(spark, store)
    assert Store(spark, store).state.layout.has_codes
    with neardup.export(spark, store) as result:
        found = {line["id"]: line["cluster_id"] for line in result.clusters.collect()}
    assert found == clusters_of(cdist(vectors, vectors, "cosine") <= 0.1)


def test_a_long_chain_is_checked_without_sending_every_pair_of_its_slices(spark, monkeypatch):
    for module in (candidates, slices):
        monkeypatch.setattr(module, "SLICE_WORDS", 20_000)
    steps = np.random.default_rng(5).normal(size=(1500, 32))
    chain = np.cumsum(0.85 * steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0)
    rows = spark.createDataFrame(pd.DataFrame({"id": range(len(chain)), "value": chain.tolist()}))
    members = []
    verify = dedup.verify
    monkeypatch.setattr(dedup, "verify", lambda *given: members.append(given[1]) or verify(*given))
    with neardup.dedup(rows, column="value", method="euclidean", max_distance=1.0, recall=0.999999) as result:
        found = {line["id"]: line["cluster_id"] for line in result.clusters.collect()}
    assert found == clusters_of(cdist(chain, chain) <= 1) and len(set(found.values())) == 1
    assert members[0].members.rows < 8 * len(chain)
