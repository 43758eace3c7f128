"""`dedup` on a corpus in other forms: python -m benchmarks.formats [--work FOLDER] CORPUS [FORM ...]."""

import argparse
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measure import Table

SHARDS = 16
SAME = ("--write-kept", "--kept-format", "same")
# The input, the options, and the form whose time it is set against.
FORMS = {
    "parquet": ("parquet", (), "parquet"),
    "shards": ("shards", (), "parquet"),
    "shards-same": ("shards", SAME, "shards"),
    "one-file": ("one.jsonl", (), "parquet"),
    "parquet-kept": ("parquet", ("--write-kept",), "parquet"),
    "parquet-same": ("parquet", SAME, "parquet"),
}


def input_of(bench: Bench, corpus: str, kind: str) -> Path:
    """The corpus as it is, as shards of .jsonl.zst, or as one uncompressed JSON Lines file."""
    path = bench.corpus(corpus) if kind == "parquet" else bench.folder / "formats" / corpus / kind
    if not path.exists():
        (draft := path.with_name("draft")).mkdir(parents=True, exist_ok=True)
        rows = pq.read_table(bench.corpus(corpus))
        step = len(rows) // (SHARDS if kind == "shards" else 1) + 1
        for start in range(0, len(rows), step):
            with pa.output_stream(draft / (f"{start:09}.jsonl.zst" if kind == "shards" else kind)) as file:
                for batch in rows.slice(start, step).to_batches(2000):
                    file.write("".join(f"{json.dumps(row)}\n" for row in batch.to_pylist()).encode())
        (draft if kind == "shards" else draft / kind).rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".bench"))
    parser.add_argument("--repeats", type=int, default=3, help="the best counts")
    parser.add_argument("corpus", help="such as full/long")
    parser.add_argument("forms", nargs="*", metavar="FORM", help=", ".join(FORMS))
    given = parser.parse_args()
    bench, seconds = Bench(given.work), {}
    bench.output = bench.folder / "formats" / "output"
    table = Table("corpus", "form", "seconds", "ratio", "peak MB", "largest worker MB", "dropped")
    for form in given.forms or FORMS:
        kind, options, base = FORMS[form]
        source = input_of(bench, given.corpus, kind)
        best = min(bench.neardup("dedup", source, options=options) for _ in range(given.repeats))
        seconds[form] = best.seconds
        ratio = f"{best.seconds / seconds[base]:.2f} of {base}" if base in seconds and base != form else None
        table.add(given.corpus, form, best.seconds, ratio, *best[1:], bench.summary()["dropped"])


if __name__ == "__main__":
    main()
