"""Explode band keys and keep only the buckets that hold two different rows.

Most buckets have one member, and the JVM would spend most of the job on them. So keys cross the shuffle in packed
blocks. Digests and id hashes travel the same way, which finds copies and repeated ids at no further shuffle.
Close rows share most of their buckets, so a second, smaller shuffle leaves one of the buckets that hold the same rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.kernels.buckets import (
    ENTRY_WORDS,
    Entries,
    Members,
    bucket_members,
    collapse,
    keyed_by_members,
    pack_entries,
)
from neardup.kernels.ragged import from_arrow, to_arrow
from neardup.methods.base import Method
from neardup.stages.batches import Batches, batch_of, map_batches, numbers

# In a match, reference rows are numbered from here and input rows below.
FIRST_REFERENCE = 1 << 62
ENTRIES_A_FLUSH = 1_000_000
BLOCKS = "part int, kind byte, block binary"
SHARED = "kind byte, key long, tag long, node long, bucket_size long"


class Kind(IntEnum):
    """What a line of `shared_keys` says."""

    BUCKET = 0  # `node` is in the bucket `key`, whose smallest node is `tag`
    COPIES = 1  # several rows have the identity `key` and the content `tag`, and `node` stands for them
    REPEATED_ID = 2  # several ids have the hash `key`
    TALLY = 3  # `node` rows were read

    def lines(self) -> Column:
        return F.col("kind") == self.value


def shuffled_bytes(rows: int, method: Method) -> int:
    return rows * (method.bands + 2) * ENTRY_WORDS * 8


def shared_keys(signed: DataFrame, method: Method, partitions: int, across_sides: bool = False) -> DataFrame:
    """`signed` has `id_hash` for `id`. With `across_sides`, a bucket must hold an input and a reference row."""
    # Several parts a partition even out the load, and each part's hash table stays in cache.
    parts = max(4 * partitions, min(16 * partitions, 512))
    narrow = signed.select("row", "id_hash", "size", "identity", "content", "keys")
    blocks = map_batches(narrow, lambda batches: _pack(batches, method.bands, parts), BLOCKS)
    shared = map_batches(
        blocks.repartition(partitions, "part"),
        lambda batches: _find_shared(batches, parts, across_sides),
        BLOCKS,
        wide="block",
    )
    return map_batches(shared.repartition(partitions, "part"), _lines, SHARED, wide="block")


def _pack(batches: Batches, bands: int, parts: int) -> Batches:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) * bands >= ENTRIES_A_FLUSH:
            yield from _blocks(_entries(pa.Table.from_batches(held), bands), parts)
            held = []
    if held:
        yield from _blocks(_entries(pa.Table.from_batches(held), bands), parts)


def _blocks(entries_by_kind: Iterable[tuple[int, Entries]], parts: int) -> Batches:
    for kind, entries in entries_by_kind:
        blocks = pack_entries(*entries, parts)
        filled = np.flatnonzero(blocks.sizes)
        block = to_arrow(blocks._replace(offsets=np.append(blocks.offsets[filled], blocks.offsets[-1])))
        yield batch_of(part=filled.astype(np.int32), kind=np.full(len(filled), kind, np.int8), block=block)


def _entries(signed: pa.Table, bands: int) -> Iterator[tuple[Kind, Entries]]:
    """Equal rows are collapsed here already, so that a million copies do not all reach one partition."""
    row, id_hash, size, identity, content = (numbers(column) for column in signed.columns[:5])
    yield Kind.TALLY, (row[:1, None], row[:1], np.array([len(row)]))

    distinct, _, repeats = collapse(id_hash, id_hash, row)
    sent = id_hash[np.concatenate([distinct, distinct[repeats]])]
    yield Kind.REPEATED_ID, (sent[:, None], sent, np.zeros_like(sent))

    filled = np.flatnonzero(size)
    distinct, node, repeats = collapse(identity[filled], content[filled], row[filled])
    distinct = filled[distinct]
    sent = np.concatenate([distinct, distinct[repeats]])
    yield Kind.COPIES, (identity[sent, None], content[sent], np.concatenate([node, node[repeats]]))

    keys = from_arrow(signed["keys"], np.uint64).values.reshape(-1, bands)
    yield Kind.BUCKET, (keys[distinct], content[distinct], node)


def _unpacked(batches: Batches) -> Iterator[tuple[int, np.ndarray]]:
    """All entries of one part and kind at a time."""
    blocks: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
    for batch in batches:
        words, offsets = from_arrow(batch["block"], np.uint64)
        names = zip(batch["part"].to_pylist(), batch["kind"].to_pylist())
        for name, block in zip(names, np.split(words, offsets[1:-1])):
            blocks[name].append(block)
    while blocks:
        (_, kind), pieces = blocks.popitem()
        yield kind, np.concatenate(pieces).reshape(-1, ENTRY_WORDS)


def _find_shared(batches: Batches, parts: int, across_sides: bool) -> Batches:
    found: dict[int, list[Entries]] = defaultdict(list)
    for kind, entries in _unpacked(batches):
        keys, tags, rows = entries.view(np.int64).T
        if kind == Kind.BUCKET:
            members = bucket_members(entries)
            if across_sides:
                mixed = (members.hub < FIRST_REFERENCE) & (members.last >= FIRST_REFERENCE)
                members = Members(*(column[mixed] for column in members))
            found[kind].append(keyed_by_members(members))
        elif kind == Kind.TALLY:
            found[kind].append((keys[:, None], tags, rows))
        else:
            distinct, node, repeats = collapse(keys, tags, rows)
            repeated = distinct[repeats]
            found[kind].append((keys[repeated, None], tags[repeated], node[repeats]))
    for kind in list(found):
        keys, tags, rows = map(np.concatenate, zip(*found.pop(kind)))
        yield from _blocks([(kind, (keys, tags, rows))], parts)


def _lines(batches: Batches) -> Batches:
    for kind, entries in _unpacked(batches):
        if kind == Kind.BUCKET:
            key, node, size, tag, _ = bucket_members(entries)
        else:
            (key, tag, node), size = entries.view(np.int64).T, np.zeros(len(entries), np.int64)
        yield batch_of(kind=np.full(len(key), kind, np.int8), key=key, tag=tag, node=node, bucket_size=size)


def members_of_buckets(shared: DataFrame) -> DataFrame:
    return shared.where(Kind.BUCKET.lines()).select("key", F.col("tag").alias("hub"), "node", "bucket_size")


def with_nodes(signed: DataFrame, shared: DataFrame, join_hint: str = "shuffle_hash") -> DataFrame:
    """Add `node`, the row that stands for each row and its copies, and `has_copies`."""
    copies = shared.where(Kind.COPIES.lines()).selectExpr("key as identity", "tag as content", "node")
    found = signed.where("size > 0").join(copies.hint(join_hint), ["identity", "content"], "left")
    return found.withColumns({"has_copies": F.expr("node is not null"), "node": F.coalesce("node", "row")})
