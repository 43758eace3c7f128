"""Pair F1 and whole-process time on labelled records, at default settings and beside Splink.

    python -m benchmarks.records FILE... [--tool neardup duckdb spark] [--splink-python PATH] [--option=--weights=none]

A FILE is Parquet with `id`, `label` (the true cluster) and the record's fields; `text` is passed over. With a `source`
column its two sources are linked one to one, and with a `description` they are catalogues, compared by `name`.
build_people.py makes a FILE of any size. The tools `duckdb` and `spark` are Splink on those engines.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.build_people import PARTS
from benchmarks.measure import Table, measure

NOT_FIELDS = {"id", "label", "text", "source", "description"}
SPLINK = Path(__file__).parent / "peers/run_splink.py"


def count_pairs(rows: pd.DataFrame, *keys: str) -> int:
    """Pairs of rows that agree on the keys, and are from different sources where there are any."""
    within = (rows.groupby([*keys, "source"]).size() ** 2).sum() if "source" in rows else len(rows)
    return ((rows.groupby(list(keys)).size() ** 2).sum() - within) // 2


def pair_f1(rows: pd.DataFrame, clusters: pd.DataFrame) -> float:
    found = rows["id"].map(clusters.set_index("id")["cluster_id"].astype(str))
    rows = rows.assign(found=found.where(found.notna(), "alone " + rows["id"].astype(str)))
    return 2 * count_pairs(rows, "found", "label") / (count_pairs(rows, "found") + count_pairs(rows, "label"))


def run_neardup(path: Path, rows: pd.DataFrame, work: Path, options: Sequence[str]) -> tuple[float, pd.DataFrame]:
    fields = ["name", "address"] if set(PARTS) <= set(rows) else [name for name in rows if name not in NOT_FIELDS]
    flags = [*(f"--column={name}" for name in fields), *options]
    if "source" not in rows:
        seconds = measure([sys.executable, "-m", "neardup", "dedup", path, work / "out", *flags]).seconds
        return seconds, pd.read_parquet(work / "out/clusters")
    sides = [work / "input.parquet", work / "reference.parquet"]
    for side, (_, some) in zip(sides, rows.groupby("source", sort=False)):
        some.to_parquet(side, index=False)
    flags.append("--preset=products" if "description" in rows else "--one-to-one")
    seconds = measure([sys.executable, "-m", "neardup", "match", *sides, work / "out", *flags]).seconds
    matches = pd.read_parquet(work / "out/matches").assign(cluster_id=lambda matches: matches["id"])
    return seconds, pd.concat([matches, matches.assign(id=matches["reference_id"])])


def run_splink(path: Path, rows: pd.DataFrame, work: Path, python: Path, engine: str) -> tuple[float, pd.DataFrame]:
    fields = PARTS if set(PARTS) <= set(rows) else [name for name in rows if name not in NOT_FIELDS]
    seconds = measure([python, SPLINK, engine, path, work / "out.parquet", *fields], PYSPARK_PYTHON=str(python)).seconds
    return seconds, pd.read_parquet(work / "out.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--tool", nargs="+", choices=["neardup", "duckdb", "spark"], default=["neardup"])
    parser.add_argument("--splink-python", type=Path, default=sys.executable, help="a Python that has Splink")
    parser.add_argument("--option", action="append", default=[], help="passed on to neardup")
    arguments = parser.parse_args()
    table = Table("set", "rows", "tool", "pair F1", "seconds")
    for path in arguments.files:
        rows = pd.read_parquet(path)
        for tool in arguments.tool:
            if tool != "neardup" and "description" in rows:
                continue  # Splink learns each column's weight from pairs that agree on another, so it needs two
            with tempfile.TemporaryDirectory() as work:
                if tool == "neardup":
                    seconds, clusters = run_neardup(path, rows, Path(work), arguments.option)
                else:
                    seconds, clusters = run_splink(path, rows, Path(work), arguments.splink_python, tool)
            table.add(path.stem, len(rows), tool, f"{pair_f1(rows, clusters):.3f}", seconds)


if __name__ == "__main__":
    main()
