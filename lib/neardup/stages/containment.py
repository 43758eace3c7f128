"""Look for a bounded set of short items in every input row, in one pass and with no shuffle."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.kernels.containment import ItemIndex, contained, index_items, terms_in
from neardup.kernels.grouping import ragged_by
from neardup.kernels.ragged import Ragged, from_arrow
from neardup.methods import Shape
from neardup.methods.shingling import Shingler
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.features import value_slices
from neardup.stages.records import portable_id, portable_type


def contained_items(
    pages: DataFrame, reference: DataFrame, shingler: Shingler, threshold: float, top: int
) -> DataFrame:
    """For each page its `id`, `row_digest` and `size`, and its best `items` as `portable_id`s, with their `scores`.

    `reference` has `id`, `scope` and `features`, and goes through the driver. Ties go to the smallest id.
    """
    id_type = reference.schema["id"].dataType
    items = sorted(reference.selectExpr("id", f"{portable_id(id_type)} as name", "scope", "features").collect())
    packed = pa.array([item["features"] for item in items], pa.large_binary())
    names = pa.array([item["name"] for item in items], pa.int64() if portable_type(id_type) == "long" else pa.binary())
    scope = np.array([item["scope"] for item in items], np.int64)
    # An item with one shingle may be shorter than a shingle, and then equals a narrower window of the page.
    has_short_items = shingler.shape is Shape.TEXT and any(len(item["features"]) == 8 for item in items)

    def search(batches: Batches) -> Batches:
        index = index_items(from_arrow(packed, np.uint64), scope, threshold)
        for batch in batches:
            for start, values in value_slices(batch["value"]):
                some = batch.slice(start, len(values))
                sizes, terms = _terms_of(values, numbers(some["within"]).copy(), index, shingler, has_short_items)
                page, item, shares = contained(index, terms, top)
                offsets = np.searchsorted(page, np.arange(len(some) + 1))
                yield batch_of(
                    id=some["id"],
                    row_digest=some["row_digest"],
                    size=sizes,
                    items=pa.ListArray.from_arrays(offsets, names.take(item)),
                    scores=pa.ListArray.from_arrays(offsets, shares),
                )

    found = f"row_digest long, size long, items array<{portable_type(id_type)}>, scores array<double>"
    schema = f"id {pages.schema['id'].dataType.simpleString()}, {found}"
    return map_batches(pages.select("id", "row_digest", "within", "value"), search, schema, wide="value")


def _terms_of(
    values: pa.Array, within: np.ndarray, index: ItemIndex, shingler: Shingler, any_width: bool
) -> tuple[np.ndarray, Ragged]:
    """Each page's number of shingles, and the index's terms among them or its narrower windows."""
    shingles = (
        shingler.windows(values, range(shingler.ngram, 0, -1)) if any_width else [shingler.features(values).words]
    )
    found = [terms_in(index, words, within) for words in shingles]
    by_page = ragged_by(np.concatenate([np.repeat(np.arange(len(values)), part.sizes) for part in found]), len(values))
    return shingles[0].sizes, Ragged(np.concatenate([part.values for part in found])[by_page.values], by_page.offsets)
