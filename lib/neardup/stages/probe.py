"""Which rows of a large corpus share a bucket with a small one.

The large one's band keys are kept in blocks, since the JVM would take longer over each row than the search does.
A block is a matrix of words, with a line for each row: the hash of its id, then its keys.
"""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.kernels.bloom import add_keys, rows_with_any_key
from neardup.kernels.grouping import as_words
from neardup.kernels.ragged import Ragged, from_arrow, to_arrow
from neardup.sql import union_of
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.components import Checkpoint

BLOCK_WORDS = 4096
# A filter goes through the driver, so it is at most 64 MB. At two keys a word, about 1 stray key in 20,000 passes.
MOST_FILTER_WORDS = 1 << 23
KEYS_A_WORD = 2
# Each filter costs a scan of the blocks. Past this many, one shuffle of them is cheaper.
MOST_FILTERS = 8


def key_blocks(signed: DataFrame, bands: int) -> DataFrame:
    block_words = max(1, BLOCK_WORDS // (bands + 1)) * (bands + 1)

    def pack(batches: Batches) -> Batches:
        for batch in batches:
            keys = from_arrow(batch["keys"], np.uint64).values.reshape(-1, bands)
            words = np.column_stack([as_words(numbers(batch["id_hash"])), keys]).reshape(-1)
            yield batch_of(block=to_arrow(Ragged(words, np.append(np.arange(0, len(words), block_words), len(words)))))

    return map_batches(signed.where("size > 0").selectExpr("xxhash64(id) as id_hash", "keys"), pack, "block binary")


def sharing_a_key(blocks: DataFrame, signed: DataFrame, rows: int, bands: int, checkpoint: Checkpoint) -> DataFrame:
    """The `id_hash` of every row in `blocks` that shares a key with one of the `rows` signed, and of a few others."""
    filters = math.ceil(rows * bands / KEYS_A_WORD / MOST_FILTER_WORDS) or 1
    if filters > MOST_FILTERS:
        wanted = _exploded(key_blocks(signed, bands), bands).select("key").distinct()
        return _exploded(blocks, bands).join(wanted, "key", "left_semi").select("id_hash").distinct()
    words = min(rows * bands // KEYS_A_WORD + 1, MOST_FILTER_WORDS)
    parts = (signed.where(F.pmod(F.xxhash64("id"), F.lit(filters)) == part) for part in range(filters))
    found = (_passing(blocks, _bloom_filter(part, words), bands) for part in parts)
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


def _bloom_filter(signed: DataFrame, size: int) -> bytes:
    def build(batches: Batches) -> Batches:
        words = np.zeros(size, np.uint64)
        for batch in batches:
            add_keys(words, from_arrow(batch["keys"], np.uint64).values)
        yield batch_of(words=pa.array([words.tobytes()]))

    built = map_batches(signed.where("size > 0").select("keys").coalesce(1), build, "words binary").collect()
    return bytes(built[0]["words"]) if built else bytes(8)


def _passing(blocks: DataFrame, bloom_filter: bytes, bands: int) -> DataFrame:
    def probe(batches: Batches) -> Batches:
        words = np.frombuffer(bloom_filter, np.uint64).copy()  # numpy gives its own arrays huge pages
        for lines in _lines(batches, bands):
            yield batch_of(id_hash=lines[rows_with_any_key(words, lines), 0].view(np.int64))

    return map_batches(blocks, probe, "id_hash long", wide="block")
