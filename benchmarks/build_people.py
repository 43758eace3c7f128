"""Generate a labelled customer list, in which many rows are somewhat alike: build_people.py ROWS OUT.parquet

Names, streets and towns are drawn with the common ones far more often. One row in ten repeats another person, with one
or two typing slips. `name` and `address` hold what the five other fields do, for tools that need them apart.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvw" for vowel in "aeiou"]
VOCABULARIES = {"first": 3000, "last": 20_000, "street": 3001, "town": 500}
PARTS = (*VOCABULARIES, "number")


def drawn(rng: np.random.Generator, size: int, rows: int) -> list[str]:
    words = ["".join(rng.choice(SYLLABLES, rng.integers(2, 5))) for _ in range(size)]
    share = 1 / (np.arange(size) + 5)
    return rng.choice(words, rows, p=share / share.sum()).tolist()


def with_a_slip(rng: np.random.Generator, word: str) -> str:
    at, letter = rng.integers(len(word)), rng.choice(list("0123456789" if word.isdigit() else "aeioudlmnrst"))
    before, here, after = word[:at], word[at], word[at + 1 :]
    slips = [before + letter + after, before + after, before + here + letter + after]
    return [*slips, before + after[:1] + here + after[1:]][rng.integers(4)] or word


def people(rows: int) -> pa.Table:
    rng = np.random.default_rng(0)
    parts = {name: drawn(rng, size, rows) for name, size in VOCABULARIES.items()}
    parts["number"] = list(map(str, rng.integers(1, 3000, rows)))
    label = np.arange(rows)
    for row in range(rows - rows // 10, rows):
        label[row] = rng.integers(rows - rows // 10)
        for values in parts.values():
            values[row] = values[label[row]]
        for name in rng.choice(PARTS, rng.integers(1, 3), replace=False):
            parts[name][row] = with_a_slip(rng, parts[name][row])
    names = list(map(" ".join, zip(parts["first"], parts["last"])))
    addresses = list(map("{} {} Street, {}".format, parts["number"], parts["street"], parts["town"]))
    table = pa.table({"label": label, "name": names, "address": addresses, **parts}).take(rng.permutation(rows))
    return table.add_column(0, "id", [np.arange(rows)])


if __name__ == "__main__":
    pq.write_table(people(int(sys.argv[1])), Path(sys.argv[2]), row_group_size=20_000)
