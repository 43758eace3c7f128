import json
import random

import pyarrow.parquet as pq
import pytest

import neardup
from neardup.store.update import batches
from neardup.store.update import large_clusters as large_clusters
from tests import reference
from tests.reference import as_verdicts, words

ALONE = (None, 1, True, None, None)


class Model:
    """The live rows in plain Python, beside a real store."""

    def __init__(self, spark, folder, **options):
        self.spark, self.folder, self.options = spark, str(folder), options
        self.rows, self.arrival, self.verdicts, self.history = {}, {}, {}, []

    def send(self, batch_id, batch):
        if isinstance(batch, dict):
            rows = self.spark.createDataFrame(list(batch.items()), "id long, text string")
            result = neardup.update(rows, self.folder, batch_id=batch_id, **self.options)
        else:
            ids = self.spark.createDataFrame([(str(row),) for row in batch], "id string")
            result = neardup.delete(ids, self.folder, batch_id=batch_id)
        self.summary = result.summary
        return sorted(map(tuple, result.changes.collect()))

    def apply(self, batch):
        changes = self.send(len(self.history), batch)
        self.history.append((batch, changes))
        before, old_ids = self.verdicts, set(self.rows)
        for row in batch:
            self.rows.pop(row, None)
            if isinstance(batch, dict):
                self.rows[row], self.arrival[row] = batch[row], (len(self.history), row)
        order = (lambda row: (-len(self.rows[row]), self.arrival[row])) if "keep" in self.options else self.arrival.get
        self.verdicts = reference.verdicts(reference.link_graph(self.rows), order, self.arrival.get)

        expected = []
        for row in sorted(old_ids | set(self.rows)):
            was, now = before.get(row, ALONE), self.verdicts.get(row, ALONE)
            if row not in self.rows:
                expected.append((row, None, None, False, None, None, was[2], True))
            elif was[:1] + was[2:] != now[:1] + now[2:] or (row in batch and now != ALONE):
                expected.append((row, *now, was[2] if row in old_ids else None, False))
        assert changes == expected

    def compact(self):
        """Old changes lose the lines of erased ids, and their names."""
        neardup.compact(self.spark, self.folder)
        before, live = self.history[0][1], {row: row for row in self.rows}
        for number, (batch, changes) in enumerate(self.history):
            lines = [(row, live.get(name), n, keep, live.get(of), *rest) for row, name, n, keep, of, *rest in changes]
            self.history[number] = batch, [line for line in lines if line[0] in live]
        assert len(self.history[0][1]) < len(before)

    def check_export(self):
        exported = neardup.export(self.spark, self.folder)
        assert as_verdicts(exported.clusters.collect()) == self.verdicts
        status, dropped = neardup.status(None, self.folder), sum(not line[2] for line in self.verdicts.values())
        assert exported.summary["rows"] == status["rows"] == len(self.rows) and status["dropped"] == dropped


@pytest.mark.parametrize(
    ("seed", "options", "steps"),
    [
        (1, {}, ["update", "delete", "replay", "large", "delete", "compact", "replay", "update"]),
        (2, {"keep": "length(text) desc"}, ["delete", "large", "compact", "update", "delete", "replay", "update"]),
    ],
)
def test_any_sequence_of_batches_exports_what_one_dedup_of_the_live_rows_gives(
    spark, tmp_path, monkeypatch, seed, options, steps
):
    chance, model = random.Random(seed), Model(spark, tmp_path, recall=0.9999999, **options)
    for step in ["update", *steps]:
        if step in ("update", "large"):
            with monkeypatch.context() as patch:
                if step == "large":  # several filters, or none
                    patch.setattr("neardup.rows.bloom.MOST_FILTER_WORDS", {1: 512, 2: 1}[seed])
                model.apply(dict(zip(chance.sample(range(120), 35), reference.tangled_texts(chance, 35))))
        elif step == "delete":
            keepers = [row for row, verdict in model.verdicts.items() if verdict[2]]
            model.apply(keepers[:5] + chance.sample(range(120), 10))
        elif step == "compact":
            model.compact()
        else:
            batch, changes = model.history[0]
            assert changes and model.send(0, batch) == changes
        model.check_export()


@pytest.mark.end_to_end
def test_a_late_row_joins_two_old_ones_and_its_replay_changes_nothing(spark, frame, tmp_path):
    model = Model(spark, tmp_path)
    model.apply({})
    model.apply({1: words(0, 104), 2: words(16, 120)})
    second_day = {3: words(8, 112), 4: "other", 5: "other"}
    model.apply(second_day)
    files = set(tmp_path.rglob("*"))
    assert model.send(2, second_day) == model.history[2][1]
    with pytest.raises(neardup.InputError, match='already has a batch "2", with other content'):
        model.send(2, second_day | {5: "changed"})
    with pytest.raises(neardup.InputError, match="built with --ngram 5, not 3"):
        neardup.update(frame({9: "x"}), str(tmp_path), batch_id="3", ngram=3)
    with pytest.raises(neardup.InputError, match="ids of type bigint, which cannot hold"):
        neardup.update(frame({"007": "x"}, "id string, text string"), str(tmp_path), batch_id="3")
    with pytest.raises(neardup.InputError, match="would be dropped"):
        neardup.update(frame({9: "other"}), str(tmp_path), batch_id="3", max_drop_fraction=0.5)
    assert set(tmp_path.rglob("*")) == files
    model.check_export()
    assert [model.verdicts[row][:3] for row in (1, 2, 3)] == [(1, 3, True), (1, 3, True), (1, 3, False)]


def test_rows_join_a_large_cluster_without_its_dropped_rows_unless_those_matter(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(large_clusters, "LEAST_HIDDEN", 10)
    model = Model(spark, tmp_path, recall=0.9999999, keep="length(text) desc")
    # Row 1 names the cluster and 2 is its keeper. Row 50 is a second keeper, tied to it only by the dropped row 49.
    crowd = {row: f"{words(100, 200)} x{row:03}" for row in range(3, 40)}
    chain = {49: words(108, 200), 50: words(116, 207)}
    model.apply({1: words(100, 200), 2: f"{words(100, 200)} longest", **crowd, **chain, 60: words(300, 400)})

    model.apply({70: words(100, 199), 71: words(118, 207), 72: words(300, 399), 73: "a stranger"})
    assert model.summary["rows_touched"] == 8 and model.verdicts[71][:4] == (1, 43, False, 50)
    model.apply({80: words(90, 189), 81: words(100, 198)})  # 80 is kept, and is like dropped rows alone
    assert model.summary["rows_touched"] > 40 and model.verdicts[80][:3] == (1, 45, True)
    model.apply({90: f"{words(100, 200)} longer still"})
    assert not model.verdicts[2][2]


def test_after_compaction_no_file_holds_a_deleted_id_or_its_features(spark, frame, tmp_path):
    def stored_values():
        tables = [pq.read_table(path) for path in tmp_path.rglob("*.parquet")]
        return {value for table in tables for column in table.columns for value in column.to_pylist()}

    rows = {"a-secret": words(0, 104), "b": words(1, 105), "c": words(2, 106)}
    neardup.update(frame(rows, "id string, text string"), str(tmp_path), batch_id="1")
    (segment,) = tmp_path.glob("segments/*/rows")
    features = next(line["features"] for line in pq.read_table(segment).to_pylist() if line["id"] == "a-secret")
    neardup.delete(frame([("a-secret",)], "id string"), str(tmp_path), batch_id="2")
    assert {"a-secret", features} <= stored_values()

    assert neardup.compact(spark, str(tmp_path))["purged"] == 1
    assert not {"a-secret", features} & stored_values()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"a-secret" in path.read_bytes()]
    assert set(as_verdicts(neardup.export(spark, str(tmp_path)).clusters.collect())) == {"b", "c"}


def test_the_second_of_two_writers_fails_and_stores_nothing(spark, frame, tmp_path, monkeypatch):
    commit = batches.commit

    def overtaken(segment, manifest):
        monkeypatch.setattr(batches, "commit", commit)
        neardup.update(frame({1: "a", 2: "a"}), str(tmp_path), batch_id="winner")
        commit(segment, manifest)

    monkeypatch.setattr(batches, "commit", overtaken)
    with pytest.raises(neardup.InputError, match="another writer"):
        neardup.update(frame({3: "b", 4: "b"}), str(tmp_path), batch_id="loser")
    assert len(list(tmp_path.glob("segments/*"))) == 1
    assert set(as_verdicts(neardup.export(spark, str(tmp_path)).clusters.collect())) == {1, 2}


def test_a_newer_format_or_a_foreign_folder_is_refused(spark, frame, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(neardup.InputError, match="not a neardup store"):
        neardup.update(frame(["a"]), str(tmp_path), batch_id="1")
    (tmp_path / "commits").mkdir()
    (tmp_path / "commits/0000000001.json").write_text(json.dumps({"format_version": 4}))
    with pytest.raises(neardup.InputError, match="format version 4"):
        neardup.export(spark, str(tmp_path))


@pytest.mark.end_to_end
@pytest.mark.parametrize("table", ["keys", "rows"])
def test_a_damaged_file_fails_a_batch_even_where_spark_is_told_to_pass_over_it(frame, configure, tmp_path, table):
    neardup.update(frame([words(0, 2000)]), str(tmp_path), batch_id="1")
    path = max(tmp_path.glob(f"segments/*/{table}/*.parquet"), key=lambda path: path.stat().st_size)
    chunk = pq.read_metadata(path).row_group(0).column(len(pq.read_schema(path)) - 1)
    content = bytearray(path.read_bytes())
    content[chunk.data_page_offset + chunk.total_compressed_size - 9] ^= 1
    path.write_bytes(content)
    configure("spark.sql.files.ignoreCorruptFiles", "true")
    with pytest.raises(Exception, match="CRC checksum verification failed"):
        neardup.update(frame({2: words(0, 2000)}), str(tmp_path), batch_id="2")


def test_a_store_keeps_the_weights_of_its_first_rows_and_equals_a_dedup_by_them(spark, frame, tmp_path):
    names = [f"{first} {last} trading company limited" for first in ("ada", "bo") for last in ("okafor", "lindqvist")]
    rows, store = frame([*names, "ada okafor trading co", "bo lindqvist ltd"]), str(tmp_path)
    neardup.update(rows.where("id <= 4"), store, batch_id="1", preset="records", weights="idf", threshold=0.5)
    neardup.update(rows.where("id > 4"), store, batch_id="2")
    exported = as_verdicts(neardup.export(spark, store).clusters.collect())
    alone = neardup.dedup(rows, preset="records", weights=store, threshold=0.5)
    assert exported and exported == as_verdicts(alone.clusters.collect())


def test_an_instant_has_one_scope_in_every_time_zone(spark, configure, tmp_path):
    rows = spark.range(3).selectExpr("id", "'the same' as text", "timestamp_seconds(3600 * (id div 2)) as at")
    configure("spark.sql.session.timeZone", "UTC")
    neardup.update(rows.where("id = 0"), str(tmp_path), batch_id="1", within="at")
    configure("spark.sql.session.timeZone", "Atlantic/Azores")
    assert [line["id"] for line in neardup.match(rows.where("id > 0"), str(tmp_path)).matches.collect()] == [1]
