"""Whole-process benchmarks: python -m benchmarks.suites [--work FOLDER] [SUITE ...]. Run nothing beside them."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks import exact
from benchmarks.bench import HERE, Bench
from benchmarks.measure import Table, measure

ACCURACY = ("missed", "wrongly merged")
REPEATS = 3
STRESS = ["copies", "near_copies", "template", "chain", "chain --keep position", "large_rows", "at_threshold"]


def errors(bench: Bench, corpus: str) -> tuple[object, object]:
    scored = bench.score(corpus, bench.output / "clusters")
    return f"{scored['duplicates_missed']:,} of {scored['true_duplicates']:,}", scored["rows_wrongly_merged"]


def speed(bench: Bench) -> None:
    """The full corpora, beside the fastest Spark tool and the fastest tool of any kind."""
    table = Table("corpus", "tool", "seconds", "peak MB", *ACCURACY)
    bench.neardup("dedup", bench.corpus("eighth/short"))  # fills the caches
    for name in ("full/long", "full/short"):
        corpus = bench.corpus(name)
        for tool, run in (("neardup dedup", bench.neardup), ("neardup, spark-submit", bench.submit)):
            table.add(name, tool, *min(run("dedup", corpus) for _ in range(REPEATS))[:2], *errors(bench, name))
        measure([sys.executable, HERE / "in_session.py", "dedup", corpus, bench.output / "warm"])
        table.add(name, "neardup, warm session", (bench.output / "warm").read_text(), None, None, None)
        table.add(name, "Daft", *min(bench.peer("daft", corpus) for _ in range(REPEATS))[:2], None, None)
        if name == "full/long":
            table.add(name, "distributed-curator", *bench.peer("distributed-curator", corpus)[:2], None, None)


def accuracy(bench: Bench, corpora: tuple[str, ...] = ("respelled/long", "respelled/short")) -> None:
    """Every peer, on the eighth corpora with tokens respelled as plain words so that tokenisers play no part."""
    table = Table("corpus", "tool", "seconds", "peak MB", *ACCURACY)
    for name in corpora:
        corpus = bench.corpus(name)
        table.add(name, "neardup dedup", *bench.neardup("dedup", corpus)[:2], *errors(bench, name))
        if faults := exact.audit(corpus, bench.output):
            raise SystemExit(f"the audit failed: {faults}")
        for peer in ("daft", "text-dedup", "datatrove"):
            table.add(name, peer, *bench.peer(peer, corpus)[:2], *errors(bench, name))
        table.add(name, "mllib (pairs only)", *bench.peer("mllib", corpus)[:2], None, None)


def stress(bench: Bench) -> None:
    """Shapes that break LSH jobs."""
    table = Table("corpus", "seconds", "peak MB", "largest worker MB", *ACCURACY)
    table.add("full/short", *bench.neardup("dedup", bench.corpus("full/short")), *errors(bench, "full/short"))
    for line in STRESS:
        shape, *options = line.split()
        name = f"stress/{shape}"
        table.add(line, *bench.neardup("dedup", bench.corpus(name), options=tuple(options)), *errors(bench, name))


def scale(bench: Bench) -> None:
    """From a thousand rows to ten times `short`."""
    thousand = bench.folder / "thousand.parquet"
    pq.write_table(ds.dataset(bench.corpus("eighth/short")).head(1000), thousand)
    table = Table("run", "seconds", "peak MB", "largest worker MB")
    table.add("start Spark and read 1,000 rows", *measure([sys.executable, HERE / "in_session.py", "read", thousand]))
    table.add("1,000 rows", *bench.neardup("dedup", thousand))
    for name in ("full/short", "tenfold"):
        table.add(name, *bench.neardup("dedup", bench.corpus(name)))
        table.add(f"plan of {name}", *bench.run_command("plan", bench.corpus(name)))


def sizing(bench: Bench) -> None:
    """Bytes written a row, from Spark's event log, with no join broadcast and no shuffle compressed."""
    table = Table("corpus", "shuffle bytes a row", "scratch bytes a row")
    for name in ("full/long", "full/short"):
        corpus = bench.corpus(name)
        with tempfile.TemporaryDirectory() as folder:
            log = {"enabled": "true", "dir": folder, "compress": "false", "rolling.enabled": "false"}
            settings = " ".join(f"--conf spark.eventLog.{key}={value}" for key, value in log.items())
            measure(
                [sys.executable, HERE / "in_session.py", "unbroadcast", corpus],
                PYSPARK_SUBMIT_ARGS=f"{settings} pyspark-shell",
            )
            events = [json.loads(line) for path in Path(folder).glob("local-*") for line in path.open()]
        tasks, rows = (
            [event["Task Metrics"] for event in events if "Task Metrics" in event],
            ds.dataset(corpus).count_rows(),
        )
        shuffled = sum(task["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks)
        table.add(name, shuffled // rows, sum(task["Output Metrics"]["Bytes Written"] for task in tasks) // rows)


def simhash(bench: Bench) -> None:
    """Beside text-dedup's SimHash, both at a distance of 3."""
    corpus, table = bench.corpus("full/long"), Table("tool", "seconds", "peak MB")
    table.add("neardup", *bench.neardup("dedup", corpus, options=("--method", "simhash"))[:2])
    table.add("text-dedup", *bench.peer("text-dedup", corpus, "simhash")[:2])


def containment(bench: Bench) -> None:
    """10,000 paragraphs, some cut to a few words, looked for in the files that they came from."""
    corpus, items = bench.corpus("full/long"), bench.folder / "items.parquet"
    paragraphs = ds.dataset(bench.corpus("full/short")).head(10_000).to_pydict()
    paragraphs["text"][:100] = [" ".join(exact.tokens(text)[-3:]) for text in paragraphs["text"][:100]]
    pq.write_table(pa.table(paragraphs), items)
    table = Table("run", "seconds", "peak MB", "largest worker MB", "rows dropped")
    table.add("dedup", *bench.neardup("dedup", corpus), bench.summary()["dropped"])
    table.add(
        "match --containment",
        *bench.neardup("match", corpus, items, options=("--containment",)),
        bench.summary()["dropped"],
    )


SUITES = {suite.__name__: suite for suite in (speed, accuracy, stress, scale, sizing, simhash, containment)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; the first two by default")
    parser.add_argument("--work", type=Path, default=Path(".bench"))
    arguments = parser.parse_args()
    for name in arguments.suites or ["speed", "accuracy"]:
        SUITES[name](Bench(arguments.work))


if __name__ == "__main__":
    main()
