import pytest

from neardup.pipeline.summary import advice
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape


@pytest.mark.parametrize(("matched", "compared"), [(1, 100), (89, 100), (0, 9), (8, 9), (0, 0)])
def test_an_ordinary_or_tiny_run_gets_no_advice(matched, compared):
    assert advice(Comparison.of(), Shape.TEXT, matched, compared) == []


@pytest.mark.parametrize(
    ("options", "shape", "matched", "ending"),
    [
        ({}, Shape.TEXT, 0, "--preset records for names and addresses, or use match --preset products for two"),
        ({"preset": "records"}, Shape.FIELDS, 0, "lower it, or use match --preset products"),
        ({"method": "hamming", "max_distance": 2}, Shape.BITS, 0, "check --column, or raise it."),
        ({}, Shape.TEXT, 90, "Almost every row matched (90 of 100) at --threshold 0.8"),
        ({"method": "simhash"}, Shape.TEXT, 99, "lower it."),
    ],
)
def test_where_nothing_or_almost_everything_matches_the_summary_says_what_to_try(options, shape, matched, ending):
    (note,) = advice(Comparison.of(**options), shape, matched, 100)
    assert ending in note
