"""Ten nights of changes to a table, after each of which TARGET must be what plain Python makes of SOURCE."""

import random

import pytest

import neardup
from neardup.store.manifest import Store
from neardup.store.sync.target import Target
from neardup.store.sync.watermark import Watermark
from tests import reference
from tests.crashes import Crash

pytestmark = pytest.mark.lake


class Nights:
    def __init__(self, tables, store, **options):
        self.tables, self.store, self.options = tables, store, {"recall": 0.9999999, **options}
        self.chance, self.rows, self.arrival, self.night, self.commits, self.kept = random.Random(4), {}, {}, 0, 0, []

    def new_rows(self, count):
        first, texts = max(self.arrival, default=0) + 1, reference.tangled_texts(self.chance, count)
        return [self.row(first + number, text) for number, text in enumerate(texts)]

    def row(self, number, text):
        blank = dict.fromkeys(self.tables.schema.names[4:], f"night {self.night}")
        return {"id": number, "text": text, "shop": self.chance.choice("ab"), "views": self.night, **blank}

    def append(self, count=30):
        rows = self.new_rows(count)
        self.tables.append(rows)
        self.note(rows, [])

    def mix(self):
        """Keepers go, texts change, other columns change, and rows come."""
        keepers = sorted({verdict[3] for verdict in self.verdicts().values()} - {None})
        others = self.chance.sample(sorted(set(self.rows) - set(keepers[:3])), 14)
        rewritten = map(self.row, others[:4], reference.tangled_texts(self.chance, 4))
        touched = (self.row(number, self.rows[number]["text"]) for number in others[4:12])
        rows, deleted = [*rewritten, *touched, *self.new_rows(10)], [*keepers[:3], *others[12:]]
        self.tables.change(rows, deleted)
        self.note(rows, deleted)

    def note(self, rows, deleted):
        for row in rows:
            if row["id"] not in self.rows or self.rows[row["id"]]["text"] != row["text"]:
                self.arrival[row["id"]] = self.night, row["id"]
        self.rows = {number: row for number, row in self.rows.items() if number not in deleted}
        self.rows |= {row["id"]: row for row in rows}

    def verdicts(self):
        links = reference.link_graph({number: row["text"] for number, row in self.rows.items()})
        return reference.verdicts(links, self.arrival.get, self.arrival.get)

    def sync(self):
        return neardup.sync(self.tables.spark, self.tables.source, self.store, self.tables.target, **self.options)

    def kill_at(self, owner, name):
        """Returns TARGET's rows, as a reader would find them in the meantime."""

        def crash(*_):
            raise Crash

        with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):
            patch.setattr(owner, name, crash)
            self.sync()
        return sorted(self.tables.read_target()[0], key=lambda row: row["id"])

    def check(self, in_full, commits=1):
        summary, verdicts = self.sync().summary, self.verdicts()
        rows, total, partitions = self.tables.read_target()
        self.kept = [row for number, row in sorted(self.rows.items()) if verdicts.get(number, [True] * 3)[2]]
        assert sorted(rows, key=lambda row: row["id"]) == self.kept, f"night {self.night}"
        assert len(self.rows) > len(self.kept) == summary["target_rows"] and partitions == ["shop"]
        assert summary["snapshot"] == {"format": self.tables.format, "version": self.tables.version()}
        assert (summary["compared_in_full"], total - self.commits) == (in_full, commits), (self.night, summary["notes"])
        assert any("in full" in note for note in summary["notes"]) == (in_full and self.night > 0)
        self.night, self.commits = self.night + 1, total
        return summary


def test_after_each_of_ten_nights_target_is_source_without_its_duplicates(tables, bucket_server, tmp_path):
    if bucket_server and tables.format == "delta":  # the S3A of Spark 3.5 sends no conditional writes
        nights = Nights(tables, f"{bucket_server.new_bucket()}/store", single_writer=True)
    else:
        nights = Nights(tables, str(tmp_path / "store"))
    nights.append(60)
    nights.check(in_full=True)

    nights.append()
    nights.check(in_full=False)

    nights.mix()
    assert nights.kill_at(Store, "commit") == nights.kept
    assert nights.check(in_full=True)["restored"]

    commit = neardup.status(tables.spark, nights.store)["commit"]
    tables.compact()
    assert nights.check(in_full=True, commits=0)["commit"] == commit

    nights.mix()
    assert nights.kill_at(Target, "merge") == nights.kept
    nights.check(in_full=True)

    nights.append()
    assert nights.kill_at(Watermark, "save") != nights.kept
    nights.check(in_full=True)

    tables.add_column("note")
    nights.rows = {number: row | {"note": None} for number, row in nights.rows.items()}
    nights.check(in_full=True)

    nights.mix()
    tables.forget_history()
    nights.check(in_full=True)

    neardup.compact(tables.spark, nights.store, single_writer=True)
    nights.append()
    tables.compact()
    nights.mix()
    nights.check(in_full=True)

    tables.delete_without_rewriting()
    nights.mix()
    nights.check(in_full=True)

    nights.append()
    nights.check(in_full=False)

    exported = neardup.export(tables.spark, nights.store).clusters.collect()
    assert reference.as_verdicts(exported) == nights.verdicts()
