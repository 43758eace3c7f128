"""The band keys of the in-memory index: a hash table that takes new keys at any time, and finds all equal ones."""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.hash_table import HashTable, find_slot, position_of
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.search.measures import exact_score

END = -1


class KeyIndex(NamedTuple):
    """An entry is a position among the table's keys: `row * bands + band`."""

    table: HashTable  # finds the newest entry with a key
    older: np.ndarray  # for each entry, the one before it with the same key, or END


@kernel
def index_entries(index: KeyIndex, first: int) -> None:
    """Add the entries from `first` on. The table must have room."""
    keys, slots = index.table
    for entry in range(first, len(keys)):
        slot = find_slot(slots, U(len(slots) - 1), keys[entry], keys, keys[entry], U(0))
        index.older[entry], slots[slot] = int(slots[slot]) - 1, entry + 1


@kernel
def rows_sharing_a_band(wanted: np.ndarray, index: KeyIndex) -> np.ndarray:
    """List the rows that share a band with one row's keys, once for each band."""
    rows = []
    for key in wanted:
        entry = position_of(index.table, key)
        while entry != END:
            rows.append(entry // len(wanted))
            entry = index.older[entry]
    return np.array(rows)


@kernel
def measure_against(kind: int, probe: np.ndarray, stored: Ragged, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    scores = np.empty(len(rows))
    for position in range(len(rows)):
        scores[position] = exact_score(kind, probe, row_of(stored, rows[position]), table)
    return scores
