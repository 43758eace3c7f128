"""The second round of `trim`: which windows stand earlier too, and in which row first.

A request is an address, its row's rank, a count of windows, and then a hash for each, or one digest for them all.
A response is an address, a count of windows that are repeats, and the rank of their source, the first row with them.
What repeats within its own chunk needs no request. It becomes a back-reference, as in LZ77: a position, the earlier
position, and a count. So a footer costs a request for each chunk, not for each row.
"""

import numpy as np

from neardup.kernels.core.grouping import first_equal
from neardup.kernels.core.hash_table import find_slot, table_size
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.passages.minimizers import ALIKE, CHUNK_SHIFT, FREQUENT, MIXED
from neardup.kernels.passages.super_kmers import SuperKmers

NO_SOURCE = np.iinfo(np.int64).max
REPEAT_WORDS = 3
_HEADER = 3
_ONE_DIGEST = U(1 << 63)


def window_requests(
    super_kmers: SuperKmers, classes: np.ndarray, ranks: np.ndarray, windows: np.ndarray, width: int, chunk: int
) -> tuple[Ragged, np.ndarray, np.ndarray]:
    """Make the requests, the hash that shards each, and the back-references.

    The super-k-mers are not UNIQUE, and stand in the order of their rows' `ranks`. `windows` are of those not ALIKE.
    """
    starts, counts, digests = super_kmers.starts, super_kmers.counts, super_kmers.digests
    sizes = np.where(classes == ALIKE, 0, counts)
    firsts = np.cumsum(sizes) - sizes  # among `windows`
    leads, back_refs = _without_back_refs(digests, starts, counts, width)
    alike, mixed, frequent = (np.flatnonzero(leads & (classes == kind)) for kind in (ALIKE, MIXED, FREQUENT))

    singles = np.repeat(frequent, counts[frequent])
    steps = ranges_of(np.zeros_like(frequent), counts[frequent])
    leads, more = _without_back_refs(
        windows[firsts[singles] + steps], starts[singles] + steps, np.ones_like(steps), width
    )
    singles, steps, back_refs = singles[leads], steps[leads], np.concatenate([back_refs, more])

    sent = np.concatenate([alike, mixed, singles])
    starts, firsts, counts, of_singles = (
        starts[sent],
        firsts[sent],
        counts[sent],
        slice(len(alike) + len(mixed), None),
    )
    starts[of_singles] += steps
    firsts[of_singles] += steps
    counts[of_singles] = 1
    requests = _encode(U(chunk) << CHUNK_SHIFT, starts, ranks[sent], counts, digests[alike], windows, firsts)
    hashes = np.concatenate([digests[alike], super_kmers.minimizers[mixed], windows[firsts[of_singles]]])
    return requests, hashes, back_refs[np.argsort(back_refs[:, 0], kind="stable")]


@kernel
def ranges_of(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """List the numbers of each range, one range after another."""
    numbers, at = np.empty(counts.sum(), np.int32), 0
    for start, count in zip(starts, counts):
        for step in range(count):
            numbers[at + step] = start + step
        at += count
    return numbers


def _without_back_refs(
    keys: np.ndarray, starts: np.ndarray, counts: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Tell which need a request, and make back-references of the others. One that overlaps its source needs one."""
    earlier = starts[first_equal(keys)]
    is_back_ref = starts - earlier >= width
    return ~is_back_ref, np.stack(
        [column[is_back_ref].astype(np.int32) for column in (starts, earlier, counts)], axis=1
    )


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
    """Pack the requests. The first have a digest each, and the rest their windows."""
    words = np.empty(_HEADER * len(starts) + len(digests) + counts[len(digests) :].sum(), U)
    offsets, at = np.zeros(len(starts) + 1, np.int64), np.int64(0)
    for request, start in enumerate(starts):
        words[at], words[at + 1], words[at + 2] = chunk | U(start), U(ranks[request]), U(counts[request])
        if request < len(digests):
            words[at + 2] |= _ONE_DIGEST
            words[at + _HEADER] = digests[request]
        else:
            for window in range(counts[request]):
                words[at + _HEADER + window] = windows[firsts[request] + window]
        at = offsets[request + 1] = at + _HEADER + _keys_in(words[at + 2])
    return Ragged(words, offsets)


@inlined
def _keys_in(count: np.uint64) -> np.int64:
    return np.int64(1) if count & _ONE_DIGEST else np.int64(count)


@kernel
def find_repeats(shards: Ragged, width: int, sources_below: int) -> np.ndarray:
    """Respond to the requests of some shards. Only a row whose rank is below `sources_below` can be a source."""
    responses, found = np.empty((len(shards.values), REPEAT_WORDS), U), 0
    for shard in range(len(shards.offsets) - 1):
        words = shards.values[shards.offsets[shard] : shards.offsets[shard + 1]]
        firsts, ranks, addresses = _earliest(words)
        at, following = np.int64(0), U(0)
        while at < len(words):
            keys, rank = _keys_in(words[at + 2]), np.int64(words[at + 1])
            count = words[at + 2] ^ _ONE_DIGEST if words[at + 2] & _ONE_DIGEST else U(1)
            for key in range(keys):
                first, address = firsts[at + _HEADER + key], words[at] + U(key)
                source = ranks[first]
                if source < sources_below and (source != rank or address - addresses[first] >= U(width)):
                    if key and address == following and responses[found - 1, 2] == U(source):
                        responses[found - 1, 1] += count
                    else:
                        responses[found, 0], responses[found, 1], responses[found, 2] = address, count, U(source)
                        found += 1
                    following = address + count
            at += _HEADER + keys
    return responses[:found]


@kernel
def _earliest(words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find, for each key, the first word with that key; and for each such word, the least rank and address with it."""
    table = np.zeros(table_size(len(words)), np.uint32)
    mask = U(len(table) - 1)
    firsts, ranks, addresses = np.empty(len(words), np.int32), np.empty(len(words), np.int64), np.empty(len(words), U)
    at = np.int64(0)
    while at < len(words):
        keys, rank = _keys_in(words[at + 2]), np.int64(words[at + 1])
        for key in range(keys):
            word, address = at + _HEADER + key, words[at] + U(key)
            slot = find_slot(table, mask, words[word] >> U(8), words, words[word], U(0))
            first = int(table[slot]) - 1
            if first < 0:
                first, table[slot] = int(word), word + 1
                ranks[first], addresses[first] = rank, address
            elif rank < ranks[first] or (rank == ranks[first] and address < addresses[first]):
                ranks[first], addresses[first] = rank, address
            firsts[word] = first
        at += _HEADER + keys
    return firsts, ranks, addresses
