"""From band keys to buckets, and from buckets to groups of rows that may be linked.

An entry is one word: 28 bits of a band key, whose top 12 chose its part, over a 36-bit tag that is equal for copies.
Two keys or two tags that agree by chance only add candidates, about one for each 30 rows in a billion.
"""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.core.union_find import root_of, unite
from neardup.kernels.search.linking import ComparableRows, may_link
from neardup.kernels.search.measures import row_of

SHORT_DIGEST_BITS, NAME_BITS = U(36), U(28)
_TAG = U((1 << 36) - 1)
# The name of every bucket that is too large to test each pair of sketches.
UNTESTED = U(0)


def short_digests(identity: np.ndarray, is_reference: np.ndarray | bool) -> np.ndarray:
    return identity.view(U) >> NAME_BITS & ~U(1) | np.asarray(is_reference, U)


@kernel
def band_entries(keys: np.ndarray, tags: np.ndarray, part_bits: int) -> Ragged:
    """An entry for each key of each row, in a block for each part."""
    shift, starts = U(64 - part_bits), np.zeros((1 << part_bits) + 2, np.int64)
    for row in range(len(keys)):
        for band in range(keys.shape[1]):
            starts[(keys[row, band] >> shift) + U(2)] += 1
    starts = np.cumsum(starts)
    entries = np.empty(keys.size, U)
    for row in range(len(keys)):
        for band in range(keys.shape[1]):
            free = (keys[row, band] >> shift) + U(1)
            entries[U(starts[free])] = keys[row, band] << U(part_bits) & ~_TAG | tags[row]
            starts[free] += 1
    return Ragged(entries, starts[:-1])


def bucket_members(parts: Ragged, across_sides: bool, largest_tested: int) -> np.ndarray:
    """Two words for each distinct tag in each bucket of two or more: the tag over the bucket's name, and its hub.

    The hub is the bucket's least tag. The name is a digest of all its tags, so equal buckets give equal members.
    """
    entries = Ragged(parts.values.copy(), parts.offsets)
    for start, end in zip(entries.offsets, entries.offsets[1:]):
        entries.values[start:end].sort()
    return _members(entries, across_sides, largest_tested)


@kernel
def _members(parts: Ragged, across_sides: bool, largest_tested: int) -> np.ndarray:
    members, count = np.empty((len(parts.values), 2), U), 0
    for part in range(len(parts.offsets) - 1):
        entries, end = row_of(parts, part), 1
        while end < len(entries):
            hub = entries[end - 1]
            if (entries[end] ^ hub) >> SHORT_DIGEST_BITS:
                end += 1
                continue
            first, digest, references = count, U(0), np.int64(0)
            end -= 1
            while end < len(entries) and not (entries[end] ^ hub) >> SHORT_DIGEST_BITS:
                if count == first or entries[end] != entries[end - 1]:
                    members[count, 0], members[count, 1] = entries[end] << NAME_BITS, hub & _TAG
                    digest += mix(entries[end] & _TAG)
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
    members: ComparableRows, buckets: Ragged, is_tested: np.ndarray, sides: np.ndarray, parent: np.ndarray
) -> None:
    """Unite the members of a bucket that are on different `sides` and whose sketches allow a link.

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
                if parent[b] != root and sides[a] != sides[b] and may_link(members, a, members, b):
                    unite(parent, a, b)
                    root = root_of(parent, a)
    for member in range(len(parent)):
        parent[member] = root_of(parent, member)
