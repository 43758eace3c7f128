import doctest
import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from neardup import Index, jaccard
from neardup.errors import InputError
from neardup.index import functions
from neardup.index import index as index_module
from tests import text_reference as reference
from tests.text_reference import words


@pytest.mark.parametrize("method", ["minhash", "superminhash"])
def test_any_run_of_changes_answers_as_brute_force_does(method, tmp_path):
    chance, index, truth = random.Random(0), Index(0.7, method=method, recall=0.999999), {}

    def some_text():
        start = chance.randrange(40)
        return words(start, start + chance.randrange(30, 40)) if chance.random() < 0.9 else chance.choice([None, "?"])

    for step in range(600):
        id, action = chance.choice([chance.randrange(20), f"{step % 9}", bytes([step % 5])]), chance.random()
        if action < 0.4:
            truth[id] = some_text()
            index.add(id, truth[id])
        elif action < 0.5:
            texts = [some_text() for _ in range(3)]
            index.add_many([id, 99, id], texts)
            truth.update(zip([id, 99, id], texts))
        elif action < 0.75 and id in truth:
            index.remove(id)
            del truth[id]
        elif action < 0.97:
            probe = some_text()
            scores = {key: reference.jaccard(*map(reference.shingles, (probe, text))) for key, text in truth.items()}
            found = index.query(probe)
            assert dict(found) == {key: score for key, score in scores.items() if score >= 0.7}
            assert [score for _, score in found] == sorted(dict(found).values(), reverse=True)
            assert set(index.candidates(probe)) >= set(dict(found))
            assert len(index) == len(truth)
        else:
            index.save(tmp_path / "index")
            index = Index.load(tmp_path / "index")
        assert (id in index) == (id in truth)


def test_the_threshold_is_inclusive():
    index = Index()
    index.add_many([1, 2], [words(10, 104), words(11, 105)])
    assert index.query(words(0, 94)) == [(1, 0.8)]


def test_numbers_must_match():
    index = Index(numbers_must_match=True)
    index.add_many([1, 2], [f"{words(0, 99)} 15", f"{words(0, 99)} 16"])
    assert index.query(f"{words(0, 99)} 16") == [(2, 1)]
    assert jaccard(f"{words(0, 99)} 15", f"{words(0, 99)} 16", numbers_must_match=True) == 0


def test_simhash_answers_with_distances():
    index = Index(method="simhash")
    index.add_many(np.arange(3), [words(1, 2_000), words(0, 2_000), words(5_000, 7_000)])
    assert index.query(words(0, 2_000).upper())[0][1] == 0
    assert {id for id, _ in index.query(words(0, 2_000))} == {0, 1}


def test_tags_and_records_are_compared_as_such():
    tags = Index(0.5)
    tags.add_many("xy", [["a", "b", "c"], {"A", "B"}])
    assert tags.query(("b", "a", None)) == [("x", 2 / 3)]
    people = Index(column=["name", "city"])
    people.add_many([1, 2], [{"name": "Jonathan Smithson", "city": "Leeds"}, (float("nan"), "Leeds")])
    assert [id for id, _ in people.query(["Jonathon Smithson", "Leeds"])] == [1]
    assert people.query({"city": "Leeds"}) == []


@pytest.mark.parametrize(
    ("options", "stored", "probe", "score", "too_wide"),
    [
        ({"method": "hamming", "max_distance": 2}, [-1, 0], 2**64 - 2, 1, b"123456789"),
        ({"method": "cosine"}, np.array([[3, 4], [4, -3]]), [6, 8], 1, [1, 2, 3]),
        ({"method": "euclidean", "max_distance": 1}, [[3, 4], [9, 9]], np.array([3, 4.5]), 0.5, [1, 2, 3]),
    ],
)
def test_bits_and_vectors_are_indexed_too(options, stored, probe, score, too_wide, tmp_path):
    index = Index(**options)
    index.add("blank", None)
    index.add_many(["near", "far"], stored)
    index.save(tmp_path / "index")
    for each in (index, Index.load(tmp_path / "index")):
        assert each.query(probe) == [("near", pytest.approx(score))]
        with pytest.raises(InputError):
            each.query(too_wide)


def test_a_faulty_call_changes_nothing():
    index = Index()
    index.add(1, "red kite")
    for ids, texts in [([2, 3], ["x"]), ([2, 1.5], ["x", "y"]), ([1, 2], ["x", 7]), ([1, 2], ["x", ["tag"]])]:
        with pytest.raises(InputError):
            index.add_many(ids, texts)
    with pytest.raises(InputError, match="not in the index"):
        index.remove(2)
    assert (len(index), index.query("red kite")) == (1, [(1, 1)])


@pytest.mark.parametrize("options", [{"threshold": 80}, {"colour": "red"}, {"within": "tenant"}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(InputError):
        Index(**options)


def test_numbers_given_to_minhash_are_refused():
    with pytest.raises(InputError, match="cosine"):
        Index().add(1, [0.1, 0.2])


def test_lone_surrogates_and_bytes_are_text():
    assert jaccard("a \ud83d", "A \ud83d") == jaccard(b"red kite", "Red kite") == 1
    assert jaccard("", "") == jaccard(None, "a") == 0


def test_an_empty_index_answers_and_saves(tmp_path):
    Index(0.5, ngram=2).save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    assert (index.query("a"), index.candidates("a"), index.settings.ngram) == ([], [], 2)
    assert [path.name for path in tmp_path.iterdir()] == ["index"]


def test_other_files_are_refused(tmp_path):
    path, index = tmp_path / "index.npz", Index()
    index.add(1, words(0, 50))
    index.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in [b"", pickle.dumps([1]), whole[:-30]]:
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            Index.load(path)
    np.savez(path, **{**arrays, "offsets": np.array([0, 10**9])})
    with pytest.raises(InputError, match="damaged"):
        Index.load(path)
    header = json.dumps({"format": "neardup index", "version": 4})
    np.savez(path, header=np.frombuffer(header.encode(), np.uint8))
    with pytest.raises(InputError, match="upgrade"):
        Index.load(path)


def test_the_index_needs_no_spark():
    script = "import sys; sys.modules['pyspark'] = None; from neardup import Index; Index().add(1, 'a')"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_examples_in_the_docstrings_and_the_manual_run():
    manual = Path(__file__).parents[2] / "docs/index.md"
    results = [*map(doctest.testmod, (functions, index_module)), doctest.testfile(str(manual), module_relative=False)]
    assert all(result.attempted and not result.failed for result in results)


def test_the_index_needs_nothing_that_windows_lacks():
    script = (
        "import os, sys, numba, pyarrow, platformdirs, pydantic; sys.modules['fcntl'] = None; del os.getuid;"
        "from neardup import Index; index = Index(); index.add(1, 'a'); assert index.query('A') == [(1, 1)]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
