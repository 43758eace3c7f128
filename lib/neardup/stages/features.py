"""From values to features and signatures, inside a task."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.digests import confine, digests
from neardup.kernels.grouping import as_words
from neardup.kernels.linking import SignedRows
from neardup.kernels.ragged import Ragged, concatenated, from_arrow
from neardup.methods.base import Method, Signatures

SLICE_BYTES = 1 << 20
Signing = Callable[[Ragged, np.ndarray, Method], Signatures]


class Signed(NamedTuple):
    """Some rows. `keys` and `identity` are changed by the `scope`, so that rows of different scopes share neither."""

    features: Ragged
    scope: np.ndarray
    keys: np.ndarray
    sketch: np.ndarray
    # The halves of the features' 128-bit digest.
    content: np.ndarray
    identity: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Signed"]) -> "Signed":
        features, *others = zip(*parts)
        return cls(concatenated(features), *map(np.concatenate, others))

    def take(self, rows: np.ndarray) -> "Signed":
        return Signed(self.features.take(rows), *(column[rows] for column in self[1:]))  # type: ignore[index]

    def only_sizes(self) -> "Signed":
        """Without the features themselves, which are as large as the text."""
        return self._replace(features=sets_of_sizes(self.features.sizes))

    def linkable(self, method: Method) -> SignedRows:
        return method.linkable(self.features, self.keys, self.sketch)


def sets_of_sizes(sizes: np.ndarray) -> Ragged:
    return Ragged(np.empty(0, np.uint64), np.append(0, np.cumsum(sizes)))


def keys_and_sketch(features: Ragged, scope: np.ndarray, method: Method) -> Signatures:
    signatures = method.sign(features)
    confine(signatures.keys, scope)
    return signatures


def for_search(features: Ragged, scope: np.ndarray, method: Method) -> Signatures:
    """A method that has codes needs no keys, and its code takes the place of the sketch."""
    if not method.coder:
        return keys_and_sketch(features, scope, method)
    return unsigned(features, scope, method)._replace(sketch=method.coder.codes(features, scope))


def unsigned(features: Ragged, scope: np.ndarray, method: Method) -> Signatures:
    return Signatures(*np.empty((2, features.rows, 0), np.uint64))


def sign_features(features: Ragged, scope: np.ndarray, method: Method, signing: Signing = keys_and_sketch) -> Signed:
    content, identity = digests(features, method.compares_sets)
    confine(identity.reshape(-1, 1), scope)
    return Signed(features, scope, *signing(features, scope, method), content.view(np.int64), identity.view(np.int64))


def sign_values(
    values: pa.Array, within: np.ndarray, method: Method, signing: Signing = keys_and_sketch
) -> Iterator[Signed]:
    """A slice at a time, and at least one."""
    for start, some in value_slices(values):
        features, scope = method.features(some)
        yield sign_features(features, as_words(within[start : start + len(some)]) + scope, method, signing)


def value_slices(values: pa.Array) -> Iterator[tuple[int, pa.Array]]:
    """Each slice with its start. Work on one stays within the processor's cache."""
    start = 0
    is_vector = pa.types.is_nested(values.type)
    layout = Ragged(np.empty(0), values.offsets.to_numpy().astype(np.int64)) if is_vector else from_arrow(values)
    for rows in [part.rows for part in layout.slices(SLICE_BYTES)] or [0]:
        yield start, values.slice(start, rows)
        start += rows


def arrow_values(objects: np.ndarray) -> pa.Array:
    """From the vectors or bytes of a pandas column."""
    is_vector = isinstance(next((value for value in objects if value is not None), None), np.ndarray)
    return pa.array(objects, None if is_vector else pa.large_binary())
