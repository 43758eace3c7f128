"""A hash table of band keys that takes new ones at any time, for the index and for `plan`'s sample."""

from typing import NamedTuple

import numpy as np

from neardup.kernels.jit import inlined, kernel
from neardup.kernels.measures import measure, row_of
from neardup.kernels.memory import U
from neardup.kernels.ragged import Ragged

END = -1


class Chains(NamedTuple):
    """An entry is a position in `keys`."""

    keys: np.ndarray
    heads: np.ndarray  # the newest entry of each slot
    older: np.ndarray


def chains_of(keys: np.ndarray) -> Chains:
    chains = Chains(keys, np.full(1 << len(keys).bit_length(), END), np.empty(len(keys), np.int64))
    chain_entries(chains, 0)
    return chains


@kernel
def chain_entries(chains: Chains, first: int) -> None:
    """Put each entry from `first` on at the head of its key's chain."""
    keys, heads, older = chains
    mask = U(len(heads) - 1)
    for entry in range(first, len(keys)):
        older[entry], heads[keys[entry] & mask] = heads[keys[entry] & mask], entry


@inlined
def _first_from(chains: Chains, entry: int, key: np.uint64) -> int:
    while entry != END and chains.keys[entry] != key:
        entry = chains.older[entry]
    return entry


@inlined
def newest_entry(chains: Chains, key: np.uint64) -> int:
    return _first_from(chains, chains.heads[key & U(len(chains.heads) - 1)], key)


@kernel
def rows_sharing_a_band(wanted: np.ndarray, chains: Chains) -> np.ndarray:
    """Entry `row * bands + band` holds one key. A row appears once for each band that it shares."""
    rows = []
    for key in wanted:
        entry = newest_entry(chains, key)
        while entry != END:
            rows.append(entry // len(wanted))
            entry = _first_from(chains, chains.older[entry], key)
    return np.array(rows)


@kernel
def measure_against(kind: int, probe: np.ndarray, stored: Ragged, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    scores = np.empty(len(rows))
    for position in range(len(rows)):
        scores[position] = measure(kind, probe, row_of(stored, rows[position]), table)
    return scores
