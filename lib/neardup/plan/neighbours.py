"""Count the neighbours that a sample of rows has among all rows, in one task's share of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.bloom import add_keys, rows_with_any_key
from neardup.kernels.digests import confine, digests
from neardup.kernels.grouping import as_words, positions_in, ragged_by
from neardup.kernels.measures import JACCARD
from neardup.kernels.neighbours import add_neighbours
from neardup.kernels.ragged import Ragged, from_arrow, to_arrow
from neardup.methods.base import Method, Signatures
from neardup.stages.batches import CHUNK_BYTES, Batches, batch_of, numbers
from neardup.stages.features import value_slices


class Scoped(NamedTuple):
    """Rows' packed features, and the scopes within which they can match."""

    features: pa.Array
    scope: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Scoped"]) -> "Scoped":
        features = pa.concat_arrays([part.features.cast(pa.large_binary()) for part in parts])
        return cls(features, np.concatenate([part.scope for part in parts]))

    def only(self, chosen: np.ndarray) -> "Scoped":
        return Scoped(self.features.filter(pa.array(chosen)), self.scope[chosen])

    @property
    def words(self) -> Ragged:
        return from_arrow(self.features, np.uint64)

    def signed(self, method: Method) -> Signatures:
        signatures = method.sign(self.words)
        confine(signatures.keys, self.scope)
        return signatures

    def identities(self, method: Method) -> np.ndarray:
        identity = digests(self.words, method.rule.measure == JACCARD)[1].reshape(-1, 1)
        confine(identity, self.scope)
        return identity


def scoped_slices(values: pa.Array, within: np.ndarray, method: Method) -> Iterator[Scoped]:
    for start, part in value_slices(values):
        words, scope = method.features(part)
        yield Scoped(to_arrow(words), as_words(within[start : start + words.rows].copy()) + scope)


class Search:
    """The sample's buckets under one method's bands. A last band, the row's digest, holds its copies."""

    def __init__(self, sample: Scoped, method: Method, limits: Sequence[float]) -> None:
        self.method, self.limits = method, np.array(limits, float)
        self.sample = sample.signed(method)
        keys = np.hstack([self.sample.keys, sample.identities(method)])
        self.keys, buckets = np.unique(keys, return_inverse=True)
        self.buckets = buckets.reshape(keys.shape)

    def no_counts(self) -> np.ndarray:
        return np.zeros(len(self.keys) + len(self.buckets) * len(self.limits), np.int64)

    def split(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows in each bucket; and for each sampled row and limit, the rows that reach it, itself included."""
        return counts[: len(self.keys)], counts[len(self.keys) :].reshape(-1, len(self.limits))

    def count(self, signed: Signatures, identities: np.ndarray, sample_and_met: Ragged, counts: np.ndarray) -> None:
        """Add the rows met, which have these signatures and identities."""
        keys = np.hstack([signed.keys, identities])
        buckets = positions_in(self.keys.view(np.int64), keys.view(np.int64).ravel()).reshape(keys.shape)
        rows = self.method.signed_rows(sample_and_met.between(0, 0))._replace(
            features=sample_and_met,
            keys=np.vstack([self.sample.keys, signed.keys]),
            sketch=np.vstack([self.sample.sketch, signed.sketch]),
        )
        entries = ragged_by(self.buckets.ravel(), len(self.keys))
        members = Ragged(entries.values // (self.method.bands + 1), entries.offsets)
        add_neighbours(rows, buckets, members, self.limits, *self.split(counts))


def count_neighbours(batches: Batches, sample: Scoped, searches: Sequence[Search]) -> Batches:
    """`search`, `position` and `count` for each count above zero. The first search has the most permissive bands."""
    totals = [search.no_counts() for search in searches]
    for held in _sharing_a_band(batches, searches[0]):
        parts, keys, sketches = zip(*held)
        met, first = Scoped.joined(parts), Signatures(np.vstack(keys), np.vstack(sketches))
        identities, sample_and_met = met.identities(searches[0].method), Scoped.joined([sample, met]).words
        for search, counts in zip(searches, totals):
            signed = first if search is searches[0] else met.signed(search.method)
            search.count(signed, identities, sample_and_met, counts)
    for number, counts in enumerate(totals):
        found = np.flatnonzero(counts)
        yield batch_of(search=np.full(len(found), number), position=found, count=counts[found])


def _sharing_a_band(batches: Batches, search: Search) -> Iterator[list[tuple[Scoped, np.ndarray, np.ndarray]]]:
    """Chunks of slices, each with its keys and sketches. Most rows go no further than this filter."""
    bloom = np.zeros(1 << len(search.keys).bit_length(), np.uint64)
    add_keys(bloom, search.keys)
    held, held_bytes = [], 0
    for batch in batches:
        for rows in scoped_slices(batch["value"], numbers(batch["within"]), search.method):
            keys, sketch = rows.signed(search.method)
            passes = rows_with_any_key(bloom, keys) & (rows.words.sizes > 0)
            held.append((rows.only(passes), keys[passes], sketch[passes]))
            held_bytes += held[-1][0].features.nbytes + held[-1][1].nbytes
            if held_bytes >= CHUNK_BYTES:
                yield held
                held, held_bytes = [], 0
    if held:
        yield held
