"""The exact score of pairs that are given by their values."""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.kernels.core.ragged import concatenated
from neardup.kernels.search.measures import measure_pairs
from neardup.methods.base import Method
from neardup.methods.signing import value_slices


def with_scores(pairs: DataFrame, method: Method) -> DataFrame:
    """Replace `value` and `other_value` by `size`, `other_size` and their exact `score`, NaN for an empty row."""
    others = pairs.drop("value", "other_value").schema

    def measure(batches: Batches) -> Batches:
        for batch in batches:
            ends = [
                method.features(some).words for end in ("value", "other_value") for _, some in value_slices(batch[end])
            ]
            features, scores = concatenated(ends), np.full(len(batch), np.nan)
            size, other_size = features.sizes.reshape(2, -1)
            filled = np.flatnonzero((size > 0) & (other_size > 0))
            scores[filled] = measure_pairs(method.measure.kind, features, filled, filled + len(batch))
            yield batch_of(**{name: batch[name] for name in names}, score=scores, size=size, other_size=other_size)

    names = others.names
    schema = StructType(list(others)).add("score", "double").add("size", "long").add("other_size", "long")
    return map_batches(pairs, measure, schema, wide="value other_value")
