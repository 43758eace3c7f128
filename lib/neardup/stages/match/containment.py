"""`match --containment`: which short items of the reference each page of the input holds.

Every task indexes a bounded share of the items and scans its pages, so no text is shuffled. More items take more
passes.
"""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, batch_of, map_batches, numbers
from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.kernels.core.grouping import as_words, ragged_by
from neardup.kernels.core.ragged import Ragged, from_arrow
from neardup.kernels.search.containment import ItemIndex, contained, index_items, terms_in
from neardup.methods.minhash import MinHash
from neardup.methods.signing import value_slices
from neardup.methods.text.shingling import Shingler
from neardup.rows.counts import COUNTING_ROWS, RowCounts, require_no_null_ids, require_unique_ids
from neardup.rows.prepare import Prepared
from neardup.settings.methods import Shape
from neardup.sql.columns import union_of
from neardup.stages.blocks.layout import portable_id, portable_type, restored_id
from neardup.stages.match.ranking import Matches, closest, save_matches
from neardup.stages.signing.features import save_features
from neardup.wording import counted

# An index takes about 90 bytes a shingle while it is built.
SHINGLES_A_PASS = 4_000_000
MOST_PASSES = 64
# What an item weighs beside its shingles, on the driver.
ITEM_SHINGLES = 16


class Items(NamedTuple):
    frame: DataFrame  # `id`, `scope`, `size` and `features`
    counts: RowCounts


def save_items(workspace: Workspace, reference: Prepared, method: MinHash) -> Items:
    saved = save_features(workspace, reference, method, "reference")
    with workspace.stage("sign", Size(rows=saved.rows)):
        require_unique_ids(saved.frame, reference)
    return Items(saved.frame, RowCounts.of(saved))


def passes_for(items: RowCounts) -> int:
    passes = math.ceil((items.features + ITEM_SHINGLES * items.rows) / SHINGLES_A_PASS) or 1
    if passes > MOST_PASSES:
        raise InputError(
            f"the reference holds {items.features:,} shingles in {counted(items.rows, 'row')}, and "
            f"--containment takes about {MOST_PASSES * SHINGLES_A_PASS:,}. "
            "Make the short items the REFERENCE, or split it."
        )
    return passes


def find_contained(
    workspace: Workspace, pages: Prepared, items: Items, method: MinHash, top: int
) -> tuple[Matches, RowCounts]:
    """Find the `top` items that each page holds. Returns the matches, and the counts of the pages."""
    passes, searches = passes_for(items.counts), []
    with workspace.stage("search"):
        for number in range(passes):
            share = items.frame.where((F.col("size") > 0) & (F.pmod(F.xxhash64("id"), F.lit(passes)) == number))
            found = contained_items(pages.with_checksums(), share, method.shingler, method.measure.threshold, top)
            searches.append(workspace.save("contained", found, **COUNTING_ROWS, links="sum(size(scores))"))
    counts, links = RowCounts.of(searches[0]), sum(search.metrics["links"] for search in searches)
    require_no_null_ids(counts.null_ids, pages)
    with workspace.stage("rank", Size(rows=counts.rows, links=links)):
        require_unique_ids(searches[0].frame, pages)
        best = F.inline(F.arrays_zip("items", "scores")).alias("reference_id", "score")
        found = union_of(search.frame for search in searches).select("id", best)
        found = found.withColumn("reference_id", restored_id(items.frame.schema["id"].dataType, "reference_id"))
        return save_matches(workspace, closest(found, "id", method, top), method), counts


def contained_items(
    pages: DataFrame, reference: DataFrame, shingler: Shingler, threshold: float, top: int
) -> DataFrame:
    """Give each page's `id`, `row_checksum` and `size`, and its best `items` as `portable_id`s, with their `scores`.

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
                sizes, terms = _terms_of(values, numbers(some["within"]), index, shingler, has_short_items)
                page, item, shares = contained(index, terms, top)
                offsets = np.searchsorted(page, np.arange(len(some) + 1))
                yield batch_of(
                    id=some["id"],
                    row_checksum=some["row_checksum"],
                    size=sizes,
                    items=pa.ListArray.from_arrays(offsets, names.take(item)),
                    scores=pa.ListArray.from_arrays(offsets, shares),
                )

    found = f"row_checksum long, size long, items array<{portable_type(id_type)}>, scores array<double>"
    schema = f"id {pages.schema['id'].dataType.simpleString()}, {found}"
    return map_batches(pages.select("id", "row_checksum", "within", "value"), search, schema, wide="value")


def _terms_of(
    values: pa.Array, within: np.ndarray, index: ItemIndex, shingler: Shingler, any_width: bool
) -> tuple[np.ndarray, Ragged]:
    """Count each page's shingles, and find the index's terms among them or among its narrower windows."""
    shingles = (
        shingler.windows(values, range(shingler.ngram, 0, -1)) if any_width else [shingler.features(values).words]
    )
    found = [terms_in(index.table, index.present, words, as_words(within)) for words in shingles]
    by_page = ragged_by(
        np.concatenate([np.repeat(np.arange(len(values)), piece.sizes) for piece in found]), len(values)
    )
    return shingles[0].sizes, Ragged(np.concatenate([piece.values for piece in found])[by_page.values], by_page.offsets)
