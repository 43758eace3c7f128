from collections import Counter

import pyarrow.parquet as pq
import pytest

import neardup
from neardup.methods.text.weights import Weights
from tests.methods.text.test_records import CONTEXT, QUESTIONS
from tests.methods.text.test_weights import LEFT, RIGHT, TEXTS, fitted, plain_scores
from tests.text_reference import shingles

FIELDS = "id long, a string, b string"
RECORDS = [
    *((CONTEXT, question) for question in QUESTIONS),
    (CONTEXT, QUESTIONS[0].replace("bridge", "brigde")),
    ("Al", "San Francisco"),
    ("Bo", "San Francisco"),
    (None, "London"),
    (None, "London"),
    ("Inés Peña", "Cádiz"),
    ("Ines Pena", "Cadiz"),
    ("दिल", "दिल"),
    ("दाल", "दाल"),
]
pytestmark = pytest.mark.end_to_end


def test_no_one_field_decides_and_a_store_equals_dedup_with_its_weights(frame, tmp_path):
    rows = frame([(number, *record) for number, record in enumerate(RECORDS)], FIELDS)
    store, options = str(tmp_path / "store"), {"column": ["a", "b"]}
    # The first batch holds no row of the second's kinds, so its weights are not those of all the rows.
    for batch, where in enumerate(["id < 5", "id >= 5"]):
        neardup.update(rows.where(where), store, batch_id=batch, **options).close()
    with neardup.dedup(rows, **options) as own, neardup.dedup(rows, weights=store, **options) as reused:
        assert sorted((pair.id_a, pair.id_b) for pair in own.pairs.collect()) == [(0, 5), (10, 11)]
        assert (own.summary["settings"]["weights"], own.summary["empty_rows"]) == ("idf", 2)
        assert own.weights != reused.weights
        with neardup.export(rows.sparkSession, store) as stored:
            assert sorted(stored.clusters.collect()) == sorted(reused.clusters.collect())


def test_weighted_clusters_are_those_of_brute_force_whatever_the_layout_and_are_saved(frame, command, tmp_path):
    frame(dict(enumerate(TEXTS))).repartition(3).write.parquet(str(tmp_path / "in"))
    status, _ = command("dedup", tmp_path / "in", tmp_path / "out", "--preset", "records", "--recall", "0.999999")
    assert status == 0
    scores = dict(zip(zip(LEFT.tolist(), RIGHT.tolist()), plain_scores("records")))
    expected = {}
    for row in range(len(TEXTS)):
        keepers = [kept for kept in range(row) if kept not in expected and scores[kept, row] >= 0.5]
        if keepers:
            expected[row] = keepers[0], scores[keepers[0], row]
    clusters = pq.read_table(tmp_path / "out/clusters").to_pylist()
    assert {row["id"]: (row["duplicate_of"], row["similarity"]) for row in clusters if not row["keep"]} == expected
    assert len(expected) > 50

    # The same bytes as from one array of all the rows, and no shingle that only one row has.
    saved = Weights.from_bytes((tmp_path / "out/weights.bin").read_bytes(), "")
    assert saved == fitted().weights
    shared = [
        rows for rows in Counter(held for text in TEXTS for held in shingles(text, "char", 3)).values() if rows > 1
    ]
    assert 0 < len(saved.known) // 8 <= len(shared)


def test_one_to_one_the_better_row_takes_the_partner_and_the_other_its_next_best(frame):
    reference = [(1, "Jonathan Smithson", "12 Mill Lane, Leeds"), (2, "Jonathan Smithe", "12 Mill Lane, Leek")]
    reference += [(3, "Ann Lee", "Oak Road, York")]
    rows = [(11, "Jonathan Smithsen", "12 Mill Lane, Leeds"), (12, "Jonathan Smithson", "12 Mill Lane, Leeds")]
    rows += [(13, "Ann Lee", "Oak Road, York"), (14, "Ann Lee", "Oak Road, York")]
    with neardup.match(frame(rows, FIELDS), frame(reference, FIELDS), column=["a", "b"], one_to_one=True) as result:
        assert sorted((found.id, found.reference_id) for found in result.matches.collect()) == [
            (11, 2),
            (12, 1),
            (13, 3),
        ]
        assert [row.id for row in result.kept.collect()] == [14]


def test_two_catalogues_are_linked_by_name(frame):
    ours = ["Acme Turntable - PSLX350H", "Acme Turntable - PSLX250H", "Bolt 5 Series Speaker System - AM53BK", "Kettle"]
    theirs = ["BOLT AM-53/BK speakers", "Acme PS-LX250H Belt-Drive Turntable", "Acme PS-LX350H Turntable", "Toaster"]
    with neardup.match(frame(ours), frame(theirs), preset="products") as result:
        assert sorted((found.id, found.reference_id) for found in result.matches.collect()) == [(1, 3), (2, 2), (3, 1)]
