import pytest

import neardup
from tests.files import write_rows


@pytest.mark.end_to_end
def test_kept_is_filled_and_counted_and_shows_no_computed_column(frame):
    schema = "id long, text string, rank int, city string, tags array<string>, score double, nothing void"
    rows = frame(
        [
            (1, "A", 9, " ", [], float("nan"), None),
            (2, "a", 1, "last", ["x"], None, None),
            (3, "a!", 5, "first", None, 0.5, None),
            (4, "b", 1, None, None, None, None),
            (5, "a", 7, "left out", None, None, None),
        ],
        schema,
    )
    options = {"select": ["-rank AS rank", "id + 10 AS key"], "id_column": "key", "keep": "rank", "where": "key < 15"}
    with neardup.dedup(rows, fill_blanks=True, copies_column="copies", **options) as result:
        assert result.kept.columns == [*rows.columns, "copies"]
        assert sorted(result.kept.collect()) == [
            (1, "A", 9, "first", ["x"], 0.5, None, 3),
            (4, "b", 1, None, None, None, None, 1),
        ]
    with pytest.raises(neardup.InputError, match='"City" is a column of the input'):
        neardup.dedup(rows, copies_column="City")


def test_kept_is_the_rows_that_were_compared_or_is_refused(spark, tmp_path):
    path = write_rows(tmp_path / "a.parquet", ["a", "a", "b"])
    rows = spark.read.parquet(str(path))
    with neardup.dedup(rows) as used_early, neardup.match(rows, rows.where("id = 3")) as used_late:
        kept = used_early.kept
        write_rows(path, ["c", "c", "d"])
        assert sorted(kept.collect()) == [(1, "a"), (3, "b")]
        with pytest.raises(neardup.InputError, match="the input has changed"):
            _ = used_late.kept
