import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.paths import literal


@pytest.fixture(params=["local", "viewfs"])
def place(request, spark, tmp_path):
    """A file system, and its path for `tmp_path`."""
    root = str(tmp_path) if request.param == "local" else request.getfixturevalue("viewfs")
    return filesystem_for(spark, root), root


def test_a_written_file_replaces_the_old_one_and_leaves_nothing_beside_it(place, tmp_path):
    files, root = place
    path = f"{root}/new folder/100%20 [a].gz"
    files.write_bytes(path, b"old")
    files.write_bytes(path, b"\x00new\xff")
    assert os.listdir(tmp_path / "new folder") == files.children(f"{root}/new folder") == ["100%20 [a].gz"]
    assert (tmp_path / "new folder/100%20 [a].gz").read_bytes() == files.read_bytes(path) == b"\x00new\xff"
    assert files.read_bytes(path, limit=2, offset=1) == b"ne"
    assert files.exists(path) and not files.is_folder(path) and files.children(path) == []


def test_create_new_leaves_an_existing_file_alone(place, tmp_path):
    files, root = place
    assert files.create_new(f"{root}/commits/1", b"first")
    assert not files.create_new(f"{root}/commits/1", b"second")
    assert [(file.name, file.read_bytes()) for file in (tmp_path / "commits").iterdir()] == [("1", b"first")]


def test_one_of_many_racing_local_writers_wins(spark, tmp_path):
    files = filesystem_for(spark, str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda writer: files.create_new(f"{tmp_path}/1", bytes([writer])), range(32)))
    assert won.count(True) == 1
    assert (tmp_path / "1").read_bytes() == bytes([won.index(True)])


def test_a_folder_moves_only_to_a_free_name_and_is_deleted_whole(place, tmp_path):
    files, root = place
    files.write_bytes(f"{root}/a/b/c", b"x")
    files.make_folder(f"{root}/taken")
    with pytest.raises(InputError, match="taken, which exists"):
        files.move(f"{root}/a", f"{root}/taken")
    files.move(f"{root}/a", f"{root}/x/y")
    assert (tmp_path / "x/y/b/c").read_bytes() == b"x"
    files.delete(f"{root}/x")
    files.delete(f"{root}/x")
    assert os.listdir(tmp_path) == ["taken"]
    assert files.children(f"{root}/x") == []


def test_failures_name_the_path(place):
    files, root = place
    files.write_bytes(f"{root}/file", b"")
    with pytest.raises(InputError, match="absent"):
        files.read_bytes(f"{root}/absent")
    with pytest.raises(InputError, match="absent"):
        files.move(f"{root}/absent", f"{root}/other")
    with pytest.raises(InputError, match="file/below"):
        files.write_bytes(f"{root}/file/below", b"")
    with pytest.raises(InputError, match="file/below"):
        files.make_folder(f"{root}/file/below")


def test_spark_writes_and_reads_a_qualified_path_with_odd_characters(spark, place, tmp_path):
    files, root = place
    path = files.qualify(f"{root}/x/../a b%20[1]#/")
    spark.range(3, numPartitions=1).write.parquet(path)
    assert os.listdir(tmp_path) == ["a b%20[1]#"]
    assert len(spark.read.schema("id long").parquet(literal(path)).collect()) == 3
    assert files.qualify(path) == path


def test_every_spelling_of_a_local_path_qualifies_alike(spark, tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path)
    spellings = ["link/out/", "./real//out", f"file:{tmp_path}/link/out", f"file://{tmp_path}/real/out"]
    assert {filesystem_for(spark, path).qualify(path) for path in spellings} == {f"file://{tmp_path}/real/out"}


def test_deleting_a_link_spares_its_target(spark, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/file").touch()
    (tmp_path / "link").symlink_to("real")
    filesystem_for(spark, str(tmp_path)).delete(f"{tmp_path}/link")
    assert os.listdir(tmp_path) == ["real"] and os.listdir(tmp_path / "real") == ["file"]


def test_an_unknown_scheme_is_named(spark):
    with pytest.raises(InputError, match="nowhere"):
        filesystem_for(spark, "nowhere://bucket/key")


def test_a_private_folder_is_its_owners_alone_and_its_parents_are_not(place, tmp_path):
    files, root = place
    (tmp_path / "usual").mkdir()
    files.make_private_folder(f"{root}/parent/private")
    assert (tmp_path / "parent/private").stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "parent").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_mount_without_hard_links_cannot_create_exclusively(tmp_path, monkeypatch):
    def link(*_):
        raise OSError(errno.ENOSYS, "no links")

    files = filesystem_for(None, str(tmp_path))
    assert files.creates_exclusively(f"{tmp_path}/new/store")
    monkeypatch.setattr(os, "link", link)
    assert not files.creates_exclusively(f"{tmp_path}/new/store") and not os.listdir(tmp_path)
    assert files.create_new(f"{tmp_path}/1", b"first") and not files.create_new(f"{tmp_path}/1", b"second")


def test_a_listing_agrees_with_each_entry(place, tmp_path):
    files, root = place
    (tmp_path / "a; b={c}, d").write_text("four")
    (tmp_path / "folder").mkdir()
    file, folder = files.entries(root)
    assert [file, folder] == [files.entry(f"{root}/{name}") for name in ("a; b={c}, d", "folder")]
    assert file.size == 4 and folder.is_folder and abs(file.modified - (tmp_path / file.name).stat().st_mtime_ns) < 1e9
