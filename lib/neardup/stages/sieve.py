"""Bloom filters that travel in a plan, so that rows which nobody wants are dropped where they are read."""

import math
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.workspace import Checkpoint
from neardup.kernels.bloom import add_keys, rows_with_any_key
from neardup.kernels.grouping import as_words
from neardup.kernels.ragged import from_arrow
from neardup.sql import union_of
from neardup.stages.batches import Batches, batch_of, map_batches, numbers

# A filter goes through the driver, so it is at most 64 MB.
MOST_FILTER_WORDS = 1 << 23
# About one stray in 20 passes a filter this full.
HASHES_A_WORD = 8


def bloom_filter(keys: DataFrame, words: int) -> bytes:
    """`keys` has one column, of well-mixed longs or of packed words."""

    def build(batches: Batches) -> Batches:
        bits = np.zeros(words, np.uint64)
        for column in (batch[0] for batch in batches):
            is_packed = not pa.types.is_integer(column.type)
            add_keys(bits, from_arrow(column, np.uint64).values if is_packed else as_words(numbers(column)))
        yield batch_of(words=pa.array([bits.tobytes()]))

    built = map_batches(keys.coalesce(1), build, "words binary").collect()
    return bytes(built[0]["words"]) if built else bytes(8)


def sifted(rows: DataFrame, id_hashes: DataFrame, count: int, checkpoint: Checkpoint) -> DataFrame:
    """The rows whose `id_hash` is among about `count`, and a few others. Each 67 million cost a scan of the rows."""
    filters = math.ceil(count / HASHES_A_WORD / MOST_FILTER_WORDS) or 1
    found = []
    for number in range(filters):
        share = F.pmod("id_hash", F.lit(filters)) == number
        bits = bloom_filter(id_hashes.where(share), min(count // 2 + 1, MOST_FILTER_WORDS))
        passing = map_batches(rows.where(share), partial(_passing, bits), rows.schema, wide="value")
        # Spark Connect takes no plan over 128 MB.
        found.append(checkpoint(f"sifted-{number}", passing)[0] if filters > 1 else passing)
    return union_of(found)


def _passing(bits: bytes, batches: Batches) -> Batches:
    words = np.frombuffer(bits, np.uint64).copy()
    for batch in batches:
        hashes = as_words(numbers(batch["id_hash"]))
        yield batch.filter(rows_with_any_key(words, hashes.reshape(-1, 1)))
