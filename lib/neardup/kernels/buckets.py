"""Find the keys that several rows share, without handling one band key at a time in the JVM.

An entry is three words: a key, a tag and a row. Entries with equal key and tag stand for equal rows.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.bits import mix
from neardup.kernels.grouping import as_words, first_equal
from neardup.kernels.jit import kernel
from neardup.kernels.ragged import Ragged

KEY, TAG, ROW = range(3)
ENTRY_WORDS = 3
# For each row: a line of keys, its tag and its number.
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]


class Members(NamedTuple):
    """One line for each distinct row in each bucket of two or more."""

    key: np.ndarray
    node: np.ndarray
    bucket_size: np.ndarray
    hub: np.ndarray  # the smallest node in the bucket
    last: np.ndarray  # the largest


def pack_entries(keys: np.ndarray, tags: np.ndarray, rows: np.ndarray, parts: int) -> Ragged:
    """One entry for each of a row's keys, in one block for each part of the key space."""
    return Ragged(*_scatter(as_words(keys), as_words(tags), as_words(rows), parts))


@kernel
def _scatter(keys: np.ndarray, tags: np.ndarray, rows: np.ndarray, parts: int) -> tuple[np.ndarray, np.ndarray]:
    part_of = np.empty(keys.shape, np.uint32)
    offsets = np.zeros(parts + 1, np.int64)
    for row in range(len(keys)):
        for band in range(keys.shape[1]):
            part_of[row, band] = ((mix(keys[row, band]) >> np.uint64(32)) * np.uint64(parts)) >> np.uint64(32)
            offsets[part_of[row, band] + 1] += ENTRY_WORDS
    free = np.empty(parts, np.int64)
    for part in range(parts):
        free[part] = offsets[part]
        offsets[part + 1] += offsets[part]
    words = np.empty(offsets[parts], np.uint64)
    for row in range(len(keys)):
        for band in range(keys.shape[1]):
            at = free[part_of[row, band]]
            words[at + KEY], words[at + TAG], words[at + ROW] = keys[row, band], tags[row], rows[row]
            free[part_of[row, band]] = at + ENTRY_WORDS
    return words, offsets


def collapse(keys: np.ndarray, tags: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each distinct key and tag: its first position, its smallest row, and whether it repeats."""
    first = first_equal(keys, tags)
    is_first = first == np.arange(len(first))
    later = np.flatnonzero(~is_first)
    smallest, repeats = rows.astype(np.int64), np.zeros(len(first), bool)
    np.minimum.at(smallest, first[later], smallest[later])
    repeats[first[later]] = True
    distinct = np.flatnonzero(is_first)
    return distinct, smallest[distinct], repeats[distinct]


def bucket_members(entries: np.ndarray) -> Members:
    """Drop the buckets that hold only one distinct row. The smallest of equal rows stands for them, as their node."""
    keys, tags, rows = entries[_in_mixed_bucket(entries, first_equal(entries[:, KEY]))].T
    distinct, nodes, _ = collapse(keys, tags, rows)
    keys = keys[distinct]
    bucket = first_equal(keys)
    hub, last = nodes.copy(), nodes.copy()
    np.minimum.at(hub, bucket, nodes)
    np.maximum.at(last, bucket, nodes)
    return Members(keys.view(np.int64), nodes, np.bincount(bucket)[bucket], hub[bucket], last[bucket])


@kernel
def _in_mixed_bucket(entries: np.ndarray, bucket: np.ndarray) -> np.ndarray:
    mixed = np.zeros(len(entries), np.bool_)
    for position in range(len(entries)):
        if entries[position, TAG] != entries[bucket[position], TAG]:
            mixed[bucket[position]] = True
    for position in range(len(entries)):
        mixed[position] = mixed[bucket[position]]
    return mixed


def keyed_by_members(members: Members) -> Entries:
    """The same buckets, each under a digest of its nodes, so that those with the same nodes become one."""
    return _digests(as_words(members.node), first_equal(members.key))[:, None], members.node, members.node


@kernel
def _digests(nodes: np.ndarray, bucket: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(nodes), np.uint64)
    for position in range(len(nodes)):
        sums[bucket[position]] += mix(~nodes[position])  # inverted, since row 0 would add nothing
    for position in range(len(nodes)):
        sums[position] = sums[bucket[position]]
    return sums
