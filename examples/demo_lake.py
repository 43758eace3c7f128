"""Three nights of `neardup sync` between two Delta tables. delta-rs writes the one and reads the other."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

STORM = (
    "The harbour stayed closed on Monday as a storm with winds of ninety knots swept the northern coast, and ferry "
    "companies said that no crossing would run before the middle of the week"
)
BUDGET = "The council passed its budget after a debate that lasted until dawn, with more money for schools and buses"
LIBRARY = "A library that closed twelve years ago will open again in spring, staffed by people from the neighbourhood"


def add(table: Path, stories: dict[int, str]) -> None:
    rows = pa.table({"id": list(stories), "views": [0] * len(stories), "text": list(stories.values())})
    write_deltalake(table, rows, mode="append")


def neardup(*arguments: object) -> None:
    print("$ neardup", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "neardup", *map(str, arguments), "--quiet"], check=True)


def show(table: Path) -> None:
    query = QueryBuilder().register("stories", DeltaTable(table)).execute("select * from stories order by id")
    for row in pa.table(query.read_all()).to_pylist():
        print(f"  id {row['id']}  {row['views']:3} views  {row['text'][:30]} ... {row['text'][-30:]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, store, target = (Path(folder, name) for name in ("stories", "store", "unique_stories"))

        def night(title: str) -> None:
            print(f"\n{title}")
            neardup("sync", source, store, target)
            show(target)

        add(source, {1: STORM, 2: f"{STORM} (Agency)", 3: BUDGET})
        night("Night 1: story 2 repeats story 1.")

        add(source, {4: BUDGET.upper(), 5: LIBRARY})
        DeltaTable(source).update({"views": "250"}, predicate="id = 3")
        night("Night 2: story 4 repeats story 3, whose views have risen. Story 5 is new.")

        DeltaTable(source).delete("id = 1")
        night("Night 3: story 1 is withdrawn, so story 2 comes back.")
        print()
        neardup("status", store)


if __name__ == "__main__":
    main()
