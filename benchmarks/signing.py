"""Text to band keys on one core, against Daft's normalize and minhash with as many hashes.

    python benchmarks/signing.py CORPUS... --daft-python PATH [--megabytes 200] [--method minhash] [--unit word]

A CORPUS is a folder of Parquet files with a `text` column. Both sides get the same rows, already in memory,
and the best of three passes counts.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

SLICE_BYTES = 2 << 20


def sample(corpus: Path, megabytes: int) -> pa.Array:
    """Evenly spaced rows that hold about this much text."""
    texts = ds.dataset(corpus).to_table(columns=["text"])["text"].cast(pa.large_string())
    step = max(1, round(texts.nbytes / 1e6 / megabytes))
    return texts.take(np.arange(0, len(texts), step)).combine_chunks()


def slices(texts: pa.Array) -> list[pa.Array]:
    ends = np.cumsum(pc.binary_length(texts).fill_null(0).to_numpy())
    cuts = [0, *(np.flatnonzero(np.diff(ends // SLICE_BYTES)) + 1), len(texts)]
    return [texts[first:end] for first, end in pairwise(cuts)]


def megabytes_a_second(texts: pa.Array, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return pc.sum(pc.binary_length(texts)).as_py() / 1e6 / min(seconds)


def time_daft(texts: pa.Array, hashes: int) -> float:
    import daft
    from daft.functions import minhash, normalize

    frame = daft.from_arrow(pa.table({"text": pa.chunked_array(slices(texts))})).collect()
    clean = normalize(daft.col("text"), remove_punct=True, lowercase=True, nfd_unicode=True, white_space=True)
    signature = minhash(clean, num_hashes=hashes, ngram_size=5, seed=1, hash_function="xxhash")
    return megabytes_a_second(texts, lambda: frame.select(signature).collect())


def compare(corpus: Path, arguments: argparse.Namespace) -> str:
    from neardup.engine.tasks import reusing_memory
    from neardup.methods import build_method
    from neardup.settings.comparison import Comparison
    from neardup.settings.methods import Shape

    method = build_method(Comparison.of(method=arguments.method, unit=arguments.unit), Shape.TEXT)
    texts = sample(corpus, arguments.megabytes)
    parts = slices(texts)

    def sign_all() -> None:
        for part in parts:
            method.sign(method.features(part).words)

    with reusing_memory():  # as in a task
        ours = megabytes_a_second(texts, sign_all)
    line = f"{corpus}: neardup {ours:.0f} MB/s"
    if arguments.daft_python:
        hashes = method.bands * method.rows_per_band
        command = [arguments.daft_python, __file__, corpus, f"--megabytes={arguments.megabytes}", f"--as-daft={hashes}"]
        quiet = {**os.environ, "DO_NOT_TRACK": "1", "DAFT_ANALYTICS_ENABLED": "0", "DAFT_PROGRESS_BAR": "0"}
        theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=quiet).stdout)
        line += f", Daft {theirs:.0f} MB/s with {hashes} hashes, {ours / theirs:.1f}x"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--daft-python", type=Path, help="a Python that has Daft; without it only neardup is timed")
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--method", default="minhash")
    parser.add_argument("--unit", default="word")
    parser.add_argument("--as-daft", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for corpus in arguments.corpora:
        if arguments.as_daft:
            print(time_daft(sample(corpus, arguments.megabytes), arguments.as_daft))
        else:
            print(compare(corpus, arguments), flush=True)


if __name__ == "__main__":
    main()
