"""The in-memory index."""

import math
import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from neardup.errors import InputError
from neardup.index import saved
from neardup.index.saved import Id
from neardup.index.table import IndexRows
from neardup.index.values import common_shape, settings_of, to_array, width_of
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.measures import FIRST_DISTANCE
from neardup.methods import build_method
from neardup.methods.base import Features
from neardup.methods.text.weights import Weights
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from neardup.wording import counted

# Texts added one by one wait until this many characters can be signed together, or until they are needed.
WAITING_CHARACTERS = 1 << 20
NO_ROW = -1


class Index:
    """Finds the stored values that are like a given one. It takes the similarity options of `neardup.dedup`.

    >>> index = Index(threshold=0.5, ngram=1)
    >>> index.add_many(["a", "b"], ["red kite flying", "blue whale"])
    >>> index.query("Red kite, landing")
    [('a', 0.5)]
    """

    def __init__(self, threshold: float | None = None, **options: Any) -> None:
        self._start(*settings_of({"threshold": threshold, **options}))

    def _start(self, settings: Comparison, weights: Weights | None) -> None:
        self.settings, self._weights = settings, weights
        if self.settings.within:
            raise InputError("an Index has no columns to compare within: keep one Index for each group.")
        if self.settings.declared.compares_text:
            build_method(settings, weights=weights)  # faults in the options show here, not at the first query
        # The first value settles these three.
        self._shape: Shape | None = None
        self._width: int | None = None
        self._table: IndexRows | None = None
        self._row_of: dict[Id, int] = {}  # NO_ROW for a value without features
        self._id_of: list[Id | None] = []  # None for a row that was removed
        self._removed = 0
        self._waiting: dict[Id, str] = {}
        self._waiting_characters = 0

    def __len__(self) -> int:
        self._sign_waiting()
        return len(self._row_of)

    def __contains__(self, id: Id) -> bool:
        return id in self._waiting or id in self._row_of

    def add(self, id: Id, text: Any) -> None:
        """Store a value. An id that is there already gets the new value."""
        if not (isinstance(text, str) and self._shape is Shape.TEXT):
            return self.add_many([id], [text])
        self._waiting[_checked_id(id)] = text
        self._waiting_characters += len(text) + 1
        if self._waiting_characters > WAITING_CHARACTERS:
            self._sign_waiting()

    def add_many(self, ids: Iterable[Id], texts: Iterable[Any]) -> None:
        """Store all of these or, where one is at fault, none."""
        ids, texts = [_checked_id(id) for id in _as_list(ids)], _as_list(texts)
        if len(ids) != len(texts):
            raise InputError(
                f"{counted(len(ids), 'id')} and {counted(len(texts), 'value')} were given: give one id a value."
            )
        self._sign_waiting()
        self._add(ids, texts)

    def remove(self, id: Id) -> None:
        if id not in self:
            raise InputError(f"id {id!r} is not in the index: test with `id in index` first.")
        self._waiting.pop(id, None)
        self._mark_removed(id)
        self._compact()

    def query(self, text: Any) -> list[tuple[Id, float]]:
        """Return `(id, similarity)` or `(id, distance)` for each match by the exact check; best first, then oldest."""
        probe, rows = self._find(text)
        if not (self._table and rows):
            return []
        measure = self._table.method.measure
        sign = 1 if measure.kind >= FIRST_DISTANCE else -1
        scored = zip(self._ids(rows), self._table.scores(probe, np.array(rows)).tolist())
        matches = [(id, score) for id, score in scored if sign * score <= sign * measure.threshold]
        return sorted(matches, key=lambda match: sign * match[1])

    def candidates(self, text: Any) -> list[Id]:
        """Return the ids that share a band with this value, oldest first and unchecked."""
        return self._ids(self._find(text)[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        self._sign_waiting()
        empty_ids = [id for id, row in self._row_of.items() if row == NO_ROW]
        ids, features = self._live()
        options, weights = self.settings.model_dump(mode="json"), self._weights and self._weights.to_bytes()
        header = saved.Header.model_construct(
            options=options, shape=self._shape, width=self._width, ids=ids, empty_ids=empty_ids, weights=weights
        )
        saved.write(Path(path), header, features)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Index":
        header, features, weights = saved.read(Path(path))
        index = cls.__new__(cls)
        index._start(Comparison.from_stored(header.options), weights)
        index._row_of = dict.fromkeys(header.empty_ids, NO_ROW)
        if header.shape:
            index._shape, index._width = header.shape, header.width
            index._table = IndexRows(build_method(index.settings, header.shape, header.width, weights))
            sizes = set(features.words.sizes)
            if header.shape.has_width:
                sizes.add(math.ceil((header.width or 0) / (1 if header.shape is Shape.VECTOR else 8)))
            if not index._table.method.compares_sets and len(sizes) > 1:
                raise saved.damaged(Path(path))
            index._store(header.ids, features)
        return index

    def _add(self, ids: list[Id], values: list[Any]) -> None:
        shape = common_shape(values, self.settings, self._shape)
        if shape and not self._table:
            is_text = self.settings.declared.compares_text
            array = to_array(values, shape, self.settings)
            width = None if is_text else width_of(array)
            if is_text or width:
                method = build_method(self.settings, shape, width, self._weights)
                features = method.features(array)
                self._shape, self._width, self._table = shape, width, IndexRows(method)
                return self._store(ids, features)
        self._store(ids, self._features(values))

    def _features(self, values: list[Any]) -> Features:
        if not (self._table and self._shape):
            return _no_features(len(values))
        return self._table.method.features(to_array(values, self._shape, self.settings))

    def _store(self, ids: list[Id], features: Features) -> None:
        words, present = features.words, features.words.sizes > 0
        if self._table and present.any():
            offsets = np.append(words.offsets[0], words.offsets[1:][present])
            self._table.extend(Features(Ragged(words.values, offsets), features.scope[present]))
        for id, has_features in zip(ids, present.tolist()):
            if id in self._row_of:
                self._mark_removed(id)
            self._row_of[id] = len(self._id_of) if has_features else NO_ROW
            if has_features:
                self._id_of.append(id)
        self._compact()

    def _sign_waiting(self) -> None:
        if self._waiting:
            self._add(list(self._waiting), list(self._waiting.values()))
            self._waiting, self._waiting_characters = {}, 0

    def _mark_removed(self, id: Id) -> None:
        row = self._row_of.pop(id, NO_ROW)
        if row != NO_ROW:
            self._id_of[row] = None
            self._removed += 1

    def _compact(self) -> None:
        """Rebuild the table once most of its rows are removed, which keeps memory in step with the live ones."""
        if self._table and 2 * self._removed > len(self._id_of):
            ids, features = self._live()
            table = IndexRows(self._table.method)
            if ids:
                table.extend(features)
            self._table, self._id_of, self._removed = table, list(ids), 0
            self._row_of.update((id, row) for row, id in enumerate(ids))

    def _live(self) -> tuple[list[Id], Features]:
        rows = np.flatnonzero([id is not None for id in self._id_of])
        return self._ids(range(len(self._id_of))), self._table.features(rows) if self._table else _no_features(0)

    def _ids(self, rows: Iterable[int]) -> list[Id]:
        return [id for row in rows if (id := self._id_of[row]) is not None]

    def _find(self, value: Any) -> tuple[Features, list[int]]:
        self._sign_waiting()
        common_shape([value], self.settings, self._shape)
        probe = self._features([value])
        rows = self._table.candidates(probe).tolist() if self._table and probe.words.sizes[0] else []
        return probe, [row for row in rows if self._id_of[row] is not None]


def _no_features(rows: int) -> Features:
    return Features(Ragged(np.empty(0, np.uint64), np.zeros(rows + 1, np.int64)), np.zeros(rows, np.uint64))


def _as_list(values: Iterable[Any]) -> list[Any]:
    return values.to_pylist() if isinstance(values, (pa.Array, pa.ChunkedArray)) else list(values)


def _checked_id(id: Any) -> Id:
    """Refuse an id that a saved file could not give back unchanged."""
    if isinstance(id, (int, str, bytes)):
        return id
    if isinstance(id, Integral):
        return int(id)
    raise InputError(f"an id is a {type(id).__name__}: use integers, strings or bytes.")
