"""From a batch of values to features, digests and signatures, inside a task."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.core.digests import digests, mix_in_scope
from neardup.kernels.core.grouping import as_words
from neardup.kernels.core.ragged import Ragged, concatenated, from_arrow
from neardup.kernels.search.linking import ComparableRows
from neardup.methods.base import Method, Signatures

SLICE_BYTES = 1 << 20
Signing = Callable[[Ragged, np.ndarray, Method], Signatures]


class SignedBatch(NamedTuple):
    """Some signed rows. The `scope` is mixed into `keys` and `digest`, so that different scopes share neither."""

    features: Ragged
    scope: np.ndarray
    keys: np.ndarray
    sketch: np.ndarray
    # The halves of the features' 128-bit digest.
    digest: np.ndarray
    digest_rest: np.ndarray

    @classmethod
    def joined(cls, pieces: Sequence["SignedBatch"]) -> "SignedBatch":
        features, *others = zip(*pieces)
        return cls(concatenated(features), *map(np.concatenate, others))

    def take(self, rows: np.ndarray) -> "SignedBatch":
        return SignedBatch(self.features.take(rows), *(column[rows] for column in self[1:]))  # type: ignore[index]

    def only_sizes(self) -> "SignedBatch":
        """Drop the features themselves, which are as large as the text, and keep their numbers."""
        return self._replace(features=sets_of_sizes(self.features.sizes))

    def comparable(self, method: Method) -> ComparableRows:
        return method.comparable(self.features, self.keys, self.sketch)


def sets_of_sizes(sizes: np.ndarray) -> Ragged:
    return Ragged(np.empty(0, np.uint64), np.append(0, np.cumsum(sizes)))


def keys_and_sketch(features: Ragged, scope: np.ndarray, method: Method) -> Signatures:
    signatures = method.sign(features)
    mix_in_scope(signatures.keys, scope)
    return signatures


def for_search(features: Ragged, scope: np.ndarray, method: Method) -> Signatures:
    """Sign as the stages need it. A method with codes needs no keys, and its code takes the place of the sketch."""
    if not method.coder:
        return keys_and_sketch(features, scope, method)
    return unsigned(features, scope, method)._replace(sketch=method.coder.codes(features, scope))


def unsigned(features: Ragged, scope: np.ndarray, method: Method) -> Signatures:
    return Signatures(*np.empty((2, features.rows, 0), np.uint64))


def sign_features(
    features: Ragged, scope: np.ndarray, method: Method, signing: Signing = keys_and_sketch
) -> SignedBatch:
    digest, digest_rest = digests(features, method.compares_sets)
    mix_in_scope(digest.reshape(-1, 1), scope)
    return SignedBatch(
        features, scope, *signing(features, scope, method), digest.view(np.int64), digest_rest.view(np.int64)
    )


def sign_values(
    values: pa.Array, within: np.ndarray, method: Method, signing: Signing = keys_and_sketch
) -> Iterator[SignedBatch]:
    """Compute features and sign them, in at least one run of rows."""
    for start, some in value_slices(values):
        features, scope = method.features(some)
        yield sign_features(features, as_words(within[start : start + len(some)]) + scope, method, signing)


def value_slices(values: pa.Array) -> Iterator[tuple[int, pa.Array]]:
    """Cut values into runs that stay within the processor's cache, and yield each with its start."""
    start = 0
    is_vector = pa.types.is_nested(values.type)
    layout = Ragged(np.empty(0), values.offsets.to_numpy().astype(np.int64)) if is_vector else from_arrow(values)
    for rows in [piece.rows for piece in layout.slices(SLICE_BYTES)] or [0]:
        yield start, values.slice(start, rows)
        start += rows


def arrow_values(objects: np.ndarray) -> pa.Array:
    """Convert the vectors or bytes of a pandas column."""
    is_vector = isinstance(next((value for value in objects if value is not None), None), np.ndarray)
    return pa.array(objects, None if is_vector else pa.large_binary())
