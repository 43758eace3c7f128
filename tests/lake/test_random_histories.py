"""Seeded histories of a real table. After each `sync`, TARGET must be what plain Python makes of SOURCE.

$NEARDUP_HISTORY_STEPS and $NEARDUP_HISTORY_SEED give a longer or another run. `pytest -s` shows its steps.
"""

import os
import random
import uuid

import pytest

import neardup
from tests import reference

pytestmark = pytest.mark.lake
STEPS, SEED = (int(os.environ.get(f"NEARDUP_HISTORY_{name}", usual)) for name, usual in (("STEPS", 12), ("SEED", 1)))
# Past this many, the history starts again on a new table, with other properties.
STEPS_A_TABLE, MOST_ROWS = 60, 150
WEIGHTS = {
    **{"append": 8, "update": 2, "delete": 2, "merge": 2, "overwrite": 1, "optimise": 1, "forget": 1, "restore": 1},
    **{
        "add_column": 1,
        "drop_column": 1,
        "rename_column": 1,
        "widen_column": 1,
        "switch_deletes": 1,
        "compact_store": 0.5,
    },
}


class History:
    """Each step is a method that gives SQL for the table, which is called T_ there."""

    def __init__(self, tables, folder, draw, number):
        self.spark, self.draw, self.store, self.is_delta = tables.spark, draw, str(folder), tables.format == "delta"
        self.folder, self.namespace, self.short_name = tables.folder, tables.namespace, f"t{uuid.uuid4().hex[:8]}"
        self.name, self.target_name = (self._name_of(f"{self.short_name}{end}") for end in ("", "_target"))
        # Delta renames and drops columns only with column mapping, under which no append is read by itself.
        self.maps_columns = not self.is_delta or number % 2 == 1
        self.deletes_in_place, self.next_id, self.versions, self.arrivals, self.night = False, 0, [], {}, 0
        mapping = "TBLPROPERTIES (delta.columnMapping.mode = 'name')" if self.is_delta and self.maps_columns else ""
        layout = draw.choice(["", "PARTITIONED BY (shop)"])
        columns = "id long, text string, shop string, rank int, extra_0 int"
        self.run([f"CREATE TABLE T_ ({columns}) USING {tables.format} {layout} {mapping}"], is_version=False)
        self.run(self.append())

    def _name_of(self, name):
        return f"delta.`{self.folder / name}`" if self.is_delta else f"ice.{self.namespace}.{name}"

    def _location_of(self, name):
        return name.split("`")[1] if self.is_delta else f"table:{name}"

    def run(self, statements, is_version=True):
        for statement in statements:
            self.spark.sql(statement.replace("T_", self.name, 1)).collect()
        if statements and is_version:
            self.versions.append(self.version())

    def version(self):
        if self.is_delta:
            return self.spark.sql(f"DESCRIBE HISTORY {self.name} LIMIT 1").first()["version"]
        return self.spark.table(f"{self.name}.refs").first()["snapshot_id"]

    @property
    def extras(self):
        return {name: kind for name, kind in self.spark.table(self.name).dtypes if name.startswith("extra")}

    def rows(self, ids):
        draw, columns = self.draw, self.spark.table(self.name).dtypes

        def value(name, id, text):
            own = {"id": id, "text": text, "shop": draw.choice("abc"), "rank": draw.choice([None, 1, 2, 3])}
            chosen = own.get(name, draw.randrange(100))
            return "null" if chosen is None else repr(chosen)

        rows = [
            ", ".join(f"cast({value(name, id, text)} as {kind})" for name, kind in columns)
            for id, text in zip(ids, reference.tangled_texts(draw, len(ids)))
        ]
        return f"(SELECT /*+ COALESCE(1) */ * FROM VALUES ({'), ('.join(rows)}) AS v({', '.join(dict(columns))}))"

    def new_ids(self, count):
        self.next_id += count
        return list(range(self.next_id - count, self.next_id))

    def some(self):
        return f"id % {self.draw.randint(3, 7)} = {self.draw.randrange(3)}"

    def call(self, procedure, arguments):
        return [f"CALL ice.system.{procedure}(table => '{self.namespace}.{self.short_name}', {arguments})"]

    def append(self):
        return [f"INSERT INTO T_ {self.rows(self.new_ids(self.draw.randint(1, 12)))}"]

    def update(self):
        changes = [
            "rank = 4 - rank",
            "text = concat(text, ' more')",
            "shop = 'b'",
            *(f"{name} = 7" for name in self.extras),
        ]
        return [f"UPDATE T_ SET {self.draw.choice(changes)} WHERE {self.some()}"]

    def delete(self):
        return [f"DELETE FROM T_ WHERE {self.some()} or id < {self.next_id - MOST_ROWS}"]

    def merge(self):
        ids = self.draw.sample(range(self.next_id), min(self.next_id, 6)) + self.new_ids(3)
        return [
            f"""MERGE INTO T_ old USING {self.rows(ids)} new ON old.id = new.id
            WHEN MATCHED AND new.rank = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
        ]

    def overwrite(self):
        return [f"INSERT OVERWRITE T_ {self.rows([self.next_id - 1, *self.new_ids(20)])}"]

    def optimise(self):
        return (
            ["OPTIMIZE T_"]
            if self.is_delta
            else self.call("rewrite_data_files", "options => map('rewrite-all', 'true')")
        )

    def forget(self):
        self.versions.clear()
        return (
            ["VACUUM T_ RETAIN 0 HOURS"]
            if self.is_delta
            else self.call("expire_snapshots", "older_than => timestamp '9999-01-01'")
        )

    def restore(self):
        version = self.draw.choice(self.versions[-6:])
        return (
            [f"RESTORE T_ TO VERSION AS OF {version}"]
            if self.is_delta
            else self.call("set_current_snapshot", f"snapshot_id => {version}L")
        )

    def free_name(self):
        """Often one that a dropped or renamed column had."""
        return min({f"extra_{number}" for number in range(len(self.extras) + 1)} - self.extras.keys())

    def add_column(self):
        return [f"ALTER TABLE T_ ADD COLUMN {self.free_name()} int"]

    def drop_column(self):
        if not (self.extras and self.maps_columns):
            return []
        name = self.draw.choice(list(self.extras))
        again = [f"ALTER TABLE T_ ADD COLUMN {name} {self.extras[name]}"] * (self.draw.random() < 0.5)
        return [f"ALTER TABLE T_ DROP COLUMN {name}", *again]

    def rename_column(self):
        names = self.draw.sample(list(self.extras), min(len(self.extras), 2)) if self.maps_columns else []
        renames = [(names[0], "spare"), (names[1], names[0]), ("spare", names[1])] if names[1:] else []
        return [
            f"ALTER TABLE T_ RENAME COLUMN {old} TO {new}" for old, new in renames or zip(names, [self.free_name()])
        ]

    def widen_column(self):
        narrow = [name for name, kind in self.spark.table(self.name).dtypes if kind == "int"]
        if not narrow or (self.is_delta and self.spark.version < "4"):
            return []
        enabling = ["ALTER TABLE T_ SET TBLPROPERTIES (delta.enableTypeWidening = true)"] * self.is_delta
        return [*enabling, f"ALTER TABLE T_ ALTER COLUMN {self.draw.choice(narrow)} TYPE long"]

    def switch_deletes(self):
        self.deletes_in_place ^= True
        mode = "merge-on-read" if self.deletes_in_place else "copy-on-write"
        modes = ", ".join(f"'write.{verb}.mode' = '{mode}'" for verb in ("delete", "update", "merge"))
        vectors = f"delta.enableDeletionVectors = {self.deletes_in_place}".replace("True", "true").replace(
            "False", "false"
        )
        return [f"ALTER TABLE T_ SET TBLPROPERTIES ({vectors if self.is_delta else modes})"]

    def compact_store(self):
        neardup.compact(self.spark, self.store)
        return []

    def sync_and_check(self):
        """Returns whether SOURCE was compared in full."""
        source, target = self._location_of(self.name), self._location_of(self.target_name)
        summary = neardup.sync(self.spark, source, self.store, target, keep="rank desc", recall=0.9999999).summary
        rows = {row["id"]: row.asDict() for row in self.spark.table(self.name).collect()}
        # A row arrives anew when what is compared or ordered by has changed.
        self.night += 1
        for id, row in rows.items():
            if self.arrivals.get(id, (0, None))[1] != (compared := (row["text"], row["rank"])):
                self.arrivals[id] = self.night, compared
        self.arrivals = {id: self.arrivals[id] for id in rows}
        links = reference.link_graph({id: row["text"] for id, row in rows.items()})
        verdicts = reference.verdicts(links, lambda id: (-(rows[id]["rank"] or 0), self.arrivals[id][0], id))
        kept = [row for id, row in sorted(rows.items()) if id not in verdicts or verdicts[id][2]]
        written = self.spark.table(self.target_name)
        assert written.dtypes == self.spark.table(self.name).dtypes
        assert [row.asDict() for row in written.orderBy("id").collect()] == kept
        assert not any("could not" in note for note in summary["notes"]), summary["notes"]
        return summary["compared_in_full"]


def test_after_any_history_target_is_source_without_its_duplicates(tables, tmp_path, configure):
    configure("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    configure("spark.sql.sources.parallelPartitionDiscovery.parallelism", "2")
    draw, in_full = random.Random(SEED), []
    for step in range(STEPS):
        if step % STEPS_A_TABLE == 0:
            history = History(tables, tmp_path / f"store-{step}", draw, step // STEPS_A_TABLE)
            history.run(history.switch_deletes() if draw.random() < 0.5 else [])
            history.sync_and_check()
            history.run(history.append())
            in_full.append(history.sync_and_check())
        (name,) = draw.choices(list(WEIGHTS), list(WEIGHTS.values()))
        print(step, name, flush=True)
        history.run(getattr(history, name)())
        if draw.random() < 0.5 or (step + 1) % STEPS_A_TABLE == 0 or step + 1 == STEPS:
            in_full.append(history.sync_and_check())
    print(f"seed {SEED}: {STEPS} steps, {len(in_full)} runs of sync, {sum(in_full)} of them in full")
    assert set(in_full) == {False, True}
