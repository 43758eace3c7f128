"""`trim`'s two rounds of questions, as a chunk of rows asks them and takes in the answers.

Each round leaves a memo, a table with what the chunk must remember until its answers come.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.cuts import find_cuts
from neardup.kernels.grouping import as_words
from neardup.kernels.marks import (
    ALIKE,
    ALONE,
    IN_INPUT,
    IN_REFERENCE,
    mark_questions,
    packed_verdicts,
    unpacked_verdicts,
)
from neardup.kernels.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.kernels.repeats import spread, window_questions
from neardup.kernels.stretches import Stretches
from neardup.methods.passages import Passages


class Asked(NamedTuple):
    questions: Ragged
    hashes: np.ndarray  # their high bits are the same for questions about one thing, in any chunk
    memo: pa.Table


def ask_about_marks(passages: Passages, rows: pa.Table, chunk: int) -> Asked:
    """`rows` have `value`, `within` and `is_reference`. Other columns come back with the verdicts."""
    readings = passages.read(rows["value"], as_words(rows["within"].to_numpy()))
    slices = ((reading.tokens, np.diff(reading.stretch_offsets), *reading.stretches) for _, reading in readings)
    tokens, counts, *fields = map(np.concatenate, zip(*slices))
    sides = np.where(rows["is_reference"].to_numpy(), IN_REFERENCE, IN_INPUT).astype(np.uint8)
    questions, numbers = mark_questions(Stretches(*fields), np.repeat(sides, counts), chunk)
    numbers_by_row = to_arrow(Ragged(numbers, _offsets(counts)))
    memo = _changed(rows, ("value", "within"), tokens=tokens, is_short=counts == 0, numbers=numbers_by_row)
    return Asked(from_matrix(questions), questions[:, 0], memo)


def verdicts_from(memo: pa.Table, answers: np.ndarray) -> pa.Table:
    """Adds `tokens`, `is_short`, and `verdicts`, which are empty in a row that can hold no repeat."""
    verdicts = packed_verdicts(from_arrow(memo["numbers"], np.int32), answers.reshape(-1))
    return _changed(memo, ("numbers",), verdicts=to_arrow(verdicts))


def ask_about_windows(passages: Passages, rows: pa.Table, chunk: int) -> Asked:
    """`rows` have `value`, `within`, `verdicts` and `rank`, which is less for an earlier row."""
    rows = rows.sort_by("rank")
    units, ranks, verdicts, windows, *fields = map(np.concatenate, zip(*_wanted_stretches(passages, rows)))
    questions, hashes, echoes = window_questions(Stretches(*fields), verdicts, ranks, windows, passages.width, chunk)
    echoes_by_row = to_arrow(Ragged(echoes.reshape(-1), 3 * np.searchsorted(echoes[:, 0], _offsets(units))))
    return Asked(questions, hashes, _changed(rows, ("value", "within", "verdicts"), units=units, echoes=echoes_by_row))


def _wanted_stretches(passages: Passages, rows: pa.Table) -> Iterator[tuple[np.ndarray, ...]]:
    """Some rows at a time: their numbers of units, and what `window_questions` takes."""
    packed, row_ranks, before = from_arrow(rows["verdicts"]), rows["rank"].to_numpy(), 0
    for some, reading in passages.read(rows["value"], as_words(rows["within"].to_numpy())):
        offsets = reading.stretch_offsets
        verdicts = unpacked_verdicts(packed.between(some.start, some.stop), offsets)
        is_wanted, ranks = verdicts != ALONE, np.repeat(row_ranks[some], np.diff(offsets))
        wanted, unlike = reading.stretches.where(is_wanted), reading.stretches.where(verdicts > ALIKE)
        windows = reading.windows.values[spread(unlike.starts, unlike.counts)]
        placed = wanted._replace(starts=wanted.starts + before)
        yield reading.windows.sizes, ranks[is_wanted], verdicts[is_wanted], windows, *placed
        before += len(reading.windows.values)


def cuts_from(passages: Passages, sources_below: int, memo: pa.Table, answers: np.ndarray) -> pa.Table:
    """Adds `cuts`, as `find_cuts` gives them."""
    offsets = _offsets(memo["units"].to_numpy())
    echoes = from_arrow(memo["echoes"], np.int32).values.reshape(-1, 3)
    ranks = memo["rank"].to_numpy()
    cuts = find_cuts(offsets, ranks, echoes, answers, passages.width, sources_below, passages.most_given_up)
    return _changed(memo, ("units", "echoes", "rank"), cuts=to_arrow(cuts))


def _offsets(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


def _changed(table: pa.Table, without: tuple[str, ...], **added: np.ndarray | pa.Array) -> pa.Table:
    return pa.table({name: table[name] for name in table.column_names if name not in without} | added)
