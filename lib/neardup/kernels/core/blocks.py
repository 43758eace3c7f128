"""Packing records into the blocks of engine/blocks.py, and out of them."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged


@kernel
def gather_by_shard(records: Ragged, shards: np.ndarray, shard_count: int) -> Ragged:
    """Concatenate each shard's records, in their order: a counting sort."""
    starts = np.zeros(shard_count + 1, np.int64)
    for record in range(len(shards)):
        starts[shards[record] + 1] += records.offsets[record + 1] - records.offsets[record]
    starts = np.cumsum(starts)
    words, free = np.empty(starts[-1], U), starts[:-1].copy()
    for record in range(len(shards)):
        first, size = U(records.offsets[record]), records.offsets[record + 1] - records.offsets[record]
        at = U(free[shards[record]])
        for word in range(size):
            words[at + U(word)] = records.values[first + U(word)]
        free[shards[record]] += size
    return Ragged(words, starts)


@kernel
def checksums(blocks: Ragged) -> np.ndarray:
    sums = np.empty(len(blocks.offsets) - 1, U)
    for block in range(len(sums)):
        total = U(0)
        for position in range(blocks.offsets[block], blocks.offsets[block + 1]):
            total = (total << U(5) | total >> U(59)) + mix(blocks.values[U(position)])
        sums[block] = mix(total)
    return sums


@kernel
def with_tails(heads: np.ndarray, tails: Ragged) -> Ragged:
    """Pack records that tell their own length: a row of `heads`, a count of bytes, and the bytes in whole words."""
    width = heads.shape[1]
    words = np.zeros(heads.size + 2 * len(heads) + (tails.offsets[-1] - tails.offsets[0]) // 8, U)
    as_bytes, offsets = words.view(np.uint8), np.zeros(len(heads) + 1, np.int64)
    for record in range(len(heads)):
        at, first, size = offsets[record], tails.offsets[record], tails.offsets[record + 1] - tails.offsets[record]
        for word in range(width):
            words[at + word] = heads[record, word]
        words[at + width] = size
        for byte in range(size):
            as_bytes[U(8 * (at + width + 1) + byte)] = tails.values[U(first + byte)]
        offsets[record + 1] = at + width + 1 + (size + 7) // 8
    return Ragged(words, offsets)


@kernel
def heads_and_tails(words: np.ndarray, width: int) -> tuple[np.ndarray, Ragged]:
    """Unpack what `with_tails` packed."""
    most = len(words) // (width + 1)
    heads, offsets = np.empty((most, width), U), np.zeros(most + 1, np.int64)
    as_bytes, tails = words.view(np.uint8), np.empty(8 * len(words), np.uint8)
    signed, at, record = words.view(np.int64), 0, 0
    while at < len(words):
        size = signed[at + width]
        for word in range(width):
            heads[record, word] = words[at + word]
        for byte in range(size):
            tails[U(offsets[record] + byte)] = as_bytes[U(8 * (at + width + 1) + byte)]
        offsets[record + 1] = offsets[record] + size
        at += width + 1 + (size + 7) // 8
        record += 1
    return heads[:record], Ragged(tails, offsets[: record + 1])
