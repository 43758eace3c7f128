"""The functions leave the caller's session as they found it, also when they raise."""

import json
from contextlib import contextmanager

import pytest

import neardup
from tests.files import write_rows
from tests.reference import words

TEXTS = [words(0, 60), words(0, 61), words(100, 160)]


@contextmanager
def left_as_found(spark):
    def state():
        settings = dict(spark.sql("SET").collect())
        views = {view.name for view in spark.catalog.listTables()}
        return settings, views, set(spark.sparkContext._jsc.getPersistentRDDs())

    before = state()
    yield
    assert state() == before


def many_parquet_files(folder):
    for number in range(40):
        write_rows(folder / f"{number}.parquet", id=[number + 1], text=[TEXTS[min(number, 2)]])
    return folder


def json_lines(folder):
    folder.mkdir()
    lines = (json.dumps({"id": number, "text": text}) for number, text in enumerate(TEXTS, 1))
    (folder / "rows.jsonl").write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize("write", [many_parquet_files, json_lines])
def test_explain_and_a_command_leave_no_setting_view_or_cached_rows(spark, command, tmp_path, write):
    with left_as_found(spark):
        assert command("dedup", write(tmp_path / "in"), tmp_path / "out")[0] == 0
    with left_as_found(spark):
        assert neardup.explain(spark, tmp_path / "out", 2).verdict == "dropped"
    with left_as_found(spark), pytest.raises(neardup.InputError, match="no row with the id"):
        neardup.explain(spark, tmp_path / "out", 99)


def test_functions_and_a_report_with_a_file_of_labels_leave_the_callers_own_settings_and_cache(
    spark, frame, configure, tmp_path
):
    configure("spark.sql.files.openCostInBytes", "1000")
    rows = frame(TEXTS).cache()
    rows.count()
    (tmp_path / "labels.jsonl").write_text('{"id": 99, "label": "a"}')
    with left_as_found(spark), neardup.dedup(rows) as result:
        neardup.plan(rows)
        assert result.explain(2).verdict == "dropped"
        with pytest.raises(neardup.InputError, match="an id of the input"):
            result.report(labels=tmp_path / "labels.jsonl")
    rows.unpersist()
