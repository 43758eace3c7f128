"""Index short texts and answer one query, from raw text: python benchmarks/index.py CORPUS

CORPUS is a folder of Parquet files with a `text` column. Needs datasketch and rensa, which get as many hashes and
their batch calls, with shingles made in Python. They return candidates; neardup also checks each exactly.
"""

import argparse
import re
import timeit
from functools import partial
from pathlib import Path

import datasketch
import numpy as np
import pyarrow.dataset as ds
import rensa

from neardup import Index

BANDS, ROWS, NGRAM = 18, 6, 5
WORD = re.compile(r"\w+")


def shingles(text: str) -> list[str]:
    words = WORD.findall(text.lower())
    return list(map(" ".join, zip(*(words[shift:] for shift in range(min(NGRAM, len(words)))))))


def neardup_at_once(texts: list[str]) -> object:
    index = Index(bands=BANDS, rows_per_band=ROWS)
    index.add_many(range(len(texts)), texts)
    return index.query(texts[0])


def neardup_one_by_one(texts: list[str]) -> object:
    index = Index(bands=BANDS, rows_per_band=ROWS)
    for number, text in enumerate(texts):
        index.add(number, text)
    return index.query(texts[0])


def with_datasketch(texts: list[str]) -> object:
    index = datasketch.MinHashLSH(num_perm=BANDS * ROWS, params=(BANDS, ROWS))
    sketches = datasketch.MinHash.bulk(([s.encode() for s in shingles(text)] for text in texts), num_perm=BANDS * ROWS)
    with index.insertion_session() as session:
        for number, sketch in enumerate(sketches):
            session.insert(number, sketch, check_duplication=False)
    return index.query(sketches[0])


def with_rensa(texts: list[str]) -> object:
    index = rensa.RMinHashLSH(0.8, BANDS * ROWS, BANDS)
    sketches = rensa.RMinHash.from_token_sets([shingles(text) for text in texts], BANDS * ROWS, 1)
    index.insert_many(sketches)
    return index.query(sketches[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rows", type=int, default=5_000)
    arguments = parser.parse_args()
    column = ds.dataset(arguments.corpus).to_table(columns=["text"])["text"].drop_null()
    texts = column.take(np.linspace(0, len(column) - 1, arguments.rows, dtype=int)).to_pylist()
    print(f"{len(texts)} texts of {sum(map(len, texts)) / len(texts):.0f} characters on average, best of 5")
    contenders = [neardup_at_once, neardup_one_by_one, with_datasketch, with_rensa]
    seconds = [min(timeit.repeat(partial(run, texts), number=1, repeat=5)) for run in contenders]
    for run, taken in zip(contenders, seconds):
        print(f"{run.__name__}: {1000 * taken:.1f} ms, {taken / seconds[0]:.1f}x")


if __name__ == "__main__":
    main()
