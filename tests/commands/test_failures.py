"""A result is whole or absent, and a rerun completes it."""

import shutil
from itertools import count

import pytest

from neardup.io.output import Output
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
        output.clean_up()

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
    assert summary_in(output)["reused"] == ["signed", "shared", "candidates", "links", "verdicts"]
    assert verdicts_in(output) == expected and names_in(output) == ["clusters", "pairs", "summary.json"]

    command("dedup", source, tmp_path / "other-settings", *CERTAIN, "--keep", "id desc")
    assert summary_in(tmp_path / "other-settings")["reused"] == []
    write_rows(source, ["a", "b", "a"])
    command("dedup", source, tmp_path / "other-input", *CERTAIN)
    assert set(verdicts_in(tmp_path / "other-input")) == {1, 3}


def test_of_two_runs_into_one_folder_only_the_later_may_publish(spark, tmp_path):
    first, second = (Output(spark, str(tmp_path), [], []) for _ in range(2))
    with first.claimed(overwrite=False), second.claimed(overwrite=False):
        with pytest.raises(ValueError, match="another run"):
            first.publish({})
        second.publish({})


def test_a_table_with_the_wrong_number_of_rows_is_not_published(spark, tmp_path):
    output = Output(spark, str(tmp_path / "out"), [], ["kept"])
    with pytest.raises(ValueError, match="3 rows where 4 were expected"), output.claimed(overwrite=False):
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
