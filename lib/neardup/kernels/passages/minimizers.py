"""The first round of `trim`: which minimizers occur more than once, and so how closely their windows need a look.

A request is three words for each distinct minimizer of a chunk of rows: the minimizer with a count in its low bits,
the digest that its super-k-mers share, and an address with the sides that hold it. A response is that address with
the minimizer's class.
"""

import numpy as np

from neardup.kernels.core.grouping import first_equal, first_equal_words
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.passages.super_kmers import SuperKmers

# An address is a chunk's number, and below it a position in that chunk.
CHUNK_SHIFT = U(32)
POSITION = U((1 << 32) - 1)

# Classes. An ALIKE minimizer's super-k-mers are all equal, so one digest stands for their windows. Those of a MIXED one
# are compared window by window. A FREQUENT one has too many for one task, so its windows travel singly.
UNIQUE, ALIKE, MIXED, FREQUENT = range(4)
IN_INPUT, IN_REFERENCE = 1, 2
FREQUENT_FROM = 4096
CLASS_WORDS = 1

_LOW_BITS = U(3)
# Minimizers that differ only in these bits are taken for one, which costs a closer look and loses nothing.
_COUNT = U(0xFFFF)
_UNLIKE = U(0)


def minimizer_requests(super_kmers: SuperKmers, sides: np.ndarray, chunk: int) -> tuple[np.ndarray, np.ndarray]:
    """Make the requests, and give for each super-k-mer the number of the one that covers it."""
    minimizers = super_kmers.minimizers & ~_COUNT
    digests = np.where(super_kmers.periodic, _UNLIKE, super_kmers.digests)
    return _counted(minimizers, digests, sides, first_equal(minimizers), U(chunk) << CHUNK_SHIFT)


@kernel
def _counted(
    minimizers: np.ndarray, digests: np.ndarray, sides: np.ndarray, firsts: np.ndarray, address: np.uint64
) -> tuple[np.ndarray, np.ndarray]:
    requests, numbers, count = np.empty((len(minimizers), 3), U), np.empty(len(minimizers), np.int32), 0
    for super_kmer, first in enumerate(firsts):
        if first == super_kmer:
            requests[count, 0], requests[count, 1] = minimizers[super_kmer], digests[super_kmer]
            requests[count, 2], numbers[super_kmer] = address | U(count << 2), count
            count += 1
        number = numbers[super_kmer] = numbers[first]
        if requests[number, 0] & _COUNT != _COUNT:
            requests[number, 0] += U(1)
        if requests[number, 1] != digests[super_kmer]:
            requests[number, 1] = _UNLIKE
        requests[number, 2] |= U(sides[super_kmer])
    return requests[:count], numbers


@kernel
def classify_minimizers(shards: Ragged, sides_needed: int, frequent_from: int) -> np.ndarray:
    """Respond to each request whose minimizer is not UNIQUE. A shard holds all requests for its minimizers."""
    responses, count = np.empty((len(shards.values) // 3, CLASS_WORDS), U), 0
    for shard in range(len(shards.offsets) - 1):
        requests = shards.values[shards.offsets[shard] : shards.offsets[shard + 1]].reshape(-1, 3)
        minimizers = requests[:, 0] & ~_COUNT
        firsts, counts = first_equal_words(minimizers, minimizers), np.zeros(len(requests), np.int64)
        sides, unlike = np.zeros(len(requests), U), np.zeros(len(requests), np.bool_)
        for number, first in enumerate(firsts):
            counts[first] += np.int64(requests[number, 0] & _COUNT)
            sides[first] |= requests[number, 2] & _LOW_BITS
            unlike[first] |= requests[number, 1] == _UNLIKE or requests[number, 1] != requests[first, 1]
        for number, first in enumerate(firsts):
            if counts[first] > 1 and sides[first] == U(sides_needed):
                kind = ALIKE if not unlike[first] else MIXED if counts[first] < frequent_from else FREQUENT
                responses[count, 0] = requests[number, 2] & ~_LOW_BITS | U(kind)
                count += 1
    return responses[:count]


@kernel
def packed_classes(numbers: Ragged, responses: np.ndarray) -> Ragged:
    """Pack each row's classes, four to a byte, or into no bytes where all are UNIQUE. `numbers` are of requests."""
    classes = np.zeros(len(numbers.values), np.uint8)
    for response in responses:
        classes[(response & POSITION) >> U(2)] = response & _LOW_BITS
    offsets = np.zeros_like(numbers.offsets)
    packed = np.zeros(len(numbers.values) // 4 + len(offsets), np.uint8)
    for row in range(len(offsets) - 1):
        own = numbers.values[numbers.offsets[row] : numbers.offsets[row + 1]]
        end = offsets[row]
        for super_kmer, number in enumerate(own):
            if classes[number] != UNIQUE:
                packed[offsets[row] + super_kmer // 4] |= classes[number] << super_kmer % 4 * 2
                end = offsets[row] + (len(own) + 3) // 4
        offsets[row + 1] = end
    return Ragged(packed[: offsets[-1]], offsets)


@kernel
def unpacked_classes(packed: Ragged, super_kmer_offsets: np.ndarray) -> np.ndarray:
    classes = np.zeros(super_kmer_offsets[-1], np.uint8)
    for row in range(len(super_kmer_offsets) - 1):
        own = packed.values[packed.offsets[row] : packed.offsets[row + 1]]
        for super_kmer in range(min(4 * len(own), super_kmer_offsets[row + 1] - super_kmer_offsets[row])):
            classes[super_kmer_offsets[row] + super_kmer] = own[super_kmer // 4] >> super_kmer % 4 * 2 & 3
    return classes
