"""Narrow a large corpus to the rows that may share a bucket with a small one, in one scan and with no shuffle."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.kernels.bloom import add_keys, rows_with_any_key
from neardup.kernels.ragged import from_arrow
from neardup.stages.batches import Batches, batch_of, map_batches

# The filter goes through the driver, so it is at most 64 MB. At two keys a word, 1 stray key in 3,000 passes.
MOST_FILTER_WORDS = 1 << 23
KEYS_A_WORD = 2


def can_probe_for(rows: int, bands: int) -> bool:
    return rows * bands <= KEYS_A_WORD * MOST_FILTER_WORDS


def sharing_a_key(large: DataFrame, small: DataFrame, small_rows: int, bands: int, columns: list[str]) -> DataFrame:
    """`columns` of every row of `large` that shares a band key with `small`, and of a few that do not."""
    size = 1 << (small_rows * bands // KEYS_A_WORD).bit_length()

    def build(batches: Batches) -> Batches:
        words = np.zeros(min(size, MOST_FILTER_WORDS), np.uint64)
        for batch in batches:
            add_keys(words, from_arrow(batch["keys"], np.uint64).values)
        yield batch_of(words=pa.array([words.tobytes()]))

    built = map_batches(small.where(F.col("size") > 0).select("keys").coalesce(1), build, "words binary").collect()
    packed = bytes(built[0]["words"]) if built else bytes(8)

    def probe(batches: Batches) -> Batches:
        words = np.frombuffer(bytearray(packed), np.uint64)
        for batch in batches:
            keys = from_arrow(batch["keys"], np.uint64).values.reshape(-1, bands)
            yield batch.select(columns).filter(pa.array(rows_with_any_key(words, keys)))

    filled = large.where(F.col("size") > 0)
    return map_batches(filled.select(*dict.fromkeys([*columns, "keys"])), probe, filled.select(*columns).schema)
