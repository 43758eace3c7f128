"""The second round of `trim`: which windows stand earlier too, and in which row first.

A question is an address, its row's rank, a count of windows, and then a hash for each, or one digest for them all.
An answer is an address, a count of windows that are repeats, and the rank of their source, the first row to hold them.
What repeats within its own chunk is not asked: it becomes an echo, which is a position, the earlier position, and a
count. So a footer costs a question for each chunk, not for each row.
"""

import numpy as np

from neardup.kernels.bits import table_size
from neardup.kernels.grouping import first_equal
from neardup.kernels.jit import inlined, kernel
from neardup.kernels.marks import ALIKE, CHUNK_SHIFT, CROWDED, MIXED
from neardup.kernels.memory import U
from neardup.kernels.ragged import Ragged
from neardup.kernels.stretches import Stretches

NO_SOURCE = np.iinfo(np.int64).max
REPEAT_WORDS = 3
_HEADER = 3
_ONE_DIGEST = U(1 << 63)


def window_questions(
    stretches: Stretches, verdicts: np.ndarray, ranks: np.ndarray, windows: np.ndarray, width: int, chunk: int
) -> tuple[Ragged, np.ndarray, np.ndarray]:
    """The questions, a hash that deals each to its part, and the echoes.

    The stretches are not ALONE, and stand in the order of their rows' `ranks`. `windows` are of those not ALIKE.
    """
    starts, counts, digests = stretches.starts, stretches.counts, stretches.digests
    sizes = np.where(verdicts == ALIKE, 0, counts)
    firsts = np.cumsum(sizes) - sizes  # among `windows`
    leads, echoes = _without_echoes(digests, starts, counts, width)
    alike, mixed, crowded = (np.flatnonzero(leads & (verdicts == verdict)) for verdict in (ALIKE, MIXED, CROWDED))

    singles = np.repeat(crowded, counts[crowded])
    steps = spread(np.zeros_like(crowded), counts[crowded])
    leads, more = _without_echoes(windows[firsts[singles] + steps], starts[singles] + steps, np.ones_like(steps), width)
    singles, steps, echoes = singles[leads], steps[leads], np.concatenate([echoes, more])

    asking = np.concatenate([alike, mixed, singles])
    starts, firsts, counts, of_singles = (
        starts[asking],
        firsts[asking],
        counts[asking],
        slice(len(alike) + len(mixed), None),
    )
    starts[of_singles] += steps
    firsts[of_singles] += steps
    counts[of_singles] = 1
    questions = _encode(U(chunk) << CHUNK_SHIFT, starts, ranks[asking], counts, digests[alike], windows, firsts)
    hashes = np.concatenate([digests[alike], stretches.marks[mixed], windows[firsts[of_singles]]])
    return questions, hashes, echoes[np.argsort(echoes[:, 0], kind="stable")]


@kernel
def spread(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The numbers of each range, one range after another."""
    numbers, at = np.empty(counts.sum(), np.int32), 0
    for start, count in zip(starts, counts):
        for step in range(count):
            numbers[at + step] = start + step
        at += count
    return numbers


def _without_echoes(
    keys: np.ndarray, starts: np.ndarray, counts: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which must be asked, and the echoes of the others. One that overlaps its first copy may yet be no repeat."""
    earlier = starts[first_equal(keys)]
    is_echo = starts - earlier >= width
    return ~is_echo, np.stack([column[is_echo].astype(np.int32) for column in (starts, earlier, counts)], axis=1)


@kernel
def _encode(
    chunk: np.uint64,
    starts: np.ndarray,
    ranks: np.ndarray,
    counts: np.ndarray,
    digests: np.ndarray,
    windows: np.ndarray,
    firsts: np.ndarray,
) -> Ragged:
    """The first questions have a digest each, and the rest their windows."""
    words = np.empty(_HEADER * len(starts) + len(digests) + counts[len(digests) :].sum(), U)
    offsets, at = np.zeros(len(starts) + 1, np.int64), np.int64(0)
    for question, start in enumerate(starts):
        words[at], words[at + 1], words[at + 2] = chunk | U(start), U(ranks[question]), U(counts[question])
        if question < len(digests):
            words[at + 2] |= _ONE_DIGEST
            words[at + _HEADER] = digests[question]
        else:
            for window in range(counts[question]):
                words[at + _HEADER + window] = windows[firsts[question] + window]
        at = offsets[question + 1] = at + _HEADER + _keys_in(words[at + 2])
    return Ragged(words, offsets)


@inlined
def _keys_in(count: np.uint64) -> np.int64:
    return np.int64(1) if count & _ONE_DIGEST else np.int64(count)


@kernel
def find_repeats(parts: Ragged, width: int, sources_below: int) -> np.ndarray:
    """Answers, a row each. Only a row whose rank is below `sources_below` can be a source."""
    answers, answered = np.empty((len(parts.values), REPEAT_WORDS), U), 0
    for part in range(len(parts.offsets) - 1):
        words = parts.values[parts.offsets[part] : parts.offsets[part + 1]]
        firsts, ranks, addresses = _earliest(words)
        at, following = np.int64(0), U(0)
        while at < len(words):
            keys, rank = _keys_in(words[at + 2]), np.int64(words[at + 1])
            count = words[at + 2] ^ _ONE_DIGEST if words[at + 2] & _ONE_DIGEST else U(1)
            for key in range(keys):
                first, address = firsts[at + _HEADER + key], words[at] + U(key)
                source = ranks[first]
                if source < sources_below and (source != rank or address - addresses[first] >= U(width)):
                    if key and address == following and answers[answered - 1, 2] == U(source):
                        answers[answered - 1, 1] += count
                    else:
                        answers[answered, 0], answers[answered, 1], answers[answered, 2] = address, count, U(source)
                        answered += 1
                    following = address + count
            at += _HEADER + keys
    return answers[:answered]


@kernel
def _earliest(words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each key, the first word with that key; and for each such word, the least rank and address that have it."""
    table = np.zeros(table_size(len(words)), np.int32)
    firsts, ranks, addresses = np.empty(len(words), np.int32), np.empty(len(words), np.int64), np.empty(len(words), U)
    at = np.int64(0)
    while at < len(words):
        keys, rank = _keys_in(words[at + 2]), np.int64(words[at + 1])
        for key in range(keys):
            word, address = at + _HEADER + key, words[at] + U(key)
            slot = np.int64(words[word] >> U(8)) & (len(table) - 1)
            while table[slot] and words[table[slot]] != words[word]:
                slot = (slot + 1) & (len(table) - 1)
            first = table[slot]
            if not first:
                first = table[slot] = word
                ranks[first], addresses[first] = rank, address
            elif rank < ranks[first] or (rank == ranks[first] and address < addresses[first]):
                ranks[first], addresses[first] = rank, address
            firsts[word] = first
        at += _HEADER + keys
    return firsts, ranks, addresses
