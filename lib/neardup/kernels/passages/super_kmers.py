"""Windows of tokens, grouped by their minimizers.

A window's *minimizer* is the least hash among its shorter runs of tokens, so equal windows have equal minimizers
(Schleimer, Wilkerson and Aiken, "Winnowing", 2003). Consecutive windows mostly share theirs, and then form one
*super-k-mer*, as in k-mer counters. It stands for all of them, so far fewer hashes cross a shuffle.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged

_BASE = U(0xD6E8FEB86659FD93)
# Longer runs would be shared by hardly fewer rows, and make more minimizers.
_LONGEST_RUN = 20


class SuperKmers(NamedTuple):
    """Each is at most a window's width of consecutive windows of one row, which share a minimizer."""

    starts: np.ndarray  # the position of the first window, among the units of all rows
    counts: np.ndarray  # of windows
    minimizers: np.ndarray
    digests: np.ndarray  # equal for super-k-mers of equal tokens
    periodic: np.ndarray  # whether it may hold one window twice

    def where(self, chosen: np.ndarray) -> "SuperKmers":
        numbers = np.flatnonzero(chosen)
        return SuperKmers(*(field[numbers] for field in self))


def find_super_kmers(units: Ragged, scopes: np.ndarray, width: int) -> SuperKmers:
    """Find the super-k-mers, and overwrite each unit that starts a window with that window's hash.

    Rows of different scopes share no hash.
    """
    found = SuperKmers(*(np.empty(len(units.values), kind) for kind in (np.int64, np.int64, U, U, np.bool_)))
    count = _find(units.values, units.offsets, scopes, min((width + 1) // 2, _LONGEST_RUN), width, found)
    return SuperKmers(*(column[:count].copy() for column in found))


@inlined
def _power(exponent: int) -> np.uint64:
    power = U(1)
    for _ in range(exponent):
        power *= _BASE
    return power


@inlined
def _all_but_last(values: np.ndarray, start: np.uint64, length: np.uint64) -> np.uint64:
    """Start a rolling hash: a polynomial in all the values of a window but its last."""
    state = U(0)
    for at in range(start, start + length - U(1)):
        state = state * _BASE + values[at]
    return state


@kernel
def _find(hashes: np.ndarray, offsets: np.ndarray, scopes: np.ndarray, run: int, width: int, found: SuperKmers) -> int:
    one, runs, count = U(1), U(width - run + 1), 0  # a window holds this many runs
    oldest_unit, oldest_run = _power(run - 1), _power(width - run)
    for row in range(len(scopes)):
        if offsets[row + 1] - offsets[row] < width:
            continue
        at, end, scope = U(offsets[row]), U(offsets[row + 1] - width + 1), scopes[row]
        state = _all_but_last(hashes, at, U(run))
        for start in range(at, end + runs - one):
            state = state * _BASE + hashes[start + U(run - 1)]
            hashes[start], state = mix(state + scope), state - hashes[start] * oldest_unit
        state = _all_but_last(hashes, at, runs)
        while at < end:
            first, stop, least, least_at, periodic = at, min(end, at + runs), hashes[at], at, False
            for other in range(at + one, at + runs):
                least_at = U(other) if hashes[other] <= least else least_at
                least = min(least, hashes[other])
            while True:
                state = state * _BASE + hashes[at + runs - one]
                hashes[at], state = state, state - hashes[at] * oldest_run
                at += one
                if at == stop:
                    break
                entering = hashes[at + runs - one]
                if entering == least:
                    periodic, least_at = True, at + runs - one
                elif entering < least or least_at < at:
                    break
            found.starts[count], found.counts[count] = first, at - first
            found.minimizers[count], found.periodic[count] = mix(least), periodic
            # The first and the last window cover every token between them.
            found.digests[count] = mix(mix(hashes[first] + (at - first)) ^ hashes[at - one])
            count += 1
    return count
