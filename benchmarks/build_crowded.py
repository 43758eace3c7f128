"""Build ordinary data in which many rows are somewhat alike, so that buckets are crowded.

    build_crowded.py SHAPE ROWS OUT.parquet [--seed 0]

Two files of one shape have the same templates, words and topics. Their seeds give them other rows and other ids.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator, default_rng

SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvw" for vowel in "aeiou"]
INSTRUCTION = " ".join(f"rule{number}" for number in range(26))
WIDTH, TOPICS, TOPICS_A_FIELD = 384, 200, 10
TWIN_EVERY = 20
Columns = dict[str, object]


def lexicon(size: int) -> np.ndarray:
    rng = default_rng(size)
    return np.array(["".join(rng.choice(SYLLABLES, rng.integers(2, 5))) for _ in range(size)])


def alerts(rng: Generator, rows: int) -> Columns:
    """Every row is the same message with its own run number, so each matches all the others."""
    message = " ".join(lexicon(30))
    return {"text": [f"{message} {run}" for run in rng.integers(2**48, size=rows)]}


def listings(rng: Generator, rows: int) -> Columns:
    """44 fixed words, around a brand, a colour and a model."""
    template = " {} ".join(map(" ".join, np.split(lexicon(44), [8, 19, 29])))
    return {"text": list(map(template.format, *(rng.choice(lexicon(size), rows) for size in (100, 60, 200))))}


def items(rng: Generator, rows: int) -> Columns:
    """Test questions under one instruction. `match pages items --containment` looks for them."""
    return {"text": [INSTRUCTION + " q{} r{}".format(*ending) for ending in rng.integers(2**30, size=(rows, 2))]}


def pages(rng: Generator, rows: int) -> Columns:
    """Random words, then the instruction of `items` without a question."""
    template = "w{} " * 40 + INSTRUCTION + " end{}"
    return {"text": [template.format(*body, body[0]) for body in rng.integers(2**20, size=(rows, 40)).tolist()]}


def tags(rng: Generator, rows: int) -> Columns:
    """From 4 to 12 of 50 tags, the first ones most often. Give --column tags."""
    preferences = np.argsort(np.log(np.arange(3, 53)) - rng.gumbel(size=(rows, 50)), axis=1)
    names = np.array([f"tag{number}" for number in range(50)])
    return {"tags": [names[preferred[: rng.integers(4, 13)]].tolist() for preferred in preferences]}


def people(rng: Generator, rows: int) -> Columns:
    """Give --column name --column address."""

    def zipf(size: int) -> np.ndarray:
        weights = 1 / np.arange(5, size + 5)
        return rng.choice(lexicon(size), rows, p=weights / weights.sum())

    first, last, street, town = map(zipf, (3000, 20_000, 3001, 500))
    return {
        "name": list(map("{} {}".format, first, last)),
        "address": list(map("{} {} Street, {}".format, rng.integers(1, 3000, rows), street, town)),
    }


def hashes(rng: Generator, rows: int) -> Columns:
    """Random 64-bit words, some with a twin 1 to 10 bits away. Give --column hash --method hamming."""
    words = rng.integers(-(2**63), 2**63, rows)
    for twin in range(1, rows, TWIN_EVERY):
        flipped = np.int64(1) << rng.choice(64, rng.integers(1, 11), replace=False)
        words[twin] = np.bitwise_xor.reduce(flipped, initial=words[twin - 1])
    return {"hash": rng.permutation(words)}


def embeddings(rng: Generator, rows: int) -> Columns:
    """Cosines are near 0.75 within a topic, 0.55 within a field and 0.3 otherwise. Twins have 0.88 to 0.99.

    Give --column vector --method cosine --threshold 0.9.
    """
    centres = default_rng(WIDTH).standard_normal((TOPICS + TOPICS // TOPICS_A_FIELD + 1, WIDTH), np.float32)
    topics, fields, common = np.split(centres, [TOPICS, -1])
    topic = rng.integers(TOPICS, size=rows)
    vectors = 0.5 * rng.standard_normal((rows, WIDTH), np.float32)
    vectors += 0.55 * common + 0.5 * fields[topic // TOPICS_A_FIELD] + 0.45 * topics[topic]
    twins = np.arange(1, rows, TWIN_EVERY)
    angles = np.arccos(rng.uniform(0.88, 0.99, (len(twins), 1)))
    vectors[twins] = vectors[twins - 1] + np.tan(angles) * rng.standard_normal((len(twins), WIDTH))
    return {"vector": as_lists(rng.permutation(vectors))}


def as_lists(vectors: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, vectors.size + 1, vectors.shape[1], np.int32), vectors.ravel())


SHAPES = {shape.__name__: shape for shape in (alerts, listings, items, pages, tags, people, hashes, embeddings)}


def build(shape: str, rows: int, out: Path, seed: int = 0) -> None:
    table = pa.table({"id": seed * 10**9 + np.arange(rows), **SHAPES[shape](default_rng(seed), rows)})
    pq.write_table(table, out, row_group_size=20_000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("rows", type=int)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    build(**vars(parser.parse_args()))
