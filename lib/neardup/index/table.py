"""The rows of an index: their features, and a hash table of their band keys."""

import numpy as np

from neardup.kernels.core.hash_table import HashTable
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.key_index import END, KeyIndex, index_entries, measure_against, rows_sharing_a_band
from neardup.kernels.search.measures import measuring_table
from neardup.methods.base import Features, Method


class GrowingArray:
    """An array that doubles its buffer, so that appending stays cheap."""

    def __init__(self, dtype: type) -> None:
        self.buffer: np.ndarray = np.empty(0, dtype)
        self.values = self.buffer

    def extend(self, more: np.ndarray) -> None:
        start, end = len(self.values), len(self.values) + len(more)
        if end > len(self.buffer):
            self.buffer = np.empty(max(end, 2 * start), self.buffer.dtype)
            self.buffer[:start] = self.values
        self.buffer[start:end] = more
        self.values = self.buffer[:end]


class IndexRows:
    """An append-only table of rows, numbered in the order they came."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self._words, self._scope = GrowingArray(np.uint64), GrowingArray(np.uint64)
        self._offsets = GrowingArray(np.int64)
        self._offsets.extend(np.zeros(1, np.int64))
        self._keys, self._older, self._slots = GrowingArray(np.uint64), GrowingArray(np.int64), np.zeros(1, np.uint32)

    @property
    def _stored(self) -> Ragged:
        return Ragged(self._words.values, self._offsets.values)

    @property
    def _index(self) -> KeyIndex:
        return KeyIndex(HashTable(self._keys.values, self._slots), self._older.values)

    def _keys_of(self, features: Features) -> np.ndarray:
        return (self.method.sign(features.words).keys ^ features.scope[:, None]).reshape(-1)

    def extend(self, features: Features) -> None:
        """Append rows, each of which must have features."""
        words, keys, first_entry = features.words, self._keys_of(features), len(self._keys.values)
        self._offsets.extend(words.offsets[1:] - words.offsets[0] + len(self._words.values))
        self._words.extend(words.values[words.offsets[0] : words.offsets[-1]])
        self._scope.extend(features.scope)
        self._keys.extend(keys)
        self._older.extend(np.full(len(keys), END))
        if 2 * len(self._keys.values) > len(self._slots):
            self._slots, first_entry = np.zeros(2 << len(self._keys.values).bit_length(), np.uint32), 0
        index_entries(self._index, first_entry)

    def candidates(self, probe: Features) -> np.ndarray:
        """Find the rows that share a band with the one row of `probe`, in order."""
        rows = np.unique(rows_sharing_a_band(self._keys_of(probe), self._index))
        return rows[self._scope.values[rows] == probe.scope[0]]

    def scores(self, probe: Features, rows: np.ndarray) -> np.ndarray:
        words = probe.words.values[probe.words.offsets[0] : probe.words.offsets[1]]
        return measure_against(self.method.measure.kind, words, self._stored, rows, measuring_table(probe.words))

    def features(self, rows: np.ndarray) -> Features:
        return Features(self._stored.take(rows), self._scope.values[rows])
