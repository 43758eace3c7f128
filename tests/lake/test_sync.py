import os
import signal
import time

import deltalake
import pyarrow as pa
import pytest

import neardup
from neardup.commands import dedup as dedup_command
from neardup.io.readers.table import open_table
from tests.files import lines_of, names_in, snapshot, summary_in, write_rows
from tests.lake.tables import IcebergTables
from tests.processes import NEARDUP, starter

pytestmark = pytest.mark.lake


def rows(**texts):
    return [{"id": int(name[1:]), "text": text, "shop": "a", "views": 0} for name, text in texts.items()]


def read_delta(folder):
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(folder)).execute("select * from t")
    return sorted(pa.table(query.read_all()).to_pylist(), key=str)


def test_a_run_reads_one_version_while_the_table_is_written_to(tables, command, tmp_path, monkeypatch):
    tables.append(rows(r1="same", r2="same", r3="other", r4="deleted before"))
    tables.delete_without_rewriting()
    tables.change([], [4])
    version, run_dedup = tables.version(), dedup_command.run_dedup

    def after_another_writer(*arguments):
        tables.change(rows(r5="late", r3="same"), [1])
        return run_dedup(*arguments)

    monkeypatch.setattr(dedup_command, "run_dedup", after_another_writer)
    assert command("dedup", tables.source, tmp_path / "out", "--write-kept")[0] == 0
    assert sorted(lines_of(tmp_path / "out/kept"), key=str) == rows(r1="same", r3="other")
    assert summary_in(tmp_path / "out")["snapshot"] == {"format": tables.format, "version": version}
    assert tables.version() != version
    again = open_table(tables.spark, tables.source, {"versionasof": str(version), "split-size": "1000000"})
    assert sorted(row["id"] for row in again.rows.collect()) == [1, 2, 3]
    assert open_table(tables.spark, tables.source, {"timestampasof": "9000-01-01"}).pinned.version == tables.version()


def test_a_table_that_sync_did_not_create_is_left_alone(tables, command, tmp_path):
    tables.append(rows(r1="theirs"))
    source, before = write_rows(tmp_path / "in/part.parquet", ["ours"]), snapshot(tables.folder)
    for target in (tables.source, write_rows(tmp_path / "files/notes.parquet", ["theirs"]).parent):
        status, printed = command("sync", source.parent, tmp_path / "store", target)
        assert status == 2 and "did not create it" in printed
    assert snapshot(tables.folder) == before and not list(tmp_path.glob("store/commits/*"))


@pytest.mark.delta
def test_an_append_is_all_that_is_read_and_a_repeated_id_or_a_rollback_does_no_harm(delta, command, tmp_path):
    store, target = tmp_path / "store", f"table:t{delta.namespace}"
    sync = ("sync", delta.source, store, target)

    def ids_in_target():
        return [row["id"] for row in read_delta(delta.folder.parent / f"session/t{delta.namespace}")]

    delta.append(rows(r1="same", r2="other"))
    assert "holds 2 of 2 rows" in command(*sync, "--batch-id", "first")[1]
    (old_file,) = delta.folder.glob("source/shop=a/*.parquet")
    content = old_file.read_bytes()
    delta.append(rows(r3="same", r4="new"))
    old_file.write_bytes(b"unreadable")
    assert "2 rows new" in command(*sync)[1] and ids_in_target() == [1, 2, 4]
    old_file.write_bytes(content)
    assert open_table(delta.spark, target, {"versionasof": "0"}).rows.count() == 2

    delta.append(rows(r4="the same id again"))
    status, printed = command(*sync)
    assert status == 2 and 'column "id" repeats 1 value (4)' in printed

    delta.change([], [3, 4])
    assert command("rollback", store, tmp_path / "back", "--to", "first")[0] == 0
    assert "compared in full" in command(*sync)[1] and ids_in_target() == [1, 2]
    assert not list(store.glob("segments/*scratch"))


@pytest.mark.delta
def test_the_command_loads_delta_and_a_folder_without_ids_is_followed_through_a_kill(lake, tmp_path):
    source, store, target = (tmp_path / name for name in ("in", "store", "target"))
    write_rows(source / "day=1/part.parquet", **{"text": ["same", "other"], "page views": [1, 2]})
    write_rows(source / "day=2/part.parquet", **{"text": ["same"], "page views": [3]})
    with starter(tmp_path) as start:
        process = start(*NEARDUP, "sync", source, store, target)
        while not list(target.rglob("*.parquet")):
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)

    def synced():
        summary = neardup.sync(lake, *map(str, (source, store, target)), copies_column="copies").summary
        return sorted(map(tuple, lake.read.format("delta").load(str(target)).collect())), summary["compared_in_full"]

    settings = dict(lake.sql("SET").collect())
    assert synced() == ([("other", 2, 1, 1), ("same", 1, 1, 2)], True)
    assert dict(lake.sql("SET").collect()).keys() <= settings.keys()
    commits = names_in(target / "_delta_log")
    assert not synced()[1] and names_in(target / "_delta_log") == commits
    (source / "day=1/part.parquet").unlink()
    assert synced()[0] == [("same", 3, 2, 1)]
    assert deltalake.DeltaTable(target).metadata().partition_columns == ["day"]


@pytest.mark.iceberg
def test_a_column_that_is_dropped_and_added_again_loses_its_values_in_target(lake, warehouse, tmp_path):
    table = IcebergTables(lake, warehouse)
    table.append(rows(r1="one"))
    neardup.sync(lake, table.source, str(tmp_path), table.target)
    for change in ("DROP COLUMN views", "ADD COLUMN views long"):
        lake.sql(f"ALTER TABLE {table.name} {change}")
    table.append(rows(r2="two"))
    neardup.sync(lake, table.source, str(tmp_path), table.target)
    assert {row["id"]: row["views"] is None for row in table.read_target()[0]} == {1: True, 2: False}
