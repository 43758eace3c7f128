"""What an operator sees of a store's nights: the guards, the times and a row's history."""

import json
from datetime import datetime, timedelta, timezone

import pytest

import neardup
from tests.files import write_rows
from tests.store.fixtures.make_format_2 import FOLDER

RUNS = {
    "dedup": neardup.dedup,
    "match": lambda rows, **options: neardup.match(rows, rows, **options),
    "trim": neardup.trim,
    "sign": lambda rows, **options: neardup.sign(rows, "a salt", **options),
}


@pytest.mark.parametrize("name", [*RUNS, "update"])
def test_the_guards_on_the_input_stop_a_run_and_name_rows(frame, tmp_path, name):
    run = RUNS.get(name) or (lambda rows, **options: neardup.update(rows, str(tmp_path), batch_id=1, **options))
    refusals = [
        ([None] * 100, {}, "all 100 rows have nothing to compare.*ids 1, 2, 3, 4, 5"),
        (["a", "?!", "b", None], {"max_empty_fraction": 0.4}, r"2 of 4 rows \(50.0%\) have nothing.*ids 2, 4\."),
        (["a", "b"], {"min_rows": 3}, "has 2 rows, fewer than --min-rows 3"),
    ]
    for texts, options, message in refusals:
        with pytest.raises(neardup.InputError, match=message):
            run(frame(texts), **options)
    assert not list(tmp_path.glob("commits/*"))
    with run(frame([None] * 100), max_empty_fraction=1, min_rows=100) as result:
        assert result.summary["empty_rows"] == 100


def test_the_guard_on_drops_names_the_rows_that_would_go(frame, tmp_path):
    rows = frame(["same", "other", "same"])
    with pytest.raises(neardup.InputError, match=r"row with the id 3\."):
        neardup.dedup(rows, max_drop_fraction=0.1)
    with pytest.raises(neardup.InputError, match=r"row with the id 3\."):
        neardup.update(rows, str(tmp_path), batch_id=1, max_drop_fraction=0.1)


def test_status_gives_times_and_explain_a_rows_verdicts_batch_by_batch(command, spark, tmp_path):
    store, started = tmp_path / "store", datetime.now(timezone.utc) - timedelta(seconds=1)

    def night(verb, name, *options, **columns):
        source = write_rows(tmp_path / f"{name}.parquet", **columns)
        assert command(verb, source, store, tmp_path / name, "--batch-id", name, *options)[0] == 0

    def history(row):
        return [
            (event.batch_id, event.sentence.partition(": it ")[2])
            for event in neardup.explain(spark, store, row).history
        ]

    night("update", "mon", "--keep", "rank", id=[1, 2], text=["same", None], rank=[2, 2])
    night("update", "tue", id=[3], text=["same"], rank=[1])
    night("delete", "wed", id=[3])
    expected = [
        ("mon", "arrived, and was kept."),
        ("tue", "was dropped as a duplicate of row 3."),
        ("wed", "came back."),
    ]
    assert history(1) == expected
    assert history(3) == [("tue", "arrived, and was kept."), ("wed", "was deleted.")]
    assert 'batch "wed"' in command("explain", store, 1)[1]

    batches = json.loads(command("status", store, "--json")[1])["batches"]
    assert [batch.get("empty_rows") for batch in batches] == [1, 0, None]
    times = [datetime.strptime(batch["committed_at"], "%Y-%m-%dT%H:%M:%S%z") for batch in batches]
    assert started <= times[0] <= times[1] <= times[2] <= datetime.now(timezone.utc)

    neardup.compact(spark, str(store))
    assert history(1)[1] == ("tue", "was dropped as a duplicate of a row that has been erased.")
    assert command("explain", store, 3)[0] == 2


def test_an_older_store_has_no_times(command):
    assert "committed_at" not in neardup.status(None, str(FOLDER / "chats"))["batches"][0]
    assert command("status", FOLDER / "chats")[0] == 0
    assert 'Commit 1, batch "first": it arrived' in command("explain", FOLDER / "chats", 1)[1]
