"""Candidates: pairs from a self-join of the cold buckets, and whole groups of rows for the hot ones.

Both are filed under a `group`, which is verified in one task. Buckets with the same smallest member (their hub)
hold much the same rows, so they form one group, and a row's features travel once a group, not once a pair.
Each line counts its `features`, by which the verification is sized.
"""

from collections.abc import Iterator

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.kernels.linking import SIZE_SLACK
from neardup.kernels.measures import JACCARD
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


def is_hot(method: Method) -> Column:
    # Only sets have a filter that spares a hot group most comparisons. Others stay longer in the self-join.
    return F.col("bucket_size") > LARGEST_COLD_BUCKET * (1 if method.rule.measure == JACCARD else 8)


def candidate_pairs(members: DataFrame, signed: DataFrame, method: Method, across_sides: bool) -> DataFrame:
    """`group`, `node`, `partner`: each pair that shares a cold bucket and that sizes and sketches cannot rule out."""
    sketch = sketch_columns(method)
    sketches = signed.selectExpr("row as node", "bigint(size) as size", *sketch)
    own_slice = f"pmod(xxhash64(node), ceil(bucket_size * size / {COLD_SLICE_WORDS})) as slice"
    cold = (
        members.where(~is_hot(method))
        .join(sketches, "node", "inner")
        .selectExpr("key", "hub", "node", "size", own_slice, *sketch)
    )

    ordered = f"a.node < {FIRST_REFERENCE} and b.node >= {FIRST_REFERENCE}" if across_sides else "a.node < b.node"
    condition = F.expr(" and ".join(["a.key = b.key", ordered, *_may_link(method)]))
    pairs = cold.alias("a").join(cold.alias("b").hint("shuffle_hash"), condition, "inner")
    # Both hubs are the same. Using both makes the two sides equal, so that they share one shuffle.
    return pairs.groupBy("a.node", F.expr("b.node as partner")).agg(
        F.expr("xxhash64(min(least(a.hub, b.hub)), max(a.slice), max(b.slice)) as `group`"),
        F.expr("max(greatest(a.size, b.size)) as features"),
    )


def _may_link(method: Method) -> Iterator[str]:
    """The size and sketch tests of `link_score`, for the JVM. A `d` makes a literal a double."""
    yield f"least(a.size, b.size) + {SIZE_SLACK}d >= greatest(a.size, b.size) * {method.least_size_ratio}d"
    for test in method.sketch_tests:
        words = sketch_columns(method)[test.first_word : test.end_word]
        differing = " + ".join(f"bit_count(a.{word} ^ b.{word})" for word in words)
        yield f"{differing} <= {test.bits}d + {test.bits_per_feature}d * (a.size + b.size)"


def hot_groups(members: DataFrame, signed: DataFrame, method: Method, budget: int) -> DataFrame:
    """`group`, `node`. A group too large for one task is cut into slices, and each two slices become a group."""
    rows = members.where(is_hot(method)).join(signed.selectExpr("row as node", "size"), "node", "inner")
    rows = rows.select("hub", "node", "size").repartition("hub").distinct()  # one shuffle serves the window too
    words = f"sum(size + {2 * method.bands + HOT_ROW_WORDS}) over (partition by hub)"
    rows = rows.selectExpr(
        "*", f"greatest(2, ceil({words} / {HOT_SLICE_WORDS})) as slices", "count(*) over (partition by hub) as members"
    )
    slices = F.when(F.expr(f"members * (slices - 2) > {budget}"), refusal(OVER_BUDGET.format(budget=budget))).otherwise(
        F.col("slices")
    )
    paired = rows.withColumn("slices", slices).selectExpr(
        "hub", "node", "size", "pmod(xxhash64(node), slices) as own", "explode(sequence(0, slices - 1)) as other"
    )
    name = "xxhash64('hot', hub, least(own, other), greatest(own, other)) as `group`"
    return paired.where("own != other").selectExpr(name, "node", "size as features")


def rows_wanted(candidates: DataFrame) -> DataFrame:
    """`group`, `node`, `hot`: whose features each group needs. Hot rows are the candidates without a partner."""
    ends = candidates.select(
        "group", F.explode(F.array("node", "partner")).alias("node"), F.isnull("partner").alias("hot")
    )
    return ends.where(F.col("node").isNotNull()).distinct()
