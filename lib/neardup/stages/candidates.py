"""Candidates: pairs from a self-join of the cold buckets, and whole groups of rows for the hot ones.

Both are filed under a `group`, which is verified in one task. Buckets with the same smallest member (their hub)
hold much the same rows, so they form one group, and a row's features travel once a group, not once a pair.
Each line counts its `features`, by which the verification is sized.
"""

from functools import reduce
from operator import add, and_

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from neardup.kernels.linking import SIZE_SLACK
from neardup.methods.base import Method
from neardup.stages.batches import refusal
from neardup.stages.buckets import FIRST_REFERENCE
from neardup.stages.sign import sketch_columns

LARGEST_COLD_BUCKET = 32
# Groups are cut into slices of about this many 8-byte words, and a task holds two slices at a time.
COLD_SLICE_WORDS = 2_000_000
HOT_SLICE_WORDS = 10_000_000
# What a hot row costs in memory beside its features and keys.
HOT_ROW_WORDS = 16
OVER_BUDGET = (
    "so many rows are nearly alike without matching that one group of them needs over {budget:,} comparisons. "
    "Strip the text that they share, split them with --within, raise --threshold, or raise --max-comparisons."
)


def is_hot() -> Column:
    return F.col("bucket_size") > LARGEST_COLD_BUCKET


def candidate_pairs(members: DataFrame, signed: DataFrame, method: Method, across_sides: bool) -> DataFrame:
    """`group`, `node`, `partner`: each pair that shares a cold bucket and that sizes and sketches cannot rule out."""
    sketches = signed.select(F.col("row").alias("node"), "size", *sketch_columns(method))
    cold = members.where(~is_hot()).hint("shuffle_hash").join(sketches, "node", "inner")
    slices = F.ceil(F.col("bucket_size") * F.col("size") / COLD_SLICE_WORDS)
    cold = cold.withColumn("slice", F.pmod(F.xxhash64("node"), slices)).drop("bucket_size")

    ordered = F.col("a.node") < F.col("b.node")
    if across_sides:
        ordered = (F.col("a.node") < FIRST_REFERENCE) & (F.col("b.node") >= FIRST_REFERENCE)
    # The hub follows from the key. Joining on both makes the two sides equal, so that they share one shuffle.
    same_bucket = (F.col("a.key") == F.col("b.key")) & (F.col("a.hub") == F.col("b.hub"))
    pairs = cold.alias("a").join(
        cold.alias("b").hint("shuffle_hash"), same_bucket & ordered & _may_link(method), "inner"
    )
    once = pairs.groupBy(F.col("a.node").alias("node"), F.col("b.node").alias("partner")).agg(
        F.min("a.hub").alias("hub"),
        F.max("a.slice").alias("slice_a"),
        F.max("b.slice").alias("slice_b"),
        F.max(F.greatest("a.size", "b.size")).alias("features"),
    )
    return once.select(F.xxhash64("hub", "slice_a", "slice_b").alias("group"), "node", "partner", "features")


def _may_link(method: Method) -> Column:
    """The size and sketch tests of `link_score`, for the JVM."""
    size_a, size_b = F.col("a.size").cast("long"), F.col("b.size").cast("long")
    tests = [F.least(size_a, size_b) + SIZE_SLACK >= F.greatest(size_a, size_b) * float(method.least_size_ratio)]
    for test in method.sketch_tests:
        words = sketch_columns(method)[test.first_word : test.end_word]
        differing = reduce(add, (F.expr(f"bit_count(a.{word} ^ b.{word})") for word in words))
        tests.append(differing <= (size_a + size_b) * float(test.bits_per_feature) + float(test.bits))
    return reduce(and_, tests)


def hot_groups(members: DataFrame, signed: DataFrame, method: Method, budget: int) -> DataFrame:
    """`group`, `node`. A group too large for one task is cut into slices, and each two slices become a group."""
    sizes = signed.select(F.col("row").alias("node"), "size")
    rows = members.where(is_hot()).select("hub", "node").join(sizes, "node", "inner").repartition("hub").distinct()
    group = Window.partitionBy("hub")
    words = F.sum(F.col("size") + 2 * method.bands + HOT_ROW_WORDS).over(group)
    rows = rows.withColumns({"slices": F.ceil(words / HOT_SLICE_WORDS), "rows": F.count("*").over(group)})
    slices = F.greatest("slices", F.lit(2))
    slices = F.when(F.col("rows") * (slices - 2) > budget, refusal(OVER_BUDGET.format(budget=budget))).otherwise(slices)
    own = F.pmod(F.xxhash64("node"), slices).alias("own")
    paired = rows.select("hub", "node", "size", own, F.explode(F.sequence(F.lit(0), slices - 1)).alias("other"))
    name = F.xxhash64(F.lit("hot"), "hub", F.least("own", "other"), F.greatest("own", "other"))
    return paired.where(F.col("own") != F.col("other")).select(
        name.alias("group"), "node", F.col("size").alias("features")
    )


def rows_wanted(candidates: DataFrame) -> DataFrame:
    """`group`, `node`, `hot`: whose features each group needs. Hot rows are the candidates without a partner."""
    ends = candidates.select(
        "group", F.explode(F.array("node", "partner")).alias("node"), F.isnull("partner").alias("hot")
    )
    return ends.where(F.col("node").isNotNull()).distinct()
