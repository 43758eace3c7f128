"""Small input files, and results read back without Spark."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

from tests import reference


def write_rows(path, texts=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    if texts is not None:
        columns = {
            "id": pa.array(range(1, len(texts) + 1), pa.int64()),
            "text": pa.array(texts, pa.string()),
            **columns,
        }
    pq.write_table(pa.table(columns), path)
    return path


def write_tangle(path, count=300):
    """Returns the file, and the verdicts that a run with CERTAIN must give."""
    texts = reference.tangled_texts(random.Random(9), count)
    return write_rows(path, texts), reference.verdicts(reference.link_graph(dict(enumerate(texts, 1))))


CERTAIN = ("--recall", "0.9999999")


def lines_of(folder):
    return pq.read_table(folder).to_pylist()


def verdicts_in(output):
    return reference.as_verdicts(lines_of(output / "clusters"))


def summary_in(output):
    return json.loads((output / "summary.json").read_text())


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
