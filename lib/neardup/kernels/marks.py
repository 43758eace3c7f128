"""The first round of `trim`: which marks occur more than once, and so how closely their stretches need a look.

A question is three words for each distinct mark of a chunk of rows: the mark with a count in its low bits, the digest
that its stretches share, and an address with the sides that hold it. An answer is the address with a verdict instead.
"""

import numpy as np

from neardup.kernels.bits import table_size
from neardup.kernels.grouping import first_equal
from neardup.kernels.jit import kernel
from neardup.kernels.memory import U
from neardup.kernels.ragged import Ragged
from neardup.kernels.stretches import Stretches

# An address is a chunk's number, and below it a position in that chunk.
CHUNK_SHIFT = U(32)
POSITION = U((1 << 32) - 1)

# Verdicts. An ALIKE mark's stretches are all equal, so that one digest stands for their windows. Those of a MIXED one
# are compared window by window. A CROWDED one has too many for one task, so its windows travel singly.
ALONE, ALIKE, MIXED, CROWDED = range(4)
IN_INPUT, IN_REFERENCE = 1, 2
CROWD = 4096
VERDICT_WORDS = 1

_LOW_BITS = U(3)
# Marks that differ only in these bits are taken for one, which costs a closer look and loses nothing.
_COUNT = U(0xFFFF)
_UNLIKE = U(0)


def mark_questions(stretches: Stretches, sides: np.ndarray, chunk: int) -> tuple[np.ndarray, np.ndarray]:
    """The questions, and for each stretch the number of the one that speaks for it."""
    marks = stretches.marks & ~_COUNT
    digests = np.where(stretches.periodic, _UNLIKE, stretches.digests)
    return _tally(marks, digests, sides, first_equal(marks), U(chunk) << CHUNK_SHIFT)


@kernel
def _tally(
    marks: np.ndarray, digests: np.ndarray, sides: np.ndarray, firsts: np.ndarray, address: np.uint64
) -> tuple[np.ndarray, np.ndarray]:
    questions, numbers, count = np.empty((len(marks), 3), U), np.empty(len(marks), np.int32), 0
    for stretch, first in enumerate(firsts):
        if first == stretch:
            questions[count, 0], questions[count, 1] = marks[stretch], digests[stretch]
            questions[count, 2], numbers[stretch] = address | U(count << 2), count
            count += 1
        number = numbers[stretch] = numbers[first]
        if questions[number, 0] & _COUNT != _COUNT:
            questions[number, 0] += U(1)
        if questions[number, 1] != digests[stretch]:
            questions[number, 1] = _UNLIKE
        questions[number, 2] |= U(sides[stretch])
    return questions[:count], numbers


@kernel
def judge_marks(parts: Ragged, sides_needed: int, crowd: int) -> np.ndarray:
    """Answers, a row each, for the questions whose mark is not ALONE. A part holds all questions about its marks."""
    answers, answered = np.empty((len(parts.values) // 3, VERDICT_WORDS), U), 0
    for part in range(len(parts.offsets) - 1):
        questions = parts.values[parts.offsets[part] : parts.offsets[part + 1]].reshape(-1, 3)
        table = np.full(table_size(len(questions)), -1, np.int32)
        firsts, counts = np.empty(len(questions), np.int32), np.zeros(len(questions), np.int64)
        sides, unlike = np.zeros(len(questions), U), np.zeros(len(questions), np.bool_)
        for number in range(len(questions)):
            mark = questions[number, 0] & ~_COUNT
            slot = np.int64(mark >> U(16)) & (len(table) - 1)
            while table[slot] >= 0 and questions[table[slot], 0] & ~_COUNT != mark:
                slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot] = number
            first = firsts[number] = table[slot]
            counts[first] += np.int64(questions[number, 0] & _COUNT)
            sides[first] |= questions[number, 2] & _LOW_BITS
            unlike[first] |= questions[number, 1] == _UNLIKE or questions[number, 1] != questions[first, 1]
        for number, first in enumerate(firsts):
            if counts[first] > 1 and sides[first] == U(sides_needed):
                verdict = ALIKE if not unlike[first] else MIXED if counts[first] < crowd else CROWDED
                answers[answered, 0] = questions[number, 2] & ~_LOW_BITS | U(verdict)
                answered += 1
    return answers[:answered]


@kernel
def packed_verdicts(numbers: Ragged, answers: np.ndarray) -> Ragged:
    """Each row's verdicts, four stretches a byte, or no bytes where all are ALONE. `numbers` are of questions."""
    verdicts = np.zeros(len(numbers.values), np.uint8)
    for answer in answers:
        verdicts[(answer & POSITION) >> U(2)] = answer & _LOW_BITS
    offsets = np.zeros_like(numbers.offsets)
    packed = np.zeros(len(numbers.values) // 4 + len(offsets), np.uint8)
    for row in range(len(offsets) - 1):
        own = numbers.values[numbers.offsets[row] : numbers.offsets[row + 1]]
        end = offsets[row]
        for stretch, number in enumerate(own):
            if verdicts[number] != ALONE:
                packed[offsets[row] + stretch // 4] |= verdicts[number] << stretch % 4 * 2
                end = offsets[row] + (len(own) + 3) // 4
        offsets[row + 1] = end
    return Ragged(packed[: offsets[-1]], offsets)


@kernel
def unpacked_verdicts(packed: Ragged, stretch_offsets: np.ndarray) -> np.ndarray:
    verdicts = np.zeros(stretch_offsets[-1], np.uint8)
    for row in range(len(stretch_offsets) - 1):
        own = packed.values[packed.offsets[row] : packed.offsets[row + 1]]
        for stretch in range(min(4 * len(own), stretch_offsets[row + 1] - stretch_offsets[row])):
            verdicts[stretch_offsets[row] + stretch] = own[stretch // 4] >> stretch % 4 * 2 & 3
    return verdicts
