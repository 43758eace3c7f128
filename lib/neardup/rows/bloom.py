"""Bloom filters that travel in a plan, so that rows which nobody wants are dropped where they are read."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, batch_of, map_batches, numbers
from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.kernels.core.bloom import NO_KEYS, add_keys, rows_with_any_key
from neardup.kernels.core.grouping import as_words
from neardup.kernels.core.ragged import from_arrow
from neardup.sql.columns import union_of

BLOOM_KEY = "bloom_key"
# A filter goes through the driver, so it is at most 64 MB.
MOST_FILTER_WORDS = 1 << 23
# A filter this full has one false positive in 20,000, or one in 20.
PRECISE_KEYS_A_WORD, KEYS_A_WORD = 2, 8


class BloomFilter(NamedTuple):
    words: bytes
    sorted_keys: bytes  # where they are given, there is no false positive

    def test(self) -> Callable[[np.ndarray], np.ndarray]:
        """In a task, make the test of which rows of a matrix hold one of the keys."""
        # Copies, because numpy gives its own arrays huge pages.
        words, keys = (np.frombuffer(piece, np.uint64).copy() for piece in self)
        return lambda rows: rows_with_any_key(words, rows, keys)


def filters_for(keys: int, is_precise: bool) -> int:
    return math.ceil(keys / (PRECISE_KEYS_A_WORD if is_precise else KEYS_A_WORD) / MOST_FILTER_WORDS) or 1


def scan_with_filters(
    workspace: Workspace, keys: Counted, scan: Callable[[BloomFilter, Column], DataFrame], is_precise: bool = False
) -> DataFrame:
    """Stack what `scan` finds with each filter that the keys need: one for each 67 million, or 17 if precise.

    `keys` has `BLOOM_KEY`: well-mixed longs, or blocks of them. `scan` also gets the test for a filter's share of it.
    """
    filters, found = filters_for(keys.rows, is_precise), []
    words = min(keys.rows // PRECISE_KEYS_A_WORD + 1, MOST_FILTER_WORDS)
    for number in range(filters):
        is_in_share = F.pmod(F.xxhash64(BLOOM_KEY), F.lit(filters)) == number
        bloom = _filter_of(keys.frame.where(is_in_share), words, is_precise and keys.rows <= MOST_FILTER_WORDS)
        passing = scan(bloom, is_in_share)
        # A plan may hold 128 MB at most, and so only one filter.
        found.append(workspace.save("passing", passing).frame if filters > 1 else passing)
    return union_of(found)


def _filter_of(keys: DataFrame, words: int, keeps_keys: bool) -> BloomFilter:
    def build(batches: Batches) -> Batches:
        bits, kept = np.zeros(words, np.uint64), [NO_KEYS]
        for column in (batch[BLOOM_KEY] for batch in batches):
            is_packed = not pa.types.is_integer(column.type)
            add_keys(bits, some := from_arrow(column, np.uint64).values if is_packed else as_words(numbers(column)))
            kept += [some] * keeps_keys
        yield batch_of(words=pa.array([bits.tobytes()]), keys=pa.array([np.sort(np.concatenate(kept)).tobytes()]))

    built = map_batches(keys.repartition(1), build, "words binary, keys binary").collect()
    return BloomFilter(*map(bytes, built[0])) if built else BloomFilter(bytes(8), b"")
