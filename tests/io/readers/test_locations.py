import os
import shutil
from datetime import date, datetime

import pytest

from neardup.errors import InputError


@pytest.mark.end_to_end
def test_each_text_file_is_one_row_named_by_its_path(save, read, tmp_path, viewfs):
    texts = {"_index +%.md": "first", "a [1]+%20.txt": "two\r\nlines\n", "b/_c/é.txt": "c", "b/d.txt.gz": "zipped"}
    texts |= {"empty.txt": "", "t 10:30.txt": "colon"}
    for name, text in texts.items():
        save(name, text)
    save("wide.txt", "上 wide".encode("utf-16"))
    save(".git/config", "not a text")
    expected = [{"id": id, "text": text} for id, text in (texts | {"wide.txt": "上 wide"}).items()]
    assert read(tmp_path) == expected
    (tmp_path / "t 10:30.txt").unlink()  # which Hadoop cannot even list
    assert read(viewfs) == [row for row in expected if ":" not in row["id"]]


def test_a_text_file_in_another_encoding_is_named(save, read, tmp_path):
    save("a.py", "café".encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.py: line 1 is not UTF-8"):
        read(tmp_path, format="text")


def test_partition_folders_become_columns_without_changing_their_values(save, read, tmp_path):
    save("x/year=2024/zip=007/day=2024-01-02/tag=a%2Fb+c/a.parquet", {"id": [1]})
    save("x/year=9/zip=7/day=__HIVE_DEFAULT_PARTITION__/tag=50%/deeper/b.parquet", {"id": [2]})
    save("x/_schema.json", "{}")
    assert read(tmp_path) == [
        {"id": 1, "year": 2024, "zip": "007", "day": date(2024, 1, 2), "tag": "a/b+c"},
        {"id": 2, "year": 9, "zip": "7", "day": None, "tag": "50%"},
    ]


@pytest.mark.end_to_end
@pytest.mark.parametrize("format", ["parquet", "json"])
def test_only_what_a_stream_committed_is_read(spark, save, read, tmp_path, format):
    source, sink = save("in/a.parquet", {"id": [1, 2], "day": ["a", "b"]}).parent, tmp_path / "sink"
    writer = spark.readStream.schema("id long, day string").parquet(str(source)).writeStream.partitionBy("day")
    writer = writer.option("checkpointLocation", str(tmp_path / "state")).trigger(availableNow=True)
    writer.start(str(sink), format).awaitTermination()
    shutil.copy(next(sink.glob("day=a/part-*")), sink / f"day=a/part-of-a-failed-task.{format}")
    moved = sink.rename(tmp_path / "moved")

    assert read(moved) == [{"id": 1, "day": "a"}, {"id": 2, "day": "b"}]
    assert read(moved / "day=b") == [{"id": 2}]
    for part in ("day=a", "*"):
        with pytest.raises(InputError, match=r"a-failed-task\.\w+ is not in the log"):
            read(moved / part)


def test_a_glob_occupies_and_reads_only_its_matches(save, read, open_input, tmp_path):
    for name in ("a/1.parquet", "b/c/2.pq", "b/3.csv"):
        save(name, {"text": [name]})
    pattern = tmp_path / "**/*.{parquet,pq}"
    assert open_input(pattern).roots == (f"file://{tmp_path}/a/1.parquet", f"file://{tmp_path}/b/c/2.pq")
    assert [row["id"] for row in read(pattern)] == ["a/1.parquet#000000000001", "b/c/2.pq#000000000001"]
    assert [row["text"] for row in read(tmp_path, "pathGlobFilter=*.pq")] == ["b/c/2.pq"]


@pytest.mark.end_to_end
def test_inputs_are_read_through_another_scheme(save, read, open_input, viewfs):
    save("p/lang=en/a b.parquet", {"text": ["a"]})
    texts = {"a.csv.gz": "a", "b.csv.lz4": "b", "c.csv.zst": "c", "d.csv.xz": "d", "e.csv": "e\r\n\n\ufeff"}
    for number, (name, text) in enumerate(texts.items()):
        save(f"c/{name}", f'\ufeffid,text\n{number},"{text}"')
    assert read(f"{viewfs}/p") == [{"id": "lang=en/a b.parquet#000000000001", "text": "a", "lang": "en"}]
    assert [row["text"] for row in read(f"{viewfs}/c/*.csv*")] == list(texts.values())
    assert open_input(f"{viewfs}/p/").roots == (f"{viewfs}/p",)


def test_the_fingerprint_changes_with_the_files_and_only_with_them(save, open_input, tmp_path):
    first = save("a.parquet", {"id": [1]})
    seen = [open_input(tmp_path).fingerprint()]
    assert open_input(tmp_path).fingerprint() == seen[0]
    for change in (lambda: save("b/c.parquet", {"id": [2]}), lambda: os.utime(first, (1, 1)), first.unlink):
        change()
        seen.append(open_input(tmp_path).fingerprint())
    assert len(set(seen)) == 4


@pytest.mark.parametrize(
    ("files", "location", "cause"),
    [
        ([], "absent", "absent does not exist"),
        ([], "*.csv", "no file matches"),
        (["_SUCCESS"], "", "holds no data files"),
        (["a.csv", "b.jsonl"], "", "mixes formats, as in a.csv and b.jsonl"),
        (["a.zip"], "a.zip", "cannot tell the format"),
        (["a.jpg", "b/c.JPEG", "README.md"], "", "holds pictures.*hash"),
        (["a.webp", "b.heic", "Thumbs.db"], "", "holds pictures"),
        (["a.png"], "a.png", "holds pictures"),
        (["a.txt"], "a.txt", "would be a single row"),
        (["_a.csv"], "_a.csv", "passes over names"),
        (["a.parquet", "_delta_log/0.json"], "", "is a Delta table"),
        (["day=1/a.parquet", "_delta_log/0.json"], "day=1", "is a Delta table"),
        (["day=1/a.parquet", ".hoodie/0.commit"], "*/*.parquet", "is a Hudi table"),
        (["data/a.parquet", "metadata/v1.metadata.json"], "", "is an Iceberg table"),
        (["data/day=1/a.parquet", "metadata/v1.metadata.json"], "data/day=1", "is an Iceberg table"),
    ],
)
def test_a_location_that_is_not_one_dataset_is_refused(save, open_input, tmp_path, files, location, cause):
    for name in files:
        save(name, "id,text\n")
    with pytest.raises(InputError, match=cause):
        open_input(tmp_path / location)


@pytest.mark.end_to_end
def test_a_table_and_a_view_of_it_tell_where_their_files_are(spark, save, read, open_input, tmp_path):
    file = save("my table/a.parquet", {"id": [1], "Location": ["here"]})
    spark.sql(f"CREATE TABLE notes (id bigint, Location string) USING parquet LOCATION '{file.parent}'")
    spark.sql("CREATE TEMP VIEW some_notes AS SELECT id FROM notes")
    try:
        assert read("table:default.notes") == [{"id": 1, "Location": "here"}]
        table, view = open_input("table:default.notes"), open_input("table:some_notes")
        assert f"file://{file.parent}" in set(table.roots) & set(view.roots)
        before = table.fingerprint()
        os.utime(file, (1, 1))
        assert None is not before != table.fingerprint()
        assert view.fingerprint() is None
    finally:
        spark.sql("DROP VIEW some_notes")
        spark.sql("DROP TABLE notes")
    with pytest.raises(InputError, match=r"table:default\.notes"):
        open_input("table:default.notes")


def test_side_files_are_passed_over_and_named(save, open_input, tmp_path):
    for name in ("README.md", ".gitattributes", "LICENSE", "dataset_info.json", "train/_2024.parquet"):
        save(name, '{"text": "not a row"}')
    save("train/a.parquet", {"id": [1]})
    source = open_input(tmp_path)
    assert source.rows.collect() == [(1,)]
    assert source.notes == ("Passed over, as not data: LICENSE, README.md, dataset_info.json, train/_2024.parquet.",)


def test_a_table_among_pictures_is_read(save, read, tmp_path):
    for name in ("a.jpg", "b.webp", "hashes.csv"):
        save(name, "id,text\n1,a\n")
    assert read(tmp_path) == [{"id": 1, "text": "a"}]


def test_files_are_chosen_by_their_time(save, read, tmp_path):
    for year in (2001, 2002, 2003):
        os.utime(save(f"{year}.parquet", {"id": [year]}), (0, datetime(year, 6, 1).timestamp()))
    assert read(tmp_path, "modifiedAfter=2002-01-01T00:00:00", "modifiedBefore=2003-01-01T00:00:00") == [{"id": 2002}]
