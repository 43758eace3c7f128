"""How many rows hold each shingle, from which weights are fitted."""

from collections.abc import Iterable

import numpy as np
from pyspark.sql import DataFrame

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.engine.blocks import BLOCKS, blocks_of, map_shards, shard_of
from neardup.kernels.core.grouping import first_equal
from neardup.kernels.core.ragged import Ragged
from neardup.methods.signing import value_slices
from neardup.methods.text.shingling import Shingler
from neardup.stages.blocks.layout import record_type, records

# Stands in for a shingle, and counts the rows that have any. No count is greater, and it sorts first among equals.
ALL_ROWS = -(2**63)
# A task adds up its own counts until it holds this many shingles.
MOST_HELD = 1 << 18
COUNTED = record_type("shingle", "count")


def shingle_counts(rows: DataFrame, shingler: Shingler, partitions: int) -> DataFrame:
    """Count, for each `shingle` that several rows hold in their `value`, the rows that hold it."""

    def count(batches: Batches) -> Batches:
        held = np.empty(0, COUNTED)
        for batch in batches:
            for _, values in value_slices(batch["value"]):
                words = shingler.features(values, tie=False).words
                shingles = np.append(ALL_ROWS, words.values.view(np.int64))
                counts = np.append(np.count_nonzero(words.sizes), np.ones(len(words.values), np.int64))
                held = _added_up(np.concatenate([held, records(COUNTED, shingle=shingles, count=counts)]))
                if len(held) > MOST_HELD:
                    yield blocks_of(held, shard_of(held["shingle"]))
                    held = held[:0]
        yield blocks_of(held, shard_of(held["shingle"]))

    def add_up(chunks: Iterable[Ragged]) -> Batches:
        for words, _ in chunks:
            totals = _added_up(words.view(COUNTED))
            yield batch_of(**{name: totals[name][totals["count"] > 1] for name in ("shingle", "count")})

    return map_shards(map_batches(rows, count, BLOCKS, wide="value"), partitions, add_up, "shingle long, count long")


def _added_up(counted: np.ndarray) -> np.ndarray:
    totals = np.bincount(first_equal(counted["shingle"]), counted["count"], len(counted)).astype(np.int64)
    return records(COUNTED, shingle=counted["shingle"][totals > 0], count=totals[totals > 0])
