"""Histories of SOURCE and TARGET that a table's own account of its changes gets wrong, or cannot give."""

import json
import shutil

import deltalake
import pyarrow as pa
import pytest

import neardup
from neardup.io.readers.table import open_table
from tests.files import lines_of, write_rows
from tests.lake.conftest import IS_OLDEST
from tests.lake.tables import IcebergTables

pytestmark = pytest.mark.lake


class Lake:
    """SQL in which SOURCE and TARGET stand for those tables."""

    def __init__(self, tables, store):
        self.spark, self.tables, self.store = tables.spark, tables, str(store)
        self.source, self.target = tables.source, tables.target

    def name_of(self, location):
        return location.removeprefix("table:") if location.startswith("table:") else f"delta.`{location}`"

    def sql(self, *statements):
        for statement in statements:
            self.spark.sql(statement.replace("SOURCE", self.tables.name).replace("TARGET", self.name_of(self.target)))

    def create(self, columns, values, clauses=""):
        self.sql(f"CREATE OR REPLACE TABLE SOURCE ({columns}) USING {self.tables.format} {clauses}")
        self.sql(f"INSERT INTO SOURCE VALUES {values}")

    def synced(self, *columns, **options):
        """TARGET's rows after a run."""
        self.summary = neardup.sync(self.spark, self.source, self.store, self.target, **options).summary
        rows = self.spark.sql(f"SELECT {', '.join(columns) or '*'} FROM {self.name_of(self.target)} ORDER BY id")
        return [row[0] if len(row) == 1 else tuple(row) for row in rows.collect()]


@pytest.fixture
def either(tables, tmp_path):
    return Lake(tables, tmp_path / "store")


@pytest.fixture
def on_delta(delta, tmp_path):
    return Lake(delta, tmp_path / "store")


@pytest.fixture
def on_iceberg(lake, warehouse, tmp_path):
    return Lake(IcebergTables(lake, warehouse), tmp_path / "store")


@pytest.mark.delta
@pytest.mark.parametrize("keep", ["updated desc, uuid", "updated desc, rand()", "year(now()) - updated"])
def test_a_duplicate_that_becomes_the_newest_is_kept_whatever_else_the_order_names(on_delta, keep):
    on_delta.create("id long, text string, updated int, uuid string", "(1, 'same', 2, 'a'), (2, 'same', 1, 'b')")
    assert on_delta.synced("id", keep=keep) == [1]
    on_delta.sql("UPDATE SOURCE SET updated = 3 WHERE id = 2")
    assert on_delta.synced("id") == [2] and on_delta.summary["rows"] == 1


@pytest.mark.delta
def test_sql_that_looks_beyond_its_row_is_judged_on_every_row(on_delta):
    def synced(*blocked):
        on_delta.spark.createDataFrame([(id,) for id in blocked], "id long").createOrReplaceTempView("blocked")
        newest = "row_number() over (partition by page order by id desc) AS age"
        return on_delta.synced("id", select=newest, where="age = 1 and id not in (select id from blocked)")

    on_delta.create("id long, text string, page string", "(1, 'one', 'a'), (2, 'two', 'b'), (3, 'two', 'c')")
    assert synced() == [1, 2]
    assert synced(2) == [1, 3] and "beyond" in " ".join(on_delta.summary["notes"])
    on_delta.sql("INSERT INTO SOURCE VALUES (4, 'four', 'a'), (0, 'older', 'c')")
    assert synced(2) == [3, 4]
    with pytest.raises(neardup.InputError, match="random"):
        on_delta.synced(where="rand() < 0.5")


@pytest.mark.iceberg
def test_an_iceberg_table_is_read_with_its_current_schema_by_field_id(on_iceberg, command, tmp_path):
    columns = "id long, text string, title string, secret string, doc struct<a: int, tags: array<struct<b: int>>>"
    values = "(1, 'same', 'one', 's', (1, array(struct(2)))), (2, 'same', 'two', 's', null)"
    on_iceberg.create(columns, values)
    assert on_iceberg.synced("id") == [1]
    renames = ("text TO old", "title TO text", "old TO title")
    on_iceberg.sql(*(f"ALTER TABLE SOURCE RENAME COLUMN {rename}" for rename in renames))
    assert on_iceberg.synced("text", "title") == [("one", "same"), ("two", "same")]
    assert command("dedup", on_iceberg.source, tmp_path / "out")[0] == 0 and not lines_of(tmp_path / "out/clusters")
    changes = (
        *("DROP COLUMN secret", "RENAME COLUMN title TO heading", "ADD COLUMN title string"),
        *("ALTER COLUMN doc.a TYPE long", "RENAME COLUMN doc.tags.element.b TO c", "ADD COLUMN doc.tags.element.b int"),
    )
    on_iceberg.sql(*(f"ALTER TABLE SOURCE {change}" for change in changes))
    doc = (1, [(2, None)])
    assert on_iceberg.synced() == [(1, "same", "one", doc, None), (2, "same", "two", None, None)]
    chosen = open_table(on_iceberg.spark, on_iceberg.source, {}).rows.where("heading = 'same' and text = 'two'")
    assert chosen.count() == 1


@pytest.mark.iceberg
def test_a_branch_loses_an_erased_column_and_a_tag_may_be_a_number(on_iceberg):
    on_iceberg.create("id long, text string, secret string", "(1, 'one', 's')")
    on_iceberg.sql("ALTER TABLE SOURCE CREATE BRANCH audit", "ALTER TABLE SOURCE CREATE TAG `20260301`")
    on_iceberg.source += ".branch_audit"
    assert on_iceberg.synced("secret") == ["s"]
    on_iceberg.sql("ALTER TABLE SOURCE DROP COLUMN secret", "ALTER TABLE SOURCE ADD COLUMN secret string")
    on_iceberg.sql("INSERT INTO SOURCE.branch_audit VALUES (2, 'two', 'new')")
    assert on_iceberg.synced("secret") == [None, "new"]
    on_iceberg.source = f"{on_iceberg.tables.source}.tag_20260301"
    assert on_iceberg.synced("id") == [1]
    on_iceberg.source = on_iceberg.tables.source
    assert on_iceberg.synced("id", read_option="versionAsOf=20260301") == [1]


@pytest.mark.iceberg
def test_a_partition_with_delete_files_can_be_overwritten(on_iceberg):
    clauses = "PARTITIONED BY (shop) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')"
    on_iceberg.create("id long, text string, shop string", "(1, 'one', 'a'), (2, 'two', 'a')", clauses)
    on_iceberg.sql("DELETE FROM SOURCE WHERE id = 1")
    assert on_iceberg.synced("id") == [2]
    on_iceberg.sql("INSERT OVERWRITE SOURCE PARTITION (shop = 'a') VALUES (3, 'three')")
    assert on_iceberg.synced("id") == [3]


@pytest.mark.delta
def test_erased_rows_go_after_a_vacuum_and_from_a_file_with_an_accent(on_delta, configure):
    configure("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    write_rows(on_delta.tables.folder / "source/café.parquet", list("abcdef"))
    on_delta.sql(f"CONVERT TO DELTA parquet.`{on_delta.source}`")
    on_delta.tables.delete_without_rewriting()
    assert on_delta.synced("id") == [1, 2, 3, 4, 5, 6]
    on_delta.sql("DELETE FROM SOURCE WHERE id = 1")
    assert on_delta.synced("id") == [2, 3, 4, 5, 6]
    on_delta.sql("DELETE FROM SOURCE WHERE id = 2", "VACUUM SOURCE RETAIN 0 HOURS")
    assert on_delta.synced("id") == [3, 4, 5, 6]
    on_delta.sql("OPTIMIZE SOURCE", "VACUUM SOURCE RETAIN 0 HOURS", "DELETE FROM SOURCE WHERE id = 3")
    assert on_delta.synced("id") == [4, 5, 6]


@pytest.mark.delta
def test_a_commit_that_a_restored_folder_has_undone_is_undone_in_target(on_delta, tmp_path):
    def append(id):
        deltalake.write_deltalake(on_delta.source, pa.table({"id": [id], "text": [f"row {id}"]}), mode="append")

    append(1)
    copy = shutil.copytree(on_delta.source, tmp_path / "copy")
    append(2)
    assert on_delta.synced("id") == [1, 2]
    shutil.rmtree(on_delta.source)
    shutil.copytree(copy, on_delta.source)
    append(3)
    append(4)
    assert on_delta.synced("id") == [1, 3, 4] and "history" in " ".join(on_delta.summary["notes"])


@pytest.mark.delta
def test_a_failure_in_the_shortcut_falls_back_and_is_told(on_delta, monkeypatch):
    on_delta.create("id long, text string", "(1, 'one')")
    on_delta.synced()
    on_delta.sql("INSERT INTO SOURCE VALUES (2, 'two')")
    with monkeypatch.context() as patch:
        patch.setattr("neardup.io.lake.delta.literal", lambda path: f"{path}.gone")
        assert on_delta.synced("id") == [1, 2]
    assert on_delta.summary["compared_in_full"] and "could not be" in " ".join(on_delta.summary["notes"])


@pytest.mark.delta
def test_target_is_rewritten_with_its_owners_properties_and_takes_a_widened_column(on_delta):
    on_delta.create("id long, text string, code varchar(3), views int", "(1, 'one', 'abc', 1)")
    on_delta.synced()
    properties = {
        "delta.enableRowTracking": "true",
        "team": "it\\'s ours",
        "delta.dataSkippingStatsColumns": "id,views",
    }
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    on_delta.sql(f"ALTER TABLE TARGET SET TBLPROPERTIES ({pairs})")
    on_delta.sql("ALTER TABLE TARGET ADD CONSTRAINT seen CHECK (views > 0)")
    on_delta.sql(
        "ALTER TABLE SOURCE ALTER COLUMN code TYPE varchar(9)", "INSERT INTO SOURCE VALUES (2, 'b', 'wide', 1)"
    )
    assert on_delta.synced("code") == ["abc", "wide"]
    on_delta.sql("ALTER TABLE SOURCE ADD COLUMN note string")
    assert on_delta.synced("note") == [None, None]
    on_delta.source += " without columns"
    deltalake.write_deltalake(on_delta.source, pa.table({"id": [3], "text": ["three"]}))
    assert on_delta.synced() == [(3, "three")]
    kept = open_table(on_delta.spark, on_delta.target, {}).pinned.properties
    assert (kept["delta.enableRowTracking"], kept["team"]) == ("true", "it's ours")


@pytest.mark.delta
@pytest.mark.parametrize(
    "rule", ["ADD CONSTRAINT short CHECK (length(text) < 5)", "SET TBLPROPERTIES (delta.appendOnly = true)"]
)
def test_a_rule_of_target_that_forbids_the_write_gets_a_remedy_and_no_value_is_quoted(on_delta, rule):
    on_delta.create("id long, text string", "(1, 'one')")
    on_delta.synced()
    on_delta.sql(f"ALTER TABLE TARGET {rule}", "UPDATE SOURCE SET text = 'a secret'")
    with pytest.raises(neardup.InputError, match="ALTER TABLE") as refusal:
        on_delta.synced()
    assert "secret" not in str(refusal.value) and refusal.value.__cause__ is None
    on_delta.sql("ALTER TABLE" + str(refusal.value).partition("ALTER TABLE")[2])
    assert on_delta.synced("text") == ["a secret"]


@pytest.mark.iceberg
@pytest.mark.skipif(IS_OLDEST, reason="Spark 3.5 has no variants")
def test_a_variant_column_reaches_target(on_iceberg):
    values = """(1, 'one', parse_json('{"a": 1}'))"""
    on_iceberg.create("id long, text string, v variant", values, "TBLPROPERTIES ('format-version' = '3')")
    assert on_iceberg.synced("to_json(v)") == ['{"a":1}']
    on_iceberg.sql("UPDATE SOURCE SET v = parse_json('[2]')", "INSERT INTO SOURCE VALUES (2, 'two', null)")
    assert on_iceberg.synced("to_json(v)") == ["[2]", None]


def test_an_empty_partition_value_is_not_turned_into_null(either, tmp_path):
    def append(id, shop):
        either.tables.append([{"id": id, "text": f"row {id}", "shop": shop, "views": 0}])
        return [row["shop"] for row in open_table(either.spark, either.source, {}).rows.orderBy("id").collect()]

    either.target = str(tmp_path / "target")
    for id, shop in enumerate(["a", "", None, ""]):
        assert append(id, shop) == either.synced("shop")


@pytest.mark.iceberg
@pytest.mark.parametrize("is_delta", [False, True])
def test_a_table_may_be_partitioned_by_a_nested_field(on_iceberg, tmp_path, is_delta):
    columns = "id long, text string, doc struct<lang: string>"
    on_iceberg.create(columns, "(1, 'one', struct('en'))", "PARTITIONED BY (doc.lang)")
    on_iceberg.target = str(tmp_path / "target") if is_delta else on_iceberg.target
    assert on_iceberg.synced("doc.lang") == ["en"]


@pytest.mark.iceberg
def test_a_write_that_would_only_be_staged_is_refused(on_iceberg, configure):
    on_iceberg.create("id long, text string", "(1, 'one')")
    on_iceberg.synced()
    on_iceberg.sql("ALTER TABLE TARGET SET TBLPROPERTIES ('write.wap.enabled' = 'true')")
    on_iceberg.sql("INSERT INTO SOURCE VALUES (2, 'two')")
    configure("spark.wap.id", "night")
    with pytest.raises(neardup.InputError, match=r"spark\.wap\.id"):
        on_iceberg.synced()
    on_iceberg.spark.conf.unset("spark.wap.id")
    assert on_iceberg.synced("id") == [1, 2]


@pytest.mark.delta
def test_a_named_delta_target_has_its_rows_from_its_first_commit_also_after_a_kill(on_delta, warehouse, monkeypatch):
    name = f"t{on_delta.tables.namespace}"
    on_delta.target, folder = f"table:{name}", warehouse / "session" / name
    on_delta.create("id long, text string", "(1, 'one')")
    theirs = write_rows(folder / "part.parquet", ["theirs"])
    with pytest.raises(neardup.InputError, match="left alone"):
        on_delta.synced()
    theirs.unlink()

    def killed(*_, **__):
        write_rows(folder / "part-0.parquet", ["half written"])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("neardup.store.sync.target.Target._writing", killed)
        on_delta.synced()
    assert on_delta.synced("id") == [1]
    (commit,) = folder.glob("_delta_log/*.json")
    assert any("add" in json.loads(line) for line in commit.read_text().splitlines())


@pytest.mark.delta
def test_a_synced_store_can_be_exported_reported_and_explained(on_delta, command, tmp_path):
    on_delta.create("id long, text string", "(1, 'same'), (2, 'same')")
    result = neardup.sync(on_delta.spark, on_delta.source, on_delta.store, on_delta.target)
    assert "dropped" in result.report().html
    assert command("export", on_delta.store, tmp_path / "out")[0] == 0
    status, printed = command("report", tmp_path / "out")
    assert status == 0 and '"2","false","1"' in (tmp_path / "out/review.csv").read_text(), printed
    assert "duplicate of row 1" in command("explain", on_delta.store, 2)[1]
