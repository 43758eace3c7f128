import random

import pytest

import neardup
from neardup.stages.match import containment
from tests import reference
from tests.reference import shingles, words


def best(rows, others, measure, threshold, top):
    found, sets = [], {other: shingles(text) for other, text in others.items()}
    for row, text in rows.items():
        own = shingles(text)
        scored = sorted((-measure(text, own, others[other], sets[other]), other) for other in others)
        found += [(row, other, -score) for score, other in scored[:top] if -score >= threshold]
    return sorted(found)


def jaccard(_text, own, _other_text, other):
    return reference.jaccard(own, other)


def contained(text, own, item_text, item):
    if item and len(item_text.split()) < 5:
        return float(f" {item_text} " in f" {text} ")
    return len(own & item) / len(item) if item else 0.0


def found_in(result):
    return sorted(map(tuple, result.matches.collect()))


@pytest.fixture(scope="module")
def sides():
    chance = random.Random(3)
    texts = reference.tangled_texts(chance, 700)
    return dict(enumerate(texts[:250])), {f"r{chance.random()}": text for text in texts[250:]}


@pytest.mark.end_to_end
@pytest.mark.parametrize("top", [1, 4])
def test_best_matches_equal_brute_force_with_ties_to_the_smallest_id(frame, sides, top):
    rows, others = sides
    names = {"reference_id_column": "key", "reference_column": "body"}
    result = neardup.match(frame(rows), frame(others, "key string, body string"), top=top, recall=0.9999999, **names)
    expected = best(rows, others, jaccard, 0.8, top)
    assert result.summary["hot_buckets"] > 0
    assert found_in(result) == expected
    assert {line["id"] for line in result.kept.collect()} == rows.keys() - {row for row, _, _ in expected}


def test_a_store_gives_the_same_matches_and_is_left_unchanged(frame, sides, tmp_path):
    rows, others = sides
    neardup.update(frame(others, "id string, text string"), str(tmp_path), batch_id="1", recall=0.9999999)
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert found_in(neardup.match(frame(rows), str(tmp_path), top=2)) == best(rows, others, jaccard, 0.8, 2)
    inside = neardup.match(frame(rows), str(tmp_path), containment=True, threshold=0.6)
    assert found_in(inside) == best(rows, others, contained, 0.6, 1)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == files
    with pytest.raises(neardup.InputError, match="built with --ngram 5, not 3"):
        neardup.match(frame(rows), str(tmp_path), ngram=3)


@pytest.mark.end_to_end
def test_containment_is_exact_also_for_items_shorter_than_a_shingle(frame, monkeypatch):
    monkeypatch.setattr(containment, "SHINGLES_A_PASS", 4000)
    chance = random.Random(1)
    starts = [chance.randrange(3000) for _ in range(260)]
    pages = {row: words(start, start + chance.choice([2, 4, 60, 300])) for row, start in enumerate(starts[:60])}
    items = {row: words(start, start + chance.choice([0, 1, 2, 4, 5, 9, 40])) for row, start in enumerate(starts)}
    result = neardup.match(frame(pages | {-1: None}), frame(items), containment=True, top=6)
    assert found_in(result) == best(pages, items, contained, 0.8, 6)
    assert (result.summary["rows"], result.summary["empty_rows"]) == (61, 1)


@pytest.mark.parametrize("options", [{}, {"containment": True}])
def test_rows_match_only_within_their_group(frame, options):
    rows = frame([(1, "same", 1), (2, "same", 2)], "id int, text string, tenant int")
    others = frame([(1, "same", 2)], "id long, text string, tenant long")
    assert found_in(neardup.match(rows, others, within="tenant", **options)) == [(2, 1, 1.0)]


def test_an_empty_reference_matches_nothing_and_a_repeated_id_in_it_is_named(frame):
    assert found_in(neardup.match(frame(["a"]), frame([]))) == []
    with pytest.raises(neardup.InputError, match=r"repeats 1 value \(5\).*--reference-id-column"):
        neardup.match(frame(["a"]), frame([(5, "a"), (5, "b")]))


@pytest.mark.end_to_end
def test_one_to_one_takes_the_best_pairs_first_and_copies_compete(frame, sides):
    rows, others = sides
    expected, used = [], set()
    for row, other, score in sorted(best(rows, others, jaccard, 0.8, len(others)), key=lambda link: -link[2]):
        if not {row, other} & used:
            used |= {row, other}
            expected.append((row, other, score))
    result = neardup.match(frame(rows), frame(others, "id string, text string"), one_to_one=True, recall=0.9999999)
    assert found_in(result) == sorted(expected)
