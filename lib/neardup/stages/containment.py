"""Look for a bounded set of short items in every input row, in one pass and with no shuffle."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Row

from neardup.kernels.containment import ItemIndex, fill_contained, index_items, terms_in
from neardup.kernels.grouping import ragged_by
from neardup.kernels.ragged import Ragged, from_arrow
from neardup.methods import Shape
from neardup.methods.shingling import Shingler
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.sign import value_slices


def contained_items(
    pages: DataFrame, items: Sequence[Row], shingler: Shingler, threshold: float, top: int
) -> DataFrame:
    """For each page its `id` and `size`, then a line with `id`, `partner` and `score` for each of its best items.

    Items have `row`, `within` and `features`. Of two with equal scores the earlier is the better.
    """
    packed = pa.array([bytes(item["features"]) for item in items], pa.large_binary())
    rows, scope = (np.array([item[name] for item in items], np.int64) for name in ("row", "within"))
    # An item with one shingle may be shorter than a shingle, and then equals a narrower window of the page.
    has_short_items = shingler.shape is Shape.TEXT and any(len(item["features"]) == 8 for item in items)
    top = max(1, min(top, len(items)))

    def search(batches: Batches) -> Batches:
        index, searched = index_items(from_arrow(packed, np.uint64), scope, threshold), 0
        for batch in batches:
            for start, values in value_slices(batch["value"]):
                some = batch.slice(start, len(values))
                sizes, terms = _terms_of(values, index, shingler, has_short_items)
                best, shares = np.full((len(some), top), -1), np.empty((len(some), top))
                fill_contained(index, terms, numbers(some["within"]).copy(), searched, best, shares)
                searched += len(some)
                page, place = np.nonzero(best >= 0)
                is_page = np.arange(len(some) + len(page)) < len(some)
                yield batch_of(
                    id=pa.concat_arrays([some["id"], some["id"].take(page)]),
                    size=pa.array(np.append(sizes, sizes[page]), mask=~is_page),
                    partner=pa.array(np.append(np.zeros_like(sizes), rows[best[page, place]]), mask=is_page),
                    score=pa.array(np.append(np.zeros(len(some)), shares[page, place]), mask=is_page),
                )

    schema = f"id {pages.schema['id'].dataType.simpleString()}, size long, partner long, score double"
    return map_batches(pages.select("id", "within", "value"), search, schema, wide="value")


def _terms_of(values: pa.Array, index: ItemIndex, shingler: Shingler, any_width: bool) -> tuple[np.ndarray, Ragged]:
    """Each page's number of shingles, and the index's terms among them or its narrower windows."""
    shingles = (
        shingler.windows(values, range(shingler.ngram, 0, -1)) if any_width else [shingler.features(values).words]
    )
    found = [Ragged(*terms_in(index, words)) for words in shingles]
    by_page = ragged_by(np.concatenate([np.repeat(np.arange(len(values)), part.sizes) for part in found]), len(values))
    return shingles[0].sizes, Ragged(np.concatenate([part.values for part in found])[by_page.values], by_page.offsets)
