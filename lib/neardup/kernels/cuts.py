"""From a chunk's answers and echoes, as `repeats` describes them, to its rows' cuts."""

import numpy as np

from neardup.kernels.jit import inlined, kernel
from neardup.kernels.marks import POSITION
from neardup.kernels.ragged import Ragged
from neardup.kernels.repeats import NO_SOURCE


def find_cuts(
    offsets: np.ndarray,
    ranks: np.ndarray,
    echoes: np.ndarray,
    answers: np.ndarray,
    width: int,
    sources_below: int,
    most_given_up: int,
) -> Ragged:
    """Three numbers a cut, for each row: its first unit, the unit after its last, and its source's rank.

    A cut may be narrowed later, and must then name the source of its new start. So where the source changes within its
    first `most_given_up` units, it comes in several pieces that overlap or touch.
    """
    found = answers.astype(np.int64)
    found[:, 0] = answers[:, 0] & POSITION
    holders = ranks[np.searchsorted(offsets, echoes[:, 1], "right") - 1]
    holders[holders >= sources_below] = NO_SOURCE
    runs = _repeats(found[np.argsort(found[:, 0])], echoes.astype(np.int64), holders)
    return _cover(runs, offsets, width, most_given_up)


@kernel
def _repeats(found: np.ndarray, echoes: np.ndarray, holders: np.ndarray) -> np.ndarray:
    """Runs of windows with one source, in order: the first, the one after the last, and the source.

    An echo's windows have the sources of those that it echoes or, where these have none, the row that holds them.
    """
    starts, ends, sources = [0], [0], [NO_SOURCE]
    answer = 0
    for echo in range(len(echoes) + 1):
        while answer < len(found) and (echo == len(echoes) or found[answer, 0] < echoes[echo, 0]):
            _add(starts, ends, sources, found[answer, 0], found[answer, 0] + found[answer, 1], found[answer, 2])
            answer += 1
        if echo == len(echoes):
            break
        at, shift = echoes[echo, 1], echoes[echo, 0] - echoes[echo, 1]
        stop, run = at + echoes[echo, 2], _first_beyond(ends, at)
        while at < stop:
            if run < len(starts) and starts[run] <= at:
                end, source, run = min(stop, ends[run]), sources[run], run + 1
            else:
                end, source = min(stop, starts[run]) if run < len(starts) else stop, holders[echo]
            _add(starts, ends, sources, at + shift, end + shift, source)
            at = end
    return np.stack((np.array(starts), np.array(ends), np.array(sources)), axis=1)[1:]


@inlined
def _add(starts: list[int], ends: list[int], sources: list[int], start: int, end: int, source: int) -> None:
    if source == NO_SOURCE:
        return
    if ends[-1] == start and sources[-1] == source:
        ends[-1] = end
    else:
        starts.append(start)
        ends.append(end)
        sources.append(source)


@inlined
def _first_beyond(ascending: list[int], bound: int) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] <= bound else (low, middle)
    return low


@kernel
def _cover(runs: np.ndarray, offsets: np.ndarray, width: int, most_given_up: int) -> Ragged:
    """Windows that overlap or touch make one cut. Only at a width of 1 can a run reach into the next row."""
    cuts, cut_offsets = np.empty(3 * (len(runs) + len(offsets)), np.int64), np.zeros_like(offsets)
    run = count = 0
    for row in range(len(offsets) - 1):
        first, stop, cut_start, end = offsets[row], offsets[row + 1], 0, -1
        while first < stop and run < len(runs) and runs[run, 0] < stop:
            start = max(runs[run, 0], first) - first
            if start > end:
                cut_start = start
            if start - cut_start <= most_given_up:
                cuts[count], cuts[count + 2] = start, runs[run, 2]
                count += 3
            end = cuts[count - 2] = min(runs[run, 1] - 1 + width, stop) - first
            if runs[run, 1] > stop:
                break
            run += 1
        cut_offsets[row + 1] = count
    return Ragged(cuts[:count], cut_offsets)
