"""From signed rows to verified links: the part that `dedup`, `match` and stores share."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.pipeline.corpus import Corpus
from neardup.stages.buckets import Kind, members_of_buckets, shared_keys, shuffled_bytes, with_nodes
from neardup.stages.candidates import candidate_pairs, hot_groups, is_hot, rows_wanted
from neardup.stages.joins import join_hint, small
from neardup.stages.verify import HotSearch, verify

# Rough sizes in a shuffle, from which partition counts follow.
SKETCH_LINE_BYTES = 120
PAIR_LINE_BYTES = 60


def find_buckets(
    workspace: Workspace, corpus: Corpus, method: Method, check_ids: Callable[[], None], across_sides: bool = False
) -> Saved:
    """`check_ids` is called if two ids have the same hash."""
    with workspace.stage("bucket", long_rows=False):
        in_bucket, size = Kind.BUCKET.lines(), F.col("bucket_size")
        shared = workspace.save(
            "shared",
            shared_keys(corpus.signed, method, workspace.partitions(shuffled_bytes(corpus.rows, method)), across_sides),
            rows_read=F.sum(F.when(Kind.TALLY.lines(), F.col("node")).otherwise(0)),
            repeated_ids=F.count_if(Kind.REPEATED_ID.lines()),
            copied_rows=F.count_if(Kind.COPIES.lines()),
            cold_members=F.count_if(in_bucket & ~is_hot(method)),
            cold_pairs=F.sum(F.when(in_bucket & ~is_hot(method), size - 1).otherwise(0)) / 2,
            hot_members=F.count_if(in_bucket & is_hot(method)),
            hot_buckets=F.count_if(in_bucket & is_hot(method) & (F.col("node") == F.col("tag"))),
            largest_bucket=F.max(size),
        )
        if (shared.figures["rows_read"] or 0) != corpus.rows:
            raise InputError(
                f"{corpus.rows:,} rows were written to {workspace.folder}, but {shared.figures['rows_read'] or 0:,} "
                "were read back. Name a folder that the driver and all executors share with --scratch."
            )
        if shared.figures["repeated_ids"]:
            check_ids()
    return shared


def rows_with_nodes(signed: DataFrame, shared: Saved) -> DataFrame:
    return with_nodes(signed, shared.frame, join_hint(shared.frame, shared.figures["copied_rows"]))


def find_links(
    workspace: Workspace,
    corpus: Corpus,
    shared: Saved,
    method: Method,
    search: HotSearch,
    budget: int,
    across_sides: bool = False,
) -> Saved:
    """The lines of `verify`. The figures count `links` and `dense` rows, and hold those for the summary."""
    members, counts = members_of_buckets(shared.frame), shared.figures
    joined_bytes = (corpus.rows + counts["cold_members"] + (counts["cold_pairs"] or 0) / 4) * SKETCH_LINE_BYTES
    partitions = workspace.partitions(joined_bytes + counts["hot_members"] * PAIR_LINE_BYTES)
    with workspace.stage("pair", partitions, long_rows=False):
        wanted = candidate_pairs(small(members, counts["cold_members"]), corpus.signed, method, across_sides)
        if counts["hot_members"]:
            wanted = wanted.unionByName(
                hot_groups(small(members, counts["hot_members"]), corpus.signed, method, budget),
                allowMissingColumns=True,
            )
        candidates, found = workspace.save("candidates", wanted, pairs=F.count("partner"), features=F.sum("features"))

    # Each row that a group wants is a member of one of its buckets, or a slice of a hot group.
    hot_lines = found["lines"] - found["pairs"]
    lines = min(2 * found["pairs"], counts["cold_members"]) + hot_lines
    partitions = workspace.partitions(8 * (found["features"] or 0) + (lines + found["pairs"]) * PAIR_LINE_BYTES)
    with workspace.stage("verify", partitions):
        features = corpus.features_for(rows_wanted(candidates), lines)
        if across_sides and hot_lines:
            features = features.join(_smallest_ids(corpus.signed, candidates), "node", "left")
        pairs = candidates.where(F.col("partner").isNotNull()).drop("features")
        verified = verify(pairs, features, method, search, budget, partitions)
        saved = workspace.save(
            "links",
            verified,
            links=F.count("partner"),
            dense=F.count("*") - F.count("partner"),
            dense_bytes=F.sum(F.length("features")),
        )
    summary: dict[str, Any] = {
        "candidates": found["pairs"],
        "hot_buckets": counts["hot_buckets"],
        "largest_bucket": counts["largest_bucket"] or 0,
    }
    return Saved(saved.frame, saved.figures | {"summary": summary})


def _smallest_ids(signed: DataFrame, candidates: DataFrame) -> DataFrame:
    """Each hot node's `rank`: the smallest id among its copies, by which equally close reference rows are chosen."""
    hot = candidates.where(F.col("partner").isNull()).select(F.col("node").alias("row"))
    digests = signed.join(hot, "row", "left_semi").select(F.col("row").alias("node"), "identity", "content")
    return signed.join(digests, ["identity", "content"], "inner").groupBy("node").agg(F.min("id").alias("rank"))
