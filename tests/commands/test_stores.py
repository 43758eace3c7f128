import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from neardup.commands import update as update_command
from neardup.io.fs.arrow import ArrowFileSystem
from neardup.store.manifest import Store
from tests.crashes import crashing
from tests.files import lines_of, names_in, summary_in, verdicts_in, write_rows
from tests.reference import words

FIXTURES = Path(__file__).parents[1] / "store/fixtures"


def changes_in(output):
    return sorted(lines_of(output / "changes"), key=lambda line: line["id"])


@pytest.mark.end_to_end
def test_a_store_of_format_1_opens_whole_and_takes_more_batches(command, tmp_path):
    """It was given W(0,104), W(16,120), a row since deleted, and two equal texts, and compacted along the way."""
    store = shutil.copytree(FIXTURES / "format-1", tmp_path / "store")
    assert command("export", store, tmp_path / "before")[0] == 0
    assert verdicts_in(tmp_path / "before") == {4: (4, 2, True, None, None), 5: (4, 2, False, 4, 1.0)}

    batch = write_rows(tmp_path / "batch.parquet", id=[6, 7, 8], text=[words(8, 112), "Grüße, 世界", "deleted row"])
    assert "2 match the reference" in command("match", batch, store, tmp_path / "matched", "--write-kept")[1]
    assert command("update", batch, store, tmp_path / "out", "--batch-id", "new", "--write-kept")[0] == 0
    assert [(line["id"], line["cluster_id"], line["keep"]) for line in changes_in(tmp_path / "out")] == [
        (1, 1, True),
        (2, 1, True),
        (6, 1, False),
        (7, 4, False),
    ]
    assert lines_of(tmp_path / "out/kept") == lines_of(tmp_path / "matched/kept") == lines_of(batch)[2:]


def test_a_list_of_ids_without_an_id_column_deletes_nothing(command, tmp_path):
    store = shutil.copytree(FIXTURES / "format-1", tmp_path / "store")
    (tmp_path / "ids.csv").write_text("user\n4\n")
    status, printed = command("delete", tmp_path / "ids.csv", store, tmp_path / "out", "--batch-id", "x")
    assert status == 2 and 'no column "id"' in printed


@pytest.mark.end_to_end
def test_a_replay_writes_no_erased_row_and_counts_what_it_wrote(command, tmp_path):
    store, output = tmp_path / "store", tmp_path / "out"
    batch = write_rows(tmp_path / "batch.parquet", ["a secret", "a secret", "other", "other"])
    update = ("update", batch, store, output, "--batch-id", "day", "--write-kept")
    assert "4 rows added" in command(*update)[1]
    assert [line["id"] for line in lines_of(output / "kept")] == [1, 3]
    erasure = ("delete", write_rows(tmp_path / "ids.parquet", id=[1, 2]), store, tmp_path / "gone", "--batch-id", "x")
    assert "2 rows deleted" in command(*erasure)[1]
    assert command(*update)[0] == 0 and [line["id"] for line in lines_of(output / "kept")] == [3]
    assert "2 deleted, replaced or undone rows await" in command("status", store)[1]

    assert command("compact", store)[0] == 0
    printed = command(*update)[1]
    assert "2 rows added" in printed and "1 row newly dropped, 0 restored, 2 in the store" in printed
    assert [line["id"] for line in lines_of(output / "kept")] == [3]
    assert [line["id"] for line in changes_in(output)] == [3, 4]
    assert "0 rows deleted" in command(*erasure)[1]
    status, printed = command("rollback", store, tmp_path / "back", "--to", "day", "--undo-deletes")
    assert status == 2 and "`compact` ran after" in printed


def test_a_batch_that_changes_before_kept_is_written_is_not_stored(command, tmp_path, monkeypatch):
    batch, stage_kept = write_rows(tmp_path / "batch.parquet", ["same", "same"]), update_command.stage_kept

    def after_a_change(*arguments):
        write_rows(batch, ["some", "sane"])
        return stage_kept(*arguments)

    monkeypatch.setattr(update_command, "stage_kept", after_a_change)
    status, printed = command("update", batch, tmp_path / "store", tmp_path / "out", "--batch-id", 1, "--write-kept")
    assert status == 2 and "chang" in printed
    assert not [path for path in tmp_path.glob("[so]*/**/*") if path.is_file()]


def test_empty_days_fix_nothing_and_fit_any_store(command, tmp_path):
    store, empty = tmp_path / "store", tmp_path / "empty.jsonl"
    empty.touch()
    batch = write_rows(
        tmp_path / "batch.parquet", id=[10, 9, 8], v=[[1.0, 0.0], [2.0, 0.0], [3.0, 0.0]], rank=[1, 1, 2]
    )
    options = ("--method", "cosine", "--column", "v", "--keep", "rank")

    def send(name, rows, batch_id, *options):
        status, printed = command(name, rows, store, tmp_path / batch_id, "--batch-id", batch_id, *options)
        assert status == 0, printed

    send("update", empty, "1", "--write-kept")
    send("delete", write_rows(tmp_path / "ids.parquet", id=[8]), "2")
    send("update", batch, "3", *options)
    assert [(line["id"], line["keep"]) for line in changes_in(tmp_path / "3")] == [(8, False), (9, True), (10, False)]
    send("update", empty, "4")
    send("delete", empty, "5")
    send("update", empty, "1")
    assert summary_in(tmp_path / "1")["replayed"] and not changes_in(tmp_path / "4")


def test_days_whose_files_have_one_name_and_no_ids_are_all_stored(command, tmp_path):
    for day, text in enumerate(["first story", "second story"]):
        batch = write_rows(tmp_path / f"day{day}/part-0.parquet", text=[text])
        assert command("update", batch.parent, tmp_path / "store", tmp_path / f"out{day}", "--batch-id", day)[0] == 0
    assert json.loads(command("status", tmp_path / "store", "--json")[1])["rows"] == 2


@pytest.mark.end_to_end
def test_a_rollback_restores_a_state_says_what_changed_and_frees_the_batch_id(command, tmp_path):
    """The store holds 1, 2, and 4 with its copy 5."""
    store, output = shutil.copytree(FIXTURES / "format-1", tmp_path / "store"), tmp_path / "back"
    batch = write_rows(tmp_path / "batch.parquet", id=[4, 6], text=["replaced", words(8, 112)])
    assert command("update", batch, store, tmp_path / "bad", "--batch-id", "bad")[0] == 0
    assert 'no batch "nope"' in command("rollback", store, output, "--to", "nope")[1]
    assert "--undo-deletes" in command("rollback", store, output, "--to", "second")[1]

    for _ in ("run", "retry"):
        assert command("rollback", store, output, "--to", "second", "--undo-deletes")[0] == 0
        shown = ("id", "cluster_id", "keep", "previous_keep", "deleted")
        assert [tuple(map(line.get, shown)) for line in changes_in(output)] == [
            (1, None, True, True, False),
            (2, None, True, True, False),
            (3, None, True, None, False),
            (4, 4, True, True, False),
            (5, 4, False, True, False),
            (6, None, False, False, True),
        ]
    status = json.loads(command("status", store, "--json")[1])
    assert (status["rows"], status["dropped"], status["rows_awaiting_compact"]) == (5, 1, 2)
    assert [(batch["batch_id"], batch["rows"]) for batch in status["batches"]] == [("first", 3), ("second", 2)]
    again = write_rows(tmp_path / "again.parquet", id=[7], text=["deleted row"])
    assert command("update", again, store, tmp_path / "good", "--batch-id", "bad")[0] == 0
    assert [(line["id"], line["keep"]) for line in changes_in(tmp_path / "good")] == [(3, True), (7, False)]


def test_status_of_a_local_store_loads_no_spark():
    code = "import sys; from neardup import cli; cli.run(sys.argv[1:]); assert 'pyspark' not in sys.modules"
    arguments = [sys.executable, "-c", code, "status", FIXTURES / "format-1", "--json"]
    status = json.loads(subprocess.run(arguments, check=True, capture_output=True).stdout)
    assert (status["rows"], status["dropped"], status["awaiting_compact"]) == (4, 1, True)
    assert status["bytes"] == 13_487  # its Parquet files, less an empty one that no manifest names


def test_writing_needs_a_promise_where_a_second_writer_cannot_be_refused(command, tmp_path, monkeypatch):
    monkeypatch.setattr(ArrowFileSystem, "creates_exclusively", lambda *_: False)
    store, rows = shutil.copytree(FIXTURES / "format-1", tmp_path / "store"), tmp_path / "empty.jsonl"
    rows.touch()
    update, delete = ((name, rows, store, tmp_path / name, "--batch-id", name) for name in ("update", "delete"))
    for arguments in (update, delete, ("compact", store), ("rollback", store, tmp_path / "out", "--to", "second")):
        status, printed = command(*arguments)
        assert status == 2 and "--single-writer" in printed
    assert command("status", store)[0] == command(*update, "--single-writer")[0] == 0


@pytest.mark.deployment
@pytest.mark.parametrize("name", ["update", "delete"])
def test_a_crash_at_any_write_leaves_the_old_commit_or_the_new_and_a_retry_gives_the_same_changes(
    spark, command, tmp_path, name
):
    batch = write_rows(tmp_path / "batch.parquet", id=[4, 6], text=["replaced", words(8, 112)])
    old = Store(spark, str(FIXTURES / "format-1")).state.commit

    def is_counted(write, path):
        return write != "delete" and not path.endswith("owner")

    outcomes, commits = [], set()
    for step in count():
        store, output = shutil.copytree(FIXTURES / "format-1", tmp_path / f"store-{step}"), tmp_path / f"out-{step}"
        with crashing(step, is_counted) as reached:
            command(name, batch, store, output, "--batch-id", "night")
        commits.add(Store(spark, str(store)).state.commit)
        assert command(name, batch, store, output, "--batch-id", "night")[0] == 0
        command("export", store, tmp_path / f"export-{step}")
        outcomes.append((changes_in(output), verdicts_in(tmp_path / f"export-{step}"), summary_in(output)["commit"]))
        assert names_in(output) == ["changes", "summary.json"]
        if len(reached) <= step:
            break
    assert commits == {old, old + 1} and step >= 6
    assert outcomes[0][0] and all(outcome == outcomes[0] for outcome in outcomes)


@pytest.mark.deployment
def test_a_crash_at_any_write_of_a_compaction_loses_nothing(command, tmp_path):
    for step in count():
        store = shutil.copytree(FIXTURES / "format-1", tmp_path / f"store-{step}")
        with crashing(step) as reached:
            command("compact", store)
        command("export", store, tmp_path / f"export-{step}")
        assert set(verdicts_in(tmp_path / f"export-{step}")) == {4, 5}
        assert command("compact", store)[0] == 0 and len(names_in(store / "segments")) == 1
        if len(reached) <= step:
            break
    assert step >= 5


@pytest.mark.deployment
def test_the_nightly_example_handles_a_day_its_erasures_and_a_retry(tmp_path):
    write_rows(tmp_path / "lake/date=2026-03-01/part.parquet", id=[1, 2], text=["first story", "second story"])
    write_rows(tmp_path / "lake/date=2026-03-02/part.parquet", id=[3], text=["First story!"])
    (tmp_path / "erasures").mkdir()
    (tmp_path / "erasures/2026-03-02.csv").write_text("id\n1\n")
    script = Path(__file__).parents[2] / "examples/nightly.sh"
    for day in ("2026-03-01", "2026-03-02", "2026-03-02"):
        subprocess.run(["env", f"NEARDUP={sys.executable} -m neardup", "bash", script, tmp_path, day], check=True)
    assert summary_in(tmp_path / "changes/2026-03-02")["replayed"]
    assert [(line["id"], line["keep"]) for line in changes_in(tmp_path / "changes/2026-03-02")] == [(3, False)]
    assert [(line["id"], line["keep"]) for line in changes_in(tmp_path / "changes/2026-03-02-erasures")] == [(3, True)]
