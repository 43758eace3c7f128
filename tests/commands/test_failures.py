"""A result is whole or absent, and a rerun completes it."""

import shutil
import traceback
from itertools import count

import pytest

import neardup
from neardup.errors import InputError
from neardup.io.writers.output import Output
from tests.crashes import crashing
from tests.files import CERTAIN, lines_of, names_in, snapshot, summary_in, verdicts_in, write_rows, write_tangle


def before_publishing(name, path):
    return path.endswith("ours.json")


def test_a_crash_at_any_step_of_publishing_leaves_one_whole_result_or_none(spark, tmp_path):
    def publish(folder, number):
        output = Output(spark, str(folder), [], ["clusters", "pairs"])
        with output.claimed(overwrite=True):
            for table in output.tables:
                output.stage(table, spark.range(number, number + 1).coalesce(1), 1)
            output.publish({"run": number})

    def runs_in(folder):
        return {
            summary_in(folder)["run"],
            *(line["id"] for table in ("clusters", "pairs") for line in lines_of(folder / table)),
        }

    publish(tmp_path / "earlier", 1)
    seen = set()
    for step in count():
        folder = shutil.copytree(tmp_path / "earlier", tmp_path / str(step))
        with crashing(step) as reached:
            publish(folder, 2)
        seen.add(frozenset(runs_in(folder) if (folder / "summary.json").exists() else ()))
        if len(reached) <= step:
            break
        publish(folder, 3)
        assert runs_in(folder) == {3} and names_in(folder) == ["clusters", "pairs", "summary.json"]
    assert seen == {frozenset({1}), frozenset(), frozenset({2})}


def test_a_rerun_reuses_finished_stages_only_for_the_same_input_and_settings(command, tmp_path):
    source, expected = write_tangle(tmp_path / "in.parquet")
    output = tmp_path / "out"
    with crashing(0, before_publishing):
        command("dedup", source, output, *CERTAIN)
    assert names_in(output) == ["_neardup"]
    for copy in ("other-settings", "other-input"):
        shutil.copytree(output, tmp_path / copy)

    # Killed once more, after the summary is written: only the clean-up is left, and it needs no --overwrite.
    with crashing(0, lambda name, path: name == "delete" and path.endswith("finished.json")):
        command("dedup", source, output, *CERTAIN)
    assert command("dedup", source, output, *CERTAIN)[0] == 0
    assert summary_in(output)["reused"] == ["signed", "candidates", "links", "verdicts"]
    assert verdicts_in(output) == expected and names_in(output) == ["clusters", "pairs", "summary.json"]

    command("dedup", source, tmp_path / "other-settings", *CERTAIN, "--keep", "id desc")
    assert summary_in(tmp_path / "other-settings")["reused"] == []
    write_rows(source, ["a", "b", "a"])
    command("dedup", source, tmp_path / "other-input", *CERTAIN)
    assert set(verdicts_in(tmp_path / "other-input")) == {1, 3}


def test_of_runs_that_start_together_the_first_completes_and_the_others_touch_nothing(tmp_path):
    first, during, after = (Output(None, str(tmp_path / "out"), [], []) for _ in range(3))
    with first.claimed(overwrite=False):
        assert (tmp_path / "out/_neardup").stat().st_mode & 0o777 == 0o700
        with pytest.raises(InputError, match="another run"), during.claimed(overwrite=True):
            pass
        first.publish({"run": 1})
    with pytest.raises(InputError, match="already holds a result"), after.claimed(overwrite=False):
        pass
    assert summary_in(tmp_path / "out")["run"] == 1 and names_in(tmp_path / "out") == ["summary.json"]


def test_a_run_that_has_lost_its_claim_neither_publishes_nor_cleans_up(tmp_path):
    output, owner = Output(None, str(tmp_path), [], []), tmp_path / "_neardup/owner"
    with pytest.raises(InputError, match="another run"), output.claimed(overwrite=False):
        owner.write_text('{"run": "another"}')
        output.publish({})
    assert list(snapshot(tmp_path)) == [owner]


@pytest.mark.end_to_end
def test_an_expression_that_fails_on_a_row_is_named_and_the_row_is_not(spark, command, configure, tmp_path):
    configure("spark.sql.ansi.enabled", "true")
    source, failing = write_rows(tmp_path / "in.parquet", ["private words"] * 2), "cast(text as int)"
    status, message = command("dedup", source, tmp_path / "out", "--where", "id > 0", "--keep", failing)
    message = message.splitlines()[-1]  # this session is the test's, with PySpark's own logging
    assert status == 2 and message.startswith(f"neardup: --keep '{failing}' fails on a row")
    assert "private" not in message and names_in(tmp_path) == ["in.parquet"]
    with pytest.raises(InputError, match=r"--where .* fails on a row") as caught:
        neardup.sign(spark.read.parquet(str(source)), "s" * 32, where="assert_true(id < 0, text) is null")
    assert "private words" not in "".join(traceback.format_exception(caught.value))


def test_conf_holds_for_the_command_alone_and_is_written_nowhere(spark, command, tmp_path):
    source, zone = write_rows(tmp_path / "in.parquet", ["a", "b"]), spark.conf.get("spark.sql.session.timeZone")
    flags = "--conf", "spark.sql.session.timeZone=Asia/Tokyo", "--where", "hour(timestamp_seconds(0)) = 9"
    assert command("dedup", source, tmp_path / "out", *flags)[0] == 0
    assert summary_in(tmp_path / "out")["rows"] == 2 and spark.conf.get("spark.sql.session.timeZone") == zone
    assert not any(b"Tokyo" in content for content in snapshot(tmp_path / "out").values())


def test_a_table_with_the_wrong_number_of_rows_is_not_published(spark, tmp_path):
    output = Output(spark, str(tmp_path / "out"), [], ["kept"])
    with pytest.raises(ValueError, match="3 rows in place of 4"), output.claimed(overwrite=False):
        output.stage("kept", spark.range(3), 4)
    assert not snapshot(tmp_path)


@pytest.mark.end_to_end
def test_input_output_and_store_can_be_on_another_file_system(spark, command, tmp_path):
    source, expected = write_tangle(tmp_path / "in.parquet")
    spark._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.results.link./lake", tmp_path.as_uri())
    lake = "viewfs://results/lake"
    assert command("dedup", f"{lake}/{source.name}", f"{lake}/out", *CERTAIN)[0] == 0
    assert (
        command("update", f"{lake}/{source.name}", f"{lake}/store", f"{lake}/changes", "--batch-id", 1, *CERTAIN)[0]
        == 0
    )
    assert command("export", f"{lake}/store", f"{lake}/exported")[0] == 0
    assert verdicts_in(tmp_path / "out") == verdicts_in(tmp_path / "exported") == expected
    assert names_in(tmp_path / "out") == ["clusters", "pairs", "summary.json"]
