import html
import random

import pytest

import neardup
from tests.reference import words


@pytest.fixture(scope="module")
def result(spark):
    rows = [(1, words(0, 50), "a"), (2, words(0, 51), "a"), (3, words(90, 99), "b")]
    rows = spark.createDataFrame(rows, "id long, text string, label string")
    with neardup.dedup(rows) as result:
        yield result


def test_a_result_shows_its_counts_without_a_spark_job(result, spark):
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup()
    shown = result._repr_html_()
    assert "<b>1</b> of 3 rows is dropped" in shown and ".clusters" in shown and ".report()" in shown
    assert spark.sparkContext.statusTracker().getJobIdsForGroup() == jobs


def test_a_report_goes_to_a_folder_to_one_page_or_into_the_notebook(result, spark, tmp_path):
    report = result.report(tmp_path / "folder")
    assert sorted(path.name for path in (tmp_path / "folder").iterdir()) == ["report.html", "review.csv"]
    assert "<mark>w50</mark>" in (tmp_path / "folder/report.html").read_text()
    report.write(spark, str(tmp_path / "page.html"))
    assert (tmp_path / "page.html").read_text() == report.html and "page.html" in report._repr_html_()

    labels = spark.createDataFrame([(1, "x"), (2, "x"), (3, "x")], "id long, label string")
    report = result.report(labels=labels, by="label")
    assert (report.accuracy.sweep[0].precision, report.accuracy.sweep[0].recall) == (1, 1 / 3)
    assert not report.paths and report.html in html.unescape(report._repr_html_())


def test_a_closed_result_or_a_bad_option_is_refused(result, frame):
    with pytest.raises(neardup.InputError, match="--review-rows"):
        result.report(review_rows=0)
    with neardup.sign(frame(["a b c"]), random.Random(1).randbytes(32)) as signed:
        assert "<b>1</b> row<" in signed._repr_html_() and ".report()" not in signed._repr_html_()
        with pytest.raises(neardup.InputError, match="compares no rows"):
            signed.report()
    result.close()
    with pytest.raises(neardup.InputError, match="has been closed"):
        result.explain(1)
