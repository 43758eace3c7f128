"""How many rows hold each shingle."""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.kernels.grouping import first_equal
from neardup.methods.shingling import Shingler
from neardup.stages.batches import Batches, batch_of, map_batches
from neardup.stages.features import value_slices

# Stands in for a shingle, and counts the rows that have any. No count is greater, and it sorts first among equals.
ALL_ROWS = -(2**63)
# A task adds up its own counts until it holds this many shingles.
MOST_HELD = 1 << 17


def shingle_counts(rows: DataFrame, shingler: Shingler) -> DataFrame:
    """`shingle` and `count`, from `value`."""

    def count(batches: Batches) -> Batches:
        shingles, counts = np.empty((2, 0), np.int64)
        for batch in batches:
            for _, values in value_slices(batch["value"]):
                words = shingler.features(values, tie=False).words
                shingles = np.concatenate([shingles, [ALL_ROWS], words.values.view(np.int64)])
                counts = np.concatenate([counts, [np.count_nonzero(words.sizes)], np.ones(len(words.values), np.int64)])
                totals = np.bincount(first_equal(shingles), counts, len(shingles)).astype(np.int64)
                shingles, counts = shingles[totals > 0], totals[totals > 0]
                if len(shingles) > MOST_HELD:
                    yield batch_of(shingle=shingles, count=counts)
                    shingles, counts = np.empty((2, 0), np.int64)
        yield batch_of(shingle=shingles, count=counts)

    partial = map_batches(rows, count, "shingle long, count long", wide="value")
    return partial.groupBy("shingle").agg(F.sum("count").alias("count"))
