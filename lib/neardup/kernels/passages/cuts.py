"""From a chunk's responses and back-references, as repeats.py describes them, to its rows' cuts."""

import numpy as np

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.passages.minimizers import POSITION
from neardup.kernels.passages.repeats import NO_SOURCE


def find_cuts(
    offsets: np.ndarray,
    ranks: np.ndarray,
    back_refs: np.ndarray,
    responses: np.ndarray,
    width: int,
    sources_below: int,
    most_given_up: int,
) -> Ragged:
    """Find each row's cuts, as three numbers: the first unit, the unit after the last, and the source's rank.

    A cut may be narrowed later, and must then name the source of its new start. So where the source changes within its
    first `most_given_up` units, it comes in several pieces that overlap or touch.
    """
    found = responses.astype(np.int64)
    found[:, 0] = responses[:, 0] & POSITION
    holders = ranks[np.searchsorted(offsets, back_refs[:, 1], "right") - 1]
    holders[holders >= sources_below] = NO_SOURCE
    runs = _repeats(found[np.argsort(found[:, 0])], back_refs.astype(np.int64), holders)
    return _cover(runs, offsets, width, most_given_up)


@kernel
def _repeats(found: np.ndarray, back_refs: np.ndarray, holders: np.ndarray) -> np.ndarray:
    """List the runs of windows with one source, in order: the first, the one after the last, and the source.

    A back-reference takes the sources of the windows that it points to or, where these have none, their row.
    """
    starts, ends, sources = [0], [0], [NO_SOURCE]
    response = 0
    for back_ref in range(len(back_refs) + 1):
        while response < len(found) and (back_ref == len(back_refs) or found[response, 0] < back_refs[back_ref, 0]):
            _add(starts, ends, sources, found[response, 0], found[response, 0] + found[response, 1], found[response, 2])
            response += 1
        if back_ref == len(back_refs):
            break
        at, shift = back_refs[back_ref, 1], back_refs[back_ref, 0] - back_refs[back_ref, 1]
        stop, run = at + back_refs[back_ref, 2], _first_beyond(ends, at)
        while at < stop:
            if run < len(starts) and starts[run] <= at:
                end, source, run = min(stop, ends[run]), sources[run], run + 1
            else:
                end, source = min(stop, starts[run]) if run < len(starts) else stop, holders[back_ref]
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
    """Join the windows that overlap or touch into cuts. Only at a width of 1 can a run reach into the next row."""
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
