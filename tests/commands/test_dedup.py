import hashlib
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from neardup.commands import dedup as dedup_command
from tests.files import lines_of, names_in, snapshot, summary_in, verdicts_in, write_rows, write_tangle
from tests.reference import words

CONF = Path(__file__).parents[2] / "conf"


@pytest.mark.end_to_end
def test_kept_has_the_inputs_schema_whatever_its_columns_are_called(command, tmp_path):
    extra = {
        "keep": ["x", "y", "z"],
        "cluster_id": [1.5, 2.5, None],
        "a.b": [True, False, None],
        "point": [{"x": 1}, {"x": 2}, None],
        "tags": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int64())),
    }
    source = write_rows(tmp_path / "in.parquet", [words(0, 100), words(0, 104), None], **extra)
    output = tmp_path / "out [1]"
    status, printed = command("dedup", source, output, "--config", CONF / "web-text.toml")
    assert status == 0 and "3 rows: 1 dropped as a near-duplicate in 1 cluster, 2 kept." in printed
    assert "% of the pairs that meet --threshold. Duplicates that are less alike" in printed
    assert sorted(lines_of(output / "kept"), key=lambda row: row["id"]) == lines_of(source)[1:]
    assert names_in(output) == ["clusters", "kept", "pairs", "summary.json"]
    summary = summary_in(output)
    assert [summary[name] for name in ("rows", "empty_rows", "clusters", "dropped", "hot_buckets")] == [3, 1, 1, 1, 0]
    assert summary["settings"]["keep"] == "length(text) desc" and "w50" not in str(summary) + printed


def test_records_from_a_csv_file_are_kept_by_partition_and_flags_override_the_config(command, tmp_path):
    source = tmp_path / "people.csv"
    source.write_text(
        "Name;Address;Country;Updated_At\n"
        "Margaret Hamilton;12 Draper Street, Cambridge;us;2020-01-01\n"
        "Margret Hamilton;12 Draper Street Cambridge;us;2024-01-01\n"
        "Margaret Hamilton;12 Draper Street, Cambridge;uk;2021-01-01\n"
    )
    options = "--config", CONF / "records.toml", "--keep", "updated_at", "--write-kept", "--partition-by", "country"
    assert command("dedup", source, tmp_path / "out", *options)[0] == 0
    kept = pq.read_table(tmp_path / "out/kept")
    assert "id" not in kept.column_names
    assert sorted(kept["Updated_At"].to_pylist()) == ["2020-01-01", "2021-01-01"]


@pytest.mark.end_to_end
@pytest.mark.parametrize("texts", [["one", "two"], ["one"], [None, None], []], ids=str)
def test_finding_nothing_writes_empty_tables_with_the_full_schema(command, tmp_path, texts):
    output = tmp_path / "out"
    assert command("dedup", write_rows(tmp_path / "in.parquet", texts), output, "--write-kept")[0] == 0
    clusters, pairs = pq.read_table(output / "clusters"), pq.read_table(output / "pairs")
    assert clusters.column_names == ["id", "cluster_id", "cluster_size", "keep", "duplicate_of", "similarity"]
    assert pairs.column_names == ["id_a", "id_b", "similarity"]
    assert (len(clusters), len(pairs), len(lines_of(output / "kept"))) == (0, 0, len(texts))


def test_swapped_bands_and_short_rows_are_pointed_out(command, tmp_path):
    source = write_rows(tmp_path / "in.parquet", ["Ada Lovelace", "Alan Turing"])
    _, printed = command("dedup", source, tmp_path / "out", "--bands", 8, "--rows-per-band", 32)
    assert "expected recall at the threshold is only 0.6%" in printed and "--preset records" in printed


@pytest.mark.end_to_end
def test_every_spark_version_misses_the_same_pairs(command, tmp_path):
    """A run that misses many links shows any change in hashing or in ties, and is pinned by its digest."""
    source, exact = write_tangle(tmp_path / "in.parquet")
    command("dedup", source, tmp_path / "out", "--bands", 2, "--rows-per-band", 10)
    found = verdicts_in(tmp_path / "out")
    assert found != exact
    assert hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:16] == "1aad307c1d5750d3"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("lake/data", "is the input"),
        ("lake/data/result", "lies inside the input"),
        ("lake", "contains the input"),
        ("link/result", "lies inside the input"),
        ("mine", "not a neardup result"),
        ("lookalike", "not a neardup result"),
        ("mine/notes.txt", "is a file"),
        ("mine/notes.txt/result", "cannot"),
    ],
)
def test_an_output_that_would_destroy_something_is_refused(command, tmp_path, output, message):
    write_rows(tmp_path / "lake/data/part.parquet", ["a", "a"])
    (tmp_path / "link").symlink_to(tmp_path / "lake/data")
    for name in ("mine/notes.txt", "lookalike/summary.json", "lookalike/clusters/part.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{}")
    before = snapshot(tmp_path)
    status, printed = command("dedup", tmp_path / "lake/data", tmp_path / output, "--overwrite")
    assert status == 2 and message in printed and printed.count("\n") == 1
    assert snapshot(tmp_path) == before


def test_overwrite_replaces_the_earlier_result_and_nothing_else(command, tmp_path):
    first, second = write_rows(tmp_path / "1.parquet", ["a", "a"]), write_rows(tmp_path / "2.parquet", ["a", "b", "b"])
    output = tmp_path / "out"
    command("dedup", first, output, "--write-kept")
    (output / "notes.txt").write_text("mine")
    earlier = snapshot(output)
    assert "Add --overwrite" in command("dedup", second, output)[1]
    assert "would be dropped" in command("dedup", second, output, "--overwrite", "--max-drop-fraction", 0.1)[1]
    assert snapshot(output) == earlier
    assert command("dedup", second, output, "--overwrite", "--scratch", tmp_path / "scratch")[0] == 0
    assert names_in(output) == ["clusters", "notes.txt", "pairs", "summary.json"]
    assert set(verdicts_in(output)) == {2, 3} and names_in(tmp_path / "scratch") == []


@pytest.mark.end_to_end
def test_old_dates_reach_kept_as_they_are(command, tmp_path):
    source = write_rows(tmp_path / "in.parquet", ["one", "two"], born=[date(1, 1, 1), date(1500, 3, 1)])
    assert command("dedup", source, tmp_path / "out", "--write-kept")[0] == 0
    assert lines_of(tmp_path / "out/kept") == lines_of(source)


@pytest.mark.parametrize(
    "remedy",
    [("--generate-ids",), ("--select", "concat(input_file_name(), id) AS key", "--id-column", "key")],
    ids=["generated", "computed"],
)
def test_ids_that_repeat_across_files_are_mended_as_the_message_says(command, tmp_path, remedy):
    (source := tmp_path / "in").mkdir()
    (source / "a.csv").write_text("id,text\n1,one\n2,two\n")
    (source / "b.csv").write_text("id,text\n1,three\n2,one\n")
    status, message = command("dedup", source, tmp_path / "out")
    assert status == 2 and remedy[0] in message
    assert command("dedup", source, tmp_path / "out", *remedy, "--write-kept", "--kept-format", "same")[0] == 0
    kept = {path.name: path.read_text() for path in (tmp_path / "out/kept").iterdir()}
    assert kept == {"a.csv": "id,text\n1,one\n2,two\n", "b.csv": "id,text\n1,three\n"}


def test_a_linked_file_is_read_by_its_given_name_and_no_secret_option_is_written(command, tmp_path):
    write_rows(tmp_path / "blobs/0af3", ["a", "a"])
    (tmp_path / "blobs/77b1").write_text('{"text": "a"}\n{"text": "a"}\n')
    for name, blob in ("train.parquet", "0af3"), ("train.jsonl", "77b1"):
        (tmp_path / name).symlink_to(f"blobs/{blob}")
    assert command("dedup", tmp_path / "train.jsonl", tmp_path / "json")[0] == 0
    assert set(verdicts_in(tmp_path / "json")) == {f"train.jsonl#{number:012}" for number in (1, 2)}

    options = "--read-option", "password=hunter2", "--read-option", "ignoreCorruptFiles=false"
    status, printed = command("dedup", tmp_path / "train.parquet", tmp_path / "out", *options)
    assert summary_in(tmp_path / "out")["settings"]["read_option"] == ["password=***", "ignoreCorruptFiles=false"]
    refusals = [
        command("dedup", tmp_path / "train.jsonl", tmp_path / "no", *given)
        for given in (options, [options[0], "hunter2"])
    ]
    assert [status, *(status for status, _ in refusals)] == [0, 2, 2]
    assert "hunter2" not in f"{printed} {refusals} {snapshot(tmp_path / 'out')}"


@pytest.mark.parametrize("change", ["replace", "add", "table"])
def test_kept_has_the_rows_that_were_decided_or_the_run_stops(spark, command, tmp_path, monkeypatch, change):
    source = write_rows(tmp_path / "in/a.parquet", ["a", "a", "b"]).parent
    spark.read.parquet(str(source)).createOrReplaceTempView("changing")
    decide = dedup_command.run_dedup

    def decide_then_change(*arguments):
        result = decide(*arguments)
        write_rows(source / ("b.parquet" if change == "add" else "a.parquet"), ["c", "c", "d"])
        return result

    monkeypatch.setattr(dedup_command, "run_dedup", decide_then_change)
    status, printed = command(
        "dedup", "table:changing" if change == "table" else source, tmp_path / "out", "--write-kept"
    )
    spark.catalog.dropTempView("changing")
    if change == "add":
        assert [row["text"] for row in lines_of(tmp_path / "out/kept")] == ["a", "b"]
    else:
        assert status == 2 and "changed" in printed and not (tmp_path / "out").exists()


def test_a_hugging_face_folder_loads_again_with_its_features(command, tmp_path, monkeypatch):
    for name, value in {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}.items():
        monkeypatch.setenv(name, value)
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        text=datasets.Value("string"),
        label=datasets.ClassLabel(names=["no", "yes"]),
        grid=datasets.Array2D((1, 2), "float16"),
    )
    splits = {
        name: datasets.Dataset.from_dict(
            {"text": texts, "label": [1] * len(texts), "grid": [[[0.5, 1]]] * len(texts)}, features
        )
        for name, texts in {"test": ["a", "b"], "train": ["c", "a", "c", "d"]}.items()
    }
    for name, split in splits.items():
        split.to_parquet(tmp_path / f"hub/data/{name}-00000-of-00001.parquet")
    sizes = [{"name": name, "num_bytes": 99, "num_examples": len(split)} for name, split in splits.items()]
    card = {"dataset_info": {"features": features._to_yaml_list(), "splits": sizes}, "license": "mit"}
    (tmp_path / "hub/README.md").write_text(f"---\n{yaml.safe_dump(card)}---\n# A card\n")
    datasets.load_dataset(str(tmp_path / "hub")).save_to_disk(tmp_path / "saved", num_shards={"train": 2, "test": 1})

    for name, load, added in ("hub", datasets.load_dataset, "copies"), ("saved", datasets.load_from_disk, None):
        options = "--write-kept", "--kept-format", "same", *(["--copies-column", added] if added else [])
        status, printed = command("dedup", tmp_path / name, tmp_path / f"{name}-out", *options)
        assert status == 0 and ("README.md" if added else "dataset_info.json") in printed
        loaded = load(str(tmp_path / f"{name}-out/kept"))
        assert {name: list(split["text"]) for name, split in loaded.items()} == {
            "test": ["a", "b"],
            "train": ["c", "d"],
        }
        assert loaded["train"].features == features | ({added: datasets.Value("int64")} if added else {})
        assert loaded["train"].info.splits["train"].num_examples == 2 and loaded["train"][0]["grid"] == [[0.5, 1]]
        assert not added or list(loaded["train"][added]) == [2, 1]
