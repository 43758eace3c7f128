import re
import time

from neardup.io.progress import Bars, LogLines
from neardup.io.workspace import Workspace


def test_a_terminal_gets_a_bar_with_tasks_and_time_left(spark, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich._console", None)

    def slowly(batches):
        time.sleep(0.6)
        yield from batches

    with Workspace(spark, str(tmp_path), Bars()).stage("sign"):
        spark.range(6, numPartitions=6).mapInArrow(slowly, "id long").collect()
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().out)
    assert re.search(r"sign .* \d/6 tasks, .* left", shown) and "✓ sign" in shown


def test_a_log_gets_plain_lines_and_the_spark_ui_the_stages_name(spark, capsys, tmp_path):
    with Workspace(spark, str(tmp_path), LogLines()).stage("verify"):
        assert spark.sparkContext.getLocalProperty("spark.job.description") == "neardup: verify"
    assert re.fullmatch(r"[\d: -]+ verify: started\n[\d: -]+ verify: done in [\d.]+ s\n", capsys.readouterr().out)
