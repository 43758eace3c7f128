"""Accuracy of the records preset on labelled sets: python benchmarks/records.py FOLDER [--threshold T ...]

FOLDER holds Parquet files with `id`, `label` (the true cluster), the record's fields, and optionally `text` (all
fields in one) and `source`. Where there are two sources, only pairs across them are labelled and scored, and each
row of the first is also matched against the second.
"""

import argparse
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from statistics import mean
from typing import Any

import pyarrow.parquet as pq
from scipy.cluster.hierarchy import DisjointSet

from neardup.index import Index

Row = dict[str, Any]
NOT_FIELDS = {"id", "label", "text", "source"}


def count_pairs(groups: Iterable[Hashable], rows: list[Row]) -> int:
    """Pairs of rows in one group, and from different sources where there are any."""
    keys = [(group, row.get("source", number)) for number, (group, row) in enumerate(zip(groups, rows))]
    together, same_source = Counter(group for group, _ in keys), Counter(keys)
    return (sum(size**2 for size in together.values()) - sum(size**2 for size in same_source.values())) // 2


def cluster_f1(rows: list[Row], values: list[Any], index: Index) -> float:
    index.add_many(range(len(rows)), values)
    components = DisjointSet(range(len(rows)))
    for row, value in enumerate(values):
        for other, _ in index.query(value):
            components.merge(row, other)
    found, labels = [components[row] for row in range(len(rows))], [row["label"] for row in rows]
    return 2 * count_pairs(zip(found, labels), rows) / (count_pairs(found, rows) + count_pairs(labels, rows))


def match_f1(rows: list[Row], values: list[Any], index: Index) -> float:
    probes = [number for number, row in enumerate(rows) if row["source"] == rows[0]["source"]]
    references = sorted(set(range(len(rows))) - set(probes))
    index.add_many(references, [values[number] for number in references])
    best = [(probe, found[0][0]) for probe in probes if (found := index.query(values[probe]))]
    right = sum(rows[probe]["label"] == rows[int(match)]["label"] for probe, match in best)
    return 2 * right / (len(best) + count_pairs((row["label"] for row in rows), rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threshold", type=float, nargs="+", default=[0.6])
    parser.add_argument("--column", help="compare this one column, not the fields")
    arguments = parser.parse_args()
    paths = [path for path in sorted(arguments.folder.glob("*.parquet")) if "label" in pq.read_schema(path).names]
    for threshold in arguments.threshold:
        scores, matches = {}, {}
        for path in paths:
            rows = pq.read_table(path).to_pylist()
            fields = [name for name in rows[0] if name not in NOT_FIELDS]
            values = [row[arguments.column] if arguments.column else [row[name] for name in fields] for row in rows]
            scores[path.stem] = cluster_f1(rows, values, Index(threshold, preset="records"))
            if "source" in rows[0]:
                matches[f"{path.stem} match"] = match_f1(rows, values, Index(threshold, preset="records"))
        figures = {**scores, "mean": mean(scores.values()), **matches}
        print(f"threshold {threshold}:", ", ".join(f"{name} {f1:.3f}" for name, f1 in figures.items()), flush=True)


if __name__ == "__main__":
    main()
