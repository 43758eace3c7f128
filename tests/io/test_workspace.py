"""What a run saves is checked against what was written."""

from types import SimpleNamespace

import pytest

import neardup
from neardup.io import parquet as module
from neardup.io.workspace import Workspace


def saved_in_two_stages(spark, folder):
    workspace = Workspace(spark, str(folder), fingerprint="same")
    first = workspace.save("first", spark.range(1000, numPartitions=4))
    second = workspace.save("second", first.frame.where("id % 2 = 0"))
    return workspace.reused, second.rows, second.frame


def test_two_saves_under_one_name_each_get_their_own_rows_back_in_a_rerun(spark, tmp_path):
    for reused in (0, 2):
        workspace = Workspace(spark, str(tmp_path), fingerprint="same")
        assert [workspace.save("same", spark.range(rows)).frame.count() for rows in (3, 5)] == [3, 5]
        assert len(workspace.reused) == reused


@pytest.mark.parametrize("damage", [lambda part: part.unlink(), lambda part: part.write_bytes(b"")])
def test_a_stage_that_lost_a_part_is_done_again_with_all_that_rests_on_it(spark, tmp_path, damage):
    saved_in_two_stages(spark, tmp_path)
    assert saved_in_two_stages(spark, tmp_path)[:2] == (["first", "second"], 500)
    damage(max(tmp_path.glob("first-*/part-*")))
    assert saved_in_two_stages(spark, tmp_path)[:2] == ([], 500)


def test_a_part_that_goes_missing_later_does_not_read_as_empty(spark, tmp_path, configure):
    configure("spark.sql.files.ignoreMissingFiles", "true")
    *_, second = saved_in_two_stages(spark, tmp_path)
    max(tmp_path.glob("second-*/part-*")).unlink()
    with pytest.raises(Exception, match=r"not exist|NOT_EXIST|not found"):
        second.collect()


@pytest.mark.parametrize("function", ["dedup", "containment", "sign", "trim", "update"])
def test_a_part_that_the_driver_does_not_see_is_an_error_that_names_scratch(frame, tmp_path, monkeypatch, function):
    def but_the_last(files, folder, listed=module.data_files):
        return dict(sorted(listed(files, folder).items())[:-1])

    monkeypatch.setattr(module, "data_files", but_the_last)
    rows = frame(["one text", "one text", "another"])
    calls = {
        "dedup": lambda: neardup.dedup(rows),
        "containment": lambda: neardup.match(rows, rows, containment=True),
        "sign": lambda: neardup.sign(rows, "secret"),
        "trim": lambda: neardup.trim(rows),
        "update": lambda: neardup.update(rows, str(tmp_path), batch_id="1"),
    }
    with pytest.raises(neardup.InputError, match="scratch="):
        calls[function]()


def test_a_closed_result_leaves_nothing_to_do_at_exit(frame, monkeypatch):
    waiting = []
    monkeypatch.setattr(
        "neardup.api.results.atexit", SimpleNamespace(register=waiting.append, unregister=waiting.remove)
    )
    with neardup.dedup(frame(["a text"])):
        assert len(waiting) == 1
    assert not waiting
