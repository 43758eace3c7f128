"""`match --containment`: the reference is indexed in each task's memory, a bounded part of it a pass."""

import math
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import Saved, Workspace
from neardup.methods.minhash import MinHash
from neardup.pipeline.corpus import corpus_figures, require_no_null_ids, require_unique_ids
from neardup.pipeline.dedup import ROW_LINE_BYTES
from neardup.pipeline.match import closest, save_matches
from neardup.sql import union_of
from neardup.stages.columns import Prepared
from neardup.stages.containment import contained_items
from neardup.stages.joins import small

# An index takes about 90 bytes a shingle while it is built.
SHINGLES_A_PASS = 4_000_000
MOST_PASSES = 64
# What an item weighs beside its shingles, on the driver.
ITEM_SHINGLES = 16


def find_contained(
    workspace: Workspace, pages: Prepared, items: DataFrame, item_figures: dict[str, Any], method: MinHash, top: int
) -> tuple[Saved, dict[str, Any]]:
    """The matches, and the input's `corpus_figures`. `items` has `row`, `id`, `within`, `size` and `features`."""
    passes = math.ceil((item_figures["features"] + ITEM_SHINGLES * item_figures["lines"]) / SHINGLES_A_PASS) or 1
    if passes > MOST_PASSES:
        raise InputError(
            f"the reference holds {item_figures['features']:,} shingles in {item_figures['lines']:,} rows, and "
            f"--containment takes about {MOST_PASSES * SHINGLES_A_PASS:,}. "
            "Make the short items the REFERENCE, or split it."
        )
    searches = []
    with workspace.stage("search"):
        for number in range(passes):
            part = items.where((F.col("size") > 0) & (F.pmod(F.xxhash64("id"), F.lit(passes)) == number))
            held = sorted(part.select("id", "row", "within", "features").collect())
            found = contained_items(pages.rows, held, method.shingler, method.rule.limit, top)
            figures = corpus_figures() | {
                "pages": F.count("size"),
                "null_ids": F.count_if(F.expr("id is null and size >= 0")),
            }
            searches.append(workspace.save(f"contained-{number}", found, **figures))
    first, counts = searches[0]
    require_no_null_ids(counts["null_ids"], pages)

    with workspace.stage("rank", workspace.partitions(counts["lines"] * passes * ROW_LINE_BYTES)):
        require_unique_ids(first.where(F.col("size").isNotNull()), pages)
        names = items.select(F.col("row").alias("partner"), F.col("id").alias("reference_id"))
        links = union_of(search.frame for search in searches)
        links = links.join(small(names, item_figures["lines"]), "partner", "inner")
        return save_matches(workspace, closest(links, "id", method, top), method), counts | {"lines": counts["pages"]}
