"""Count the neighbours that a sample of rows has among all rows, in one task's share of them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from neardup.chunks import chunked
from neardup.engine.batches import CHUNK_BYTES, Batches, batch_of, numbers
from neardup.kernels.core.bloom import NO_KEYS, add_keys, rows_with_any_key
from neardup.kernels.core.grouping import as_words, ragged_by
from neardup.kernels.core.hash_table import HashTable, hash_table
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.neighbours import add_neighbours
from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, sign_features, sign_values


class SampleBuckets:
    """The sample's buckets under one method's bands. A last band, the row's digest, holds its copies."""

    def __init__(self, sample: SignedBatch, method: Method, thresholds: Sequence[float]) -> None:
        self.method, self.thresholds = method, np.array(thresholds, float)
        self.sample = sign_features(sample.features, sample.scope, method)
        keys = _keys_and_digest(self.sample)
        self.keys, buckets = np.unique(keys, return_inverse=True)
        self.buckets = buckets.reshape(keys.shape)

    def zero_counts(self) -> np.ndarray:
        return np.zeros(len(self.keys) + len(self.buckets) * len(self.thresholds), np.int64)

    def split(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split counts into each bucket's size, and each sampled row's neighbours by threshold, itself included."""
        return counts[: len(self.keys)], counts[len(self.keys) :].reshape(-1, len(self.thresholds))

    @cached_property
    def _lookup(self) -> tuple[HashTable, Ragged]:
        """The bucket of each key, and its sampled rows. Each task builds them, which is quicker than sending them."""
        entries = ragged_by(self.buckets.ravel(), len(self.keys))
        return hash_table(self.keys), Ragged(entries.values // (self.method.bands + 1), entries.offsets)

    def count(self, signed: SignedBatch, counts: np.ndarray) -> None:
        sample, others = self.sample.comparable(self.method), signed.comparable(self.method)
        add_neighbours(sample, others, _keys_and_digest(signed), *self._lookup, self.thresholds, *self.split(counts))


def _keys_and_digest(rows: SignedBatch) -> np.ndarray:
    return np.column_stack([rows.keys, as_words(rows.digest)])


def count_neighbours(batches: Batches, searches: Sequence[SampleBuckets]) -> Batches:
    """Yield `search`, `position` and `count` for each count above zero. The first search has the loosest bands."""
    totals = [search.zero_counts() for search in searches]
    for signed in _sharing_a_band(batches, searches[0]):
        for search, counts in zip(searches, totals):
            own = signed if search is searches[0] else sign_features(signed.features, signed.scope, search.method)
            search.count(own, counts)
    for number, counts in enumerate(totals):
        found = np.flatnonzero(counts)
        yield batch_of(search=np.full(len(found), number), position=found, count=counts[found])


def _sharing_a_band(batches: Batches, search: SampleBuckets) -> Iterator[SignedBatch]:
    """Sign rows, and yield in chunks the few that pass a Bloom filter of the sample's band keys."""
    bloom = np.zeros(1 << len(search.keys).bit_length(), np.uint64)
    add_keys(bloom, search.keys)
    passing = (
        rows.take(np.flatnonzero(rows_with_any_key(bloom, rows.keys, NO_KEYS) & (rows.features.sizes > 0)))
        for batch in batches
        for rows in sign_values(batch["value"], numbers(batch["within"]), search.method)
    )
    chunks = chunked(passing, lambda rows: rows.features.values.nbytes + rows.keys.nbytes, CHUNK_BYTES)
    return map(SignedBatch.joined, chunks)
