"""Figures for `trim`: python -m benchmarks.passages [--work FOLDER] [PART ...]. Run nothing beside them."""

import argparse
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks import exact
from benchmarks.bench import Bench
from benchmarks.measure import Table
from neardup import cli
from neardup.engine.session.launch import launched
from neardup.settings.running import Connecting

WIDTH = 50
# The tokens that a cut may give up at either end, to leave a word whole.
SLACK = 8
# A cut changes a sign's neighbours, and so whether it is a token. Only the other tokens are compared.
SIGNS = "-*/%^.,:"


def megabytes(corpus: Path) -> float:
    return sum(pc.sum(pc.binary_length(batch["text"])).as_py() for batch in ds.dataset(corpus).to_batches()) / 1e6


def speed(bench: Bench) -> None:
    """Whole processes: beside `dedup`, and on an eighth of the corpus."""
    table = Table("corpus", "command", "seconds", "peak MB", "largest worker MB", "MB/s", "by stage")
    for name, command in (("eighth/long", "trim"), ("full/long", "trim"), ("full/long", "dedup")):
        measured = bench.neardup(command, bench.corpus(name))
        table.add(
            name,
            command,
            *measured,
            round(megabytes(bench.corpus(name)) / measured.seconds),
            bench.summary()["seconds"],
        )


def warm(bench: Bench) -> None:
    """The command in a session that has run it before, on an eighth of the corpus and then on all of it."""
    table = Table("corpus", "seconds", "MB of text", "MB/s", "MB shuffled", "by stage")
    with launched(Connecting(), {"INPUT": str(bench.corpus("full/long"))}, meanwhile=lambda: None) as spark:
        context = spark.sparkContext._jsc.sc()

        def shuffled() -> float:
            context.listenerBus().waitUntilEmpty()
            return context.statusStore().executorSummary("driver").totalShuffleWrite() / 1e6

        for name in ("eighth/long", "eighth/long", "full/long", "full/long"):
            bench.clear_output()
            before, size, started = shuffled(), megabytes(bench.corpus(name)), time.perf_counter()
            with redirect_stdout(None):
                if cli.run(["trim", str(bench.corpus(name)), str(bench.output), "--quiet"]):
                    raise SystemExit(1)
            seconds = time.perf_counter() - started
            figures = round(seconds, 1), round(size), round(size / seconds), round(shuffled() - before)
            table.add(name, *figures, bench.summary()["seconds"])
        spark.stop()


def peers(bench: Bench) -> None:
    """On an eighth of the corpus, without the time that they take to start and to convert it."""
    table, corpus = Table("tool", "seconds", "MB/s"), bench.corpus("eighth/long")
    for peer in ("pydivsufsort", "dolma"):
        bench.peer(peer, corpus)
        seconds = float((bench.output / "clusters").read_text())
        table.add(peer, round(seconds, 1), round(megabytes(corpus) / seconds, 1))


def shapes(bench: Bench) -> None:
    """What makes hot keys and large rows."""
    draw, table = np.random.default_rng(1), Table("shape", "seconds", "peak MB", "largest worker MB", "tokens cut")

    def texts(rows: int, words: int) -> pa.Array:
        drawn = pa.array([f"w{number}" for number in range(50_000)]).take(draw.integers(50_000, size=rows * words))
        return pc.binary_join(pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * words, drawn), " ")

    footer, large = " ".join(f"f{number}" for number in range(60)), texts(1, 7_400_000)[0].as_py()
    for shape, column in {
        "one footer in a million rows": pc.binary_join_element_wise(texts(1_000_000, 20), footer, " "),
        "50 MB of one word, and two rows of 50 MB that share half": [
            "la " * 17_000_000,
            large,
            large[25_000_000:] + large[:25_000_000].replace("w", "v"),
        ],
    }.items():
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            rows = pa.table({"id": np.arange(len(column)), "text": column})
            pq.write_table(rows, f"{folder}/rows.parquet", row_group_size=len(rows) // 8 + 1)
            table.add(shape, *bench.neardup("trim", folder), bench.summary()["tokens_cut"])


def accuracy(bench: Bench) -> None:
    """Against the answer from every window of tokens, which shares no code with neardup."""
    corpus, vocabulary = bench.corpus("eighth/long"), defaultdict(count(1).__next__)

    def read(path: Path) -> dict[int, np.ndarray]:
        rows = ds.dataset(path).to_table().sort_by("id").to_pylist()
        return {
            row["id"]: np.array([vocabulary[word] for word in exact.tokens(row["text"])], np.uint64) for row in rows
        }

    bench.neardup("trim", corpus)
    rows, kept, signs = read(corpus), read(bench.output / "kept"), [vocabulary[sign] for sign in SIGNS]
    stays = np.split(~_repeated(list(rows.values())), np.cumsum([len(words) for words in rows.values()])[:-1])
    wrongly_cut = missed = 0
    for (row, words), left in zip(rows.items(), stays):
        may_stay = np.convolve(left, np.ones(2 * SLACK + 1))[SLACK:-SLACK] > 0 if len(left) else left
        sides = words[left], words[may_stay], kept.get(row, words[:0])
        least, most, got = (Counter(side[~np.isin(side, signs)].tolist()) for side in sides)
        wrongly_cut, missed = wrongly_cut + (least - got).total(), missed + (got - most).total()
    repeated = sum(int((~left).sum()) for left in stays)
    table = Table("repeated tokens", "tokens cut", "wrongly cut", "missed")
    table.add(repeated, bench.summary()["tokens_cut"], wrongly_cut, missed)


def _repeated(rows: list[np.ndarray]) -> np.ndarray:
    """For each token of all the rows, whether it lies in a window that stands, whole, before it."""
    words, ends = np.concatenate(rows), np.cumsum([len(row) for row in rows])
    hashes = np.zeros(len(words) - WIDTH + 1, np.uint64)
    for offset in range(WIDTH):
        hashes += words[offset : offset + len(hashes)]
        hashes *= np.uint64(0x94D049BB133111EB)
        hashes ^= hashes >> np.uint64(29)
    starts = np.flatnonzero(np.arange(len(words)) + WIDTH <= np.repeat(ends, np.diff(ends, prepend=0)))
    _, firsts, windows = np.unique(hashes[starts], return_index=True, return_inverse=True)
    repeats = starts[starts[firsts][windows] + WIDTH <= starts]
    opened, closed = (np.bincount(edge, minlength=len(words) + 1) for edge in (repeats, repeats + WIDTH))
    return np.cumsum(opened - closed)[:-1] > 0


PARTS = {part.__name__: part for part in (accuracy, speed, peers, shapes, warm)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--work", type=Path, default=Path(".bench"))
    arguments = parser.parse_args()
    bench = Bench(arguments.work)
    bench.output = Path(tempfile.mkdtemp(dir=bench.corpus("eighth/long").parent.parent))
    try:
        for name in arguments.parts or PARTS:
            PARTS[name](bench)
    finally:
        shutil.rmtree(bench.output, ignore_errors=True)
