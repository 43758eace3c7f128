import pytest

from neardup.wording import counted


@pytest.mark.parametrize(
    ("count", "noun", "said"),
    [(0, "row", "0 rows"), (1, "row", "1 row"), (1200, "stored row", "1,200 stored rows"), (2, "batch", "2 batches")],
)
def test_a_noun_agrees_with_its_count(count, noun, said):
    assert counted(count, noun) == said
