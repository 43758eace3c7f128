"""Which rows of a large corpus share a bucket with a small one.

Band keys are kept in blocks, since the JVM would take longer over each row than the search does.
A block is a matrix of words, with a line for each row: the hash of its id, then its keys, or else its code.
"""

import math
from collections.abc import Iterator

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Checkpoint
from neardup.kernels.bloom import NO_KEYS, add_keys, rows_with_any_key
from neardup.kernels.grouping import as_words
from neardup.kernels.ragged import Ragged, from_arrow, to_arrow, writable
from neardup.methods.base import Method
from neardup.sql import union_of
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.features import Signed, Signing, keys_and_sketch, sign_values
from neardup.stages.sieve import MOST_FILTER_WORDS, bloom_filter
from neardup.stages.sign import id_hash

BLOCK_WORDS = 4096
# At two keys a word, about 1 stray key in 20,000 passes.
KEYS_A_WORD = 2
# Each filter costs a scan of the blocks. Past this many, one shuffle of them is cheaper.
MOST_FILTERS = 8


def key_blocks(rows: DataFrame, method: Method, signing: Signing = keys_and_sketch) -> DataFrame:
    """From `id`, `value` and `within`. Signed `for_search`, a method that has codes gives those."""

    def pack(batches: Batches) -> Batches:
        for batch in batches:
            parts = sign_values(batch["value"], numbers(batch["within"]), method, signing)
            signed = Signed.joined([part.only_sizes() for part in parts])
            hashes, keys = as_words(numbers(batch["id_hash"])), signed.keys if signed.keys.shape[1] else signed.sketch
            lines = np.column_stack([hashes, keys])[signed.features.sizes > 0]
            starts = np.arange(0, len(lines), max(1, BLOCK_WORDS // lines.shape[1])) * lines.shape[1]
            yield batch_of(block=to_arrow(Ragged(lines.reshape(-1), np.append(starts, lines.size))))

    return map_batches(rows.select(id_hash().alias("id_hash"), "value", "within"), pack, "block binary", wide="value")


def sharing_a_key(blocks: DataFrame, wanted: DataFrame, rows: int, bands: int, checkpoint: Checkpoint) -> DataFrame:
    """The `id_hash` of every row in `blocks` that shares a key with the `rows` in `wanted`, and of a few others.

    A stray brings its whole cluster along, so keys that fit in a plan go there themselves, and let none pass.
    """
    if rows * (bands + 1) <= MOST_FILTER_WORDS:
        lines = np.frombuffer(b"".join(line["block"] for line in wanted.collect()), np.uint64).reshape(-1, bands + 1)
        keys = np.sort(lines[:, 1:], axis=None)
        add_keys(bits := np.zeros(len(keys) // KEYS_A_WORD + 1, np.uint64), keys)
        return _passing(blocks, bits.tobytes(), bands, keys)
    filters = math.ceil(rows * bands / KEYS_A_WORD / MOST_FILTER_WORDS) or 1
    if filters > MOST_FILTERS:
        distinct = _exploded(wanted, bands).select("key").distinct()
        return _exploded(blocks, bands).join(distinct, "key", "left_semi").select("id_hash").distinct()
    words = min(rows * bands // KEYS_A_WORD + 1, MOST_FILTER_WORDS)
    parts = (wanted.where(F.pmod(F.xxhash64("block"), F.lit(filters)) == part) for part in range(filters))
    found = (_passing(blocks, bloom_filter(part, words), bands) for part in parts)
    if filters > 1:  # a filter travels in its plan, and Spark Connect takes no plan over 128 MB
        found = (checkpoint(f"passing-{number}", passing)[0] for number, passing in enumerate(found))
    return union_of(found)


def _lines(batches: Batches, bands: int) -> Iterator[np.ndarray]:
    return (from_arrow(batch["block"], np.uint64).values.reshape(-1, bands + 1) for batch in batches)


def _exploded(blocks: DataFrame, bands: int) -> DataFrame:
    def explode(batches: Batches) -> Batches:
        for lines in _lines(batches, bands):
            yield batch_of(id_hash=lines[:, 0].repeat(bands).view(np.int64), key=lines[:, 1:].ravel().view(np.int64))

    return map_batches(blocks, explode, "id_hash long, key long", wide="block")


def _passing(blocks: DataFrame, bits: bytes, bands: int, exact: np.ndarray = NO_KEYS) -> DataFrame:
    def probe(batches: Batches) -> Batches:
        words = np.frombuffer(bits, np.uint64).copy()  # numpy gives its own arrays huge pages
        for lines in _lines(batches, bands):
            yield batch_of(id_hash=lines[rows_with_any_key(words, lines, writable(exact)), 0].view(np.int64))

    return map_batches(blocks, probe, "id_hash long", wide="block")
