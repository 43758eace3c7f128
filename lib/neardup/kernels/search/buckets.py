"""From band keys to buckets, and from buckets to groups of rows that may be linked.

A *band entry* is one word: 28 bits of a band key, whose top 12 chose its shard, over the row's 36-bit short digest.
Two keys or two short digests that agree by chance only add a candidate: some 30 million among a billion rows.
"""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.core.union_find import root_of, unite
from neardup.kernels.search.linking import ComparableRows, may_link

SHORT_DIGEST_BITS, NAME_BITS = U(36), U(28)
_SHORT_DIGEST = U((1 << 36) - 1)
# The name of every bucket that is too large to test each pair of sketches.
UNTESTED = U(0)


def short_digests(digest: np.ndarray, is_reference: np.ndarray | bool) -> np.ndarray:
    """Take the top bits of each digest. The last bit tells the reference's rows from the input's."""
    return digest.view(U) >> NAME_BITS & ~U(1) | np.asarray(is_reference, U)


@kernel
def band_entries(keys: np.ndarray, members: np.ndarray, shard_bits: int) -> Ragged:
    """Explode band keys: make an entry for each key of each row, in a block for each shard."""
    shift, starts = U(64 - shard_bits), np.zeros((1 << shard_bits) + 2, np.int64)
    for row in range(len(keys)):
        for band in range(keys.shape[1]):
            starts[(keys[row, band] >> shift) + U(2)] += 1
    starts = np.cumsum(starts)
    entries = np.empty(keys.size, U)
    for row in range(len(keys)):
        for band in range(keys.shape[1]):
            free = (keys[row, band] >> shift) + U(1)
            entries[U(starts[free])] = keys[row, band] << U(shard_bits) & ~_SHORT_DIGEST | members[row]
            starts[free] += 1
    return Ragged(entries, starts[:-1])


def bucket_members(shards: Ragged, across_sides: bool, largest_tested: int) -> np.ndarray:
    """Find the buckets of two or more different rows, and give two words for each member.

    The first is its short digest over the bucket's *name*, a hash of all its members, so that equal buckets give equal
    words. The second is the short digest of the bucket's least member.
    """
    entries = Ragged(shards.values.copy(), shards.offsets)
    for start, end in zip(entries.offsets, entries.offsets[1:]):
        entries.values[start:end].sort()
    return _members(entries, across_sides, largest_tested)


@kernel
def _members(shards: Ragged, across_sides: bool, largest_tested: int) -> np.ndarray:
    members, count = np.empty((len(shards.values), 2), U), 0
    for shard in range(len(shards.offsets) - 1):
        entries, end = row_of(shards, shard), 1
        while end < len(entries):
            least = entries[end - 1]
            if (entries[end] ^ least) >> SHORT_DIGEST_BITS:
                end += 1
                continue
            first, digest, references = count, U(0), np.int64(0)
            end -= 1
            while end < len(entries) and not (entries[end] ^ least) >> SHORT_DIGEST_BITS:
                if count == first or entries[end] != entries[end - 1]:
                    members[count, 0], members[count, 1] = entries[end] << NAME_BITS, least & _SHORT_DIGEST
                    digest += mix(entries[end] & _SHORT_DIGEST)
                    references += np.int64(entries[end] & U(1))
                    count += 1
                end += 1
            if count - first == 1 or (across_sides and references in (0, count - first)):
                count = first
            for member in range(first, count):
                members[member, 0] |= (
                    digest >> SHORT_DIGEST_BITS | U(1) if count - first <= largest_tested else UNTESTED
                )
            end += 1
    return members[:count]


@kernel
def merge_buckets(
    members: ComparableRows, buckets: Ragged, is_tested: np.ndarray, labels: np.ndarray, parent: np.ndarray
) -> None:
    """Unite the members of a bucket whose sketches allow a link. Two with equal `labels` cannot be linked.

    `parent` starts out joining the members that are one row, and ends up naming each member's group.
    """
    for bucket in range(len(buckets.offsets) - 1):
        rows = row_of(buckets, bucket)
        for later in range(1, len(rows)):
            a = rows[later]
            if not is_tested[a]:
                unite(parent, a, rows[0])
                continue
            root = root_of(parent, a)
            for b in rows[:later]:
                if parent[b] != root and labels[a] != labels[b] and may_link(members, a, members, b):
                    unite(parent, a, b)
                    root = root_of(parent, a)
    for member in range(len(parent)):
        parent[member] = root_of(parent, member)
