"""A hash table of band keys that takes new rows at any time. Entry `row * bands + band` holds one key."""

import numpy as np

from neardup.kernels.jit import kernel
from neardup.kernels.measures import measure, row_of
from neardup.kernels.memory import U
from neardup.kernels.ragged import Ragged

END = -1


@kernel
def chain_entries(keys: np.ndarray, first: int, heads: np.ndarray, older: np.ndarray) -> None:
    """Put each entry from `first` on at the head of its key's chain."""
    mask = U(len(heads) - 1)
    for entry in range(first, len(keys)):
        older[entry], heads[keys[entry] & mask] = heads[keys[entry] & mask], entry


@kernel
def rows_sharing_a_band(wanted: np.ndarray, keys: np.ndarray, heads: np.ndarray, older: np.ndarray) -> np.ndarray:
    """A row appears once for each band that it shares."""
    rows = []
    for key in wanted:
        entry = heads[key & U(len(heads) - 1)]
        while entry != END:
            if keys[entry] == key:
                rows.append(entry // len(wanted))
            entry = older[entry]
    return np.array(rows)


@kernel
def measure_against(kind: int, probe: np.ndarray, stored: Ragged, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    scores = np.empty(len(rows))
    for position in range(len(rows)):
        scores[position] = measure(kind, probe, row_of(stored, rows[position]), table)
    return scores
