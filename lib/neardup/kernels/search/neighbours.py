"""How many rows are near each row of a sample."""

import numpy as np

from neardup.kernels.core.hash_table import HashTable, position_of
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.search.linking import ComparableRows, link_score
from neardup.kernels.search.measures import Measure, measuring_table, reaches

# A task compares only a bucket's first rows with the sample, which keeps the work linear. Where those match, more
# of them would change a row's chance of being dropped by under 2%. Where they do not, other bands find those that do.
MOST_COMPARED = 50


@kernel
def add_neighbours(
    sample: ComparableRows,
    others: ComparableRows,
    keys: np.ndarray,
    buckets: HashTable,
    members: Ragged,
    limits: np.ndarray,
    sizes: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Count the `others`, by their `keys`, into the `sizes` of the sample's buckets and the limits `reached`."""
    table, compared_with = measuring_table(sample.features), np.full(len(reached), -1)
    for other in range(len(keys)):
        for key in keys[other]:
            bucket = position_of(buckets, key)
            if bucket < 0:
                continue
            sizes[bucket] += 1
            if sizes[bucket] > MOST_COMPARED:
                continue
            for sampled in row_of(members, bucket):
                if compared_with[sampled] != other:
                    compared_with[sampled] = other
                    score = link_score(sample, sampled, others, other, table)
                    if not np.isnan(score):
                        for level in range(len(limits)):
                            reached[sampled, level] += reaches(Measure(sample.measure.kind, limits[level]), score)
