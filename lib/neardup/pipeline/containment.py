"""`match --containment`: the reference is indexed in each task's memory, a bounded part of it a pass."""

import math

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.methods.minhash import MinHash
from neardup.pipeline.corpus import (
    COUNTING_ROWS,
    LINK_BYTES,
    ROW_BYTES,
    require_no_null_ids,
    require_unique_ids,
    row_counts,
    save_features,
    with_digests,
)
from neardup.pipeline.match import Matches, closest, save_matches
from neardup.sql import union_of
from neardup.stages.columns import Prepared
from neardup.stages.containment import contained_items
from neardup.stages.records import restored_id
from neardup.stages.sign import RowCounts
from neardup.wording import counted

# An index takes about 90 bytes a shingle while it is built.
SHINGLES_A_PASS = 4_000_000
MOST_PASSES = 64
# What an item weighs beside its shingles, on the driver.
ITEM_SHINGLES = 16


def save_items(workspace: Workspace, reference: Prepared, method: MinHash) -> tuple[DataFrame, RowCounts]:
    items, figures = save_features(workspace, reference, method, "reference")
    with workspace.stage("sign", workspace.partitions(ROW_BYTES * figures["rows"])):
        require_unique_ids(items, reference)
    return items, row_counts(figures)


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
    workspace: Workspace, pages: Prepared, items: DataFrame, item_counts: RowCounts, method: MinHash, top: int
) -> tuple[Matches, RowCounts]:
    """The matches, and the input's counts. `items` has `id`, `scope`, `size` and `features`."""
    passes, searches = passes_for(item_counts), []
    with workspace.stage("search"):
        for number in range(passes):
            part = items.where((F.col("size") > 0) & (F.pmod(F.xxhash64("id"), F.lit(passes)) == number))
            found = contained_items(with_digests(pages), part, method.shingler, method.rule.limit, top)
            searches.append(
                workspace.save(f"contained-{number}", found, **COUNTING_ROWS, links=F.sum(F.size("scores")))
            )
    counts, links = row_counts(searches[0].figures), sum(search.figures["links"] or 0 for search in searches)
    require_no_null_ids(counts.null_ids, pages)

    with workspace.stage("rank", workspace.partitions(counts.rows * ROW_BYTES + links * LINK_BYTES)):
        require_unique_ids(searches[0].frame, pages)
        best = F.inline(F.arrays_zip("items", "scores")).alias("reference_id", "score")
        found = union_of(search.frame for search in searches).select("id", best)
        found = found.withColumn("reference_id", restored_id(items.schema["id"].dataType, "reference_id"))
        return save_matches(workspace, closest(found, "id", method, top), method), counts
