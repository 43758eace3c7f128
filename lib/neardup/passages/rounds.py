"""The two rounds of `trim`, as one chunk of rows sees them: the requests that it makes, and the responses it gets.

In between, the chunk keeps a table of its state. See requests.py.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.core.grouping import as_words
from neardup.kernels.core.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.kernels.passages.cuts import find_cuts
from neardup.kernels.passages.minimizers import (
    ALIKE,
    IN_INPUT,
    IN_REFERENCE,
    UNIQUE,
    minimizer_requests,
    packed_classes,
    unpacked_classes,
)
from neardup.kernels.passages.repeats import ranges_of, window_requests
from neardup.kernels.passages.super_kmers import SuperKmers
from neardup.passages.rules import Passages


class Requests(NamedTuple):
    requests: Ragged
    hashes: np.ndarray  # their high bits are the same for requests about one thing, in any chunk
    state: pa.Table


def request_minimizers(passages: Passages, rows: pa.Table, chunk: int) -> Requests:
    """Ask which of the chunk's minimizers occur elsewhere. `rows` have `value`, `within` and `is_reference`."""
    readings = passages.read(rows["value"], as_words(rows["within"].to_numpy()))
    slices = ((reading.tokens, np.diff(reading.super_kmer_offsets), *reading.super_kmers) for _, reading in readings)
    tokens, counts, *fields = map(np.concatenate, zip(*slices))
    sides = np.where(rows["is_reference"].to_numpy(), IN_REFERENCE, IN_INPUT).astype(np.uint8)
    requests, numbers = minimizer_requests(SuperKmers(*fields), np.repeat(sides, counts), chunk)
    numbers_by_row = to_arrow(Ragged(numbers, _offsets(counts)))
    state = _changed(rows, ("value", "within"), tokens=tokens, is_short=counts == 0, numbers=numbers_by_row)
    return Requests(from_matrix(requests), requests[:, 0], state)


def classes_from(state: pa.Table, responses: np.ndarray) -> pa.Table:
    """Add `tokens`, `is_short`, and `classes`, which are empty in a row that can hold no repeat."""
    classes = packed_classes(from_arrow(state["numbers"], np.int32), responses.reshape(-1))
    return _changed(state, ("numbers",), classes=to_arrow(classes))


def request_windows(passages: Passages, rows: pa.Table, chunk: int) -> Requests:
    """Ask which windows stand earlier. `rows` have `value`, `within`, `classes`, and `rank` for their order."""
    rows = rows.sort_by("rank")
    units, ranks, classes, windows, *fields = map(np.concatenate, zip(*_wanted_super_kmers(passages, rows)))
    requests, hashes, back_refs = window_requests(SuperKmers(*fields), classes, ranks, windows, passages.width, chunk)
    back_refs_by_row = to_arrow(Ragged(back_refs.reshape(-1), 3 * np.searchsorted(back_refs[:, 0], _offsets(units))))
    return Requests(
        requests, hashes, _changed(rows, ("value", "within", "classes"), units=units, back_refs=back_refs_by_row)
    )


def _wanted_super_kmers(passages: Passages, rows: pa.Table) -> Iterator[tuple[np.ndarray, ...]]:
    """Read the text again, and yield each row's number of units and what `window_requests` takes."""
    packed, row_ranks, before = from_arrow(rows["classes"]), rows["rank"].to_numpy(), 0
    for some, reading in passages.read(rows["value"], as_words(rows["within"].to_numpy())):
        offsets = reading.super_kmer_offsets
        classes = unpacked_classes(packed.between(some.start, some.stop), offsets)
        is_wanted, ranks = classes != UNIQUE, np.repeat(row_ranks[some], np.diff(offsets))
        wanted, unlike = reading.super_kmers.where(is_wanted), reading.super_kmers.where(classes > ALIKE)
        windows = reading.windows.values[ranges_of(unlike.starts, unlike.counts)]
        placed = wanted._replace(starts=wanted.starts + before)
        yield reading.windows.sizes, ranks[is_wanted], classes[is_wanted], windows, *placed
        before += len(reading.windows.values)


def cuts_from(passages: Passages, sources_below: int, state: pa.Table, responses: np.ndarray) -> pa.Table:
    """Add `cuts`, as `find_cuts` gives them."""
    offsets = _offsets(state["units"].to_numpy())
    back_refs = from_arrow(state["back_refs"], np.int32).values.reshape(-1, 3)
    ranks = state["rank"].to_numpy()
    cuts = find_cuts(offsets, ranks, back_refs, responses, passages.width, sources_below, passages.most_given_up)
    return _changed(state, ("units", "back_refs", "rank"), cuts=to_arrow(cuts))


def _offsets(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


def _changed(table: pa.Table, without: tuple[str, ...], **added: np.ndarray | pa.Array) -> pa.Table:
    return pa.table({name: table[name] for name in table.column_names if name not in without} | added)
