import pytest

pytestmark = pytest.mark.lake


def test_a_report_reads_the_version_that_the_run_read(tables, command, tmp_path):
    texts = {1: "Red kite", 2: "red kite!", 3: "heron"}
    tables.append([{"id": row, "text": text, "shop": "a", "views": 0} for row, text in texts.items()])
    assert command("dedup", tables.source, tmp_path / "out")[0] == 0
    tables.change([], [2])
    status, printed = command("report", tmp_path / "out")
    assert status == 0 and "red kite!" in (tmp_path / "out/review.csv").read_text(), printed
    assert "{+red+} kite{+!+}" in command("explain", tmp_path / "out", 2)[1]
