"""Every kind of value goes through a store and a match, and gets the score that numpy gives."""

import numpy as np
import pytest

import neardup
from tests.reference import words

A, B, FAR = np.random.default_rng(0).normal(size=(3, 16))
NEAR = A + 0.01 * B
VECTORS = [A.tolist(), NEAR.tolist(), FAR.tolist(), None]


@pytest.mark.parametrize(
    ("options", "kind", "values", "score"),
    [
        ({"method": "cosine"}, "array<double>", VECTORS, A @ NEAR / np.linalg.norm(A) / np.linalg.norm(NEAR)),
        ({"method": "euclidean", "max_distance": 0.2}, "array<double>", VECTORS, np.linalg.norm(A - NEAR)),
        ({"method": "hamming", "max_distance": 2}, "long", [-1, -4, 12345, None], 2),
        ({"method": "superminhash"}, "string", [words(0, 104), words(1, 104), "other", None], 0.99),
        ({"method": "simhash"}, "string", [words(0, 104), words(0, 104).upper(), "other", None], 0),
    ],
    ids=["cosine", "euclidean", "hamming", "superminhash", "simhash"],
)
def test_a_stored_row_is_found_by_a_match(frame, tmp_path, options, kind, values, score):
    rows = frame(values, f"id long, value {kind}")
    neardup.update(rows.where("id = 1"), str(tmp_path), batch_id="1", column="value", **options)
    found = neardup.match(rows.where("id > 1"), str(tmp_path))
    assert [tuple(line) for line in found.matches.collect()] == [(2, 1, pytest.approx(score))]
    assert found.summary["empty_rows"] == 1
