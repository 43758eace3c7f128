"""The exact score of two rows, worked out on the driver."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.measures import measure_pairs
from neardup.kernels.text.parts import PART_SHIFT
from neardup.methods.base import Method
from neardup.report.load.inputs import InputSide
from neardup.report.load.result import where_id_in, with_text_ids
from neardup.settings.methods import Shape
from neardup.store.manifest import Store
from neardup.store.tables import live_rows

WORD = 1 << 64


class RowFeatures(NamedTuple):
    """What a method sees of a row."""

    features: np.ndarray
    scope: int  # only equal scopes can match: the sum of `within` and of the numbers that must match
    within: int | None = None  # a store keeps neither this nor the value
    value: pa.Array | None = None


def read_features(source: InputSide | Store, method: Method, ids: Sequence[str]) -> dict[str, RowFeatures]:
    """Read the features of the rows with these ids, leaving out any that is absent."""
    rows = live_rows(source, source.state) if isinstance(source, Store) else source.as_read.rows
    chosen = with_text_ids(where_id_in(rows, ids)).limit(len(ids))
    if isinstance(source, Store):
        stored = chosen.select("id", "features", "scope").collect()
        return {id: RowFeatures(np.frombuffer(words or b"", np.uint64), scope % WORD) for id, words, scope in stored}
    kind = pa.list_(pa.float64()) if source.as_read.shape is Shape.VECTOR else pa.large_binary()
    found = {}
    for name, value, within in chosen.select("id", "value", "within").collect():
        values = pa.array([value], kind)
        words, scope = method.features(values)
        features = words.values[words.offsets[0] : words.offsets[1]]
        found[name] = RowFeatures(features, (within + int(scope[0])) % WORD, within, values)
    return found


def exact_score(method: Method, a: RowFeatures, b: RowFeatures) -> float:
    both = Ragged(np.concatenate([a.features, b.features]), np.cumsum([0, len(a.features), len(b.features)]))
    return float(measure_pairs(method.measure.kind, both, np.array([0]), np.array([1]))[0])


def scores_by_part(method: Method, a: RowFeatures, b: RowFeatures) -> dict[int, float]:
    """Score each part that either row has."""

    def only(row: RowFeatures, part: int) -> RowFeatures:
        return row._replace(features=row.features[row.features >> PART_SHIFT == part])

    parts = np.unique(np.concatenate([a.features, b.features]) >> PART_SHIFT).tolist()
    return {part: exact_score(method, only(a, part), only(b, part)) for part in parts}


def containment(method: Method, row: RowFeatures, item: RowFeatures) -> float:
    """Measure the share of an item's shingles that a row holds. An item under one shingle needs narrower windows."""
    shingler, held = method.shingler, row.features  # type: ignore[attr-defined]
    if len(item.features) == 1 and shingler.shape is Shape.TEXT:
        held = np.concatenate([words.values for words in shingler.windows(row.value, range(shingler.ngram, 0, -1))])
    return float(np.isin(item.features, held).mean())
