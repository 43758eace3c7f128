"""The one way to read some rows of a large table again. The rows that nobody wants cross no shuffle."""

from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, map_batches, numbers
from neardup.engine.sizing import Counted, join_hint
from neardup.io.workspace import Workspace
from neardup.kernels.core.grouping import as_words
from neardup.names import OURS
from neardup.rows.bloom import BLOOM_KEY, BloomFilter, scan_with_filters
from neardup.sql.columns import refusal

INPUT_CHANGED = (
    "the input gave other rows when it was read again. Run on files that nothing is writing to; "
    "save a DataFrame first if its ids or values are random."
)
_WANTED, _IS_FOUND = f"{OURS}wanted", f"{OURS}is_found"


def id_hash() -> Column:
    return F.xxhash64("id")


def read_again(workspace: Workspace, rows: DataFrame, key: Column, wanted: Counted, wide: str = "") -> DataFrame:
    """Select the rows whose `key` is in the first column of `wanted`, joined to any other columns that it has.

    Few keys are broadcast. More need a shuffle, so rows with a `wide` column first pass a Bloom filter of them.
    """
    name, *others = wanted.frame.columns
    keys = wanted.frame.withColumnRenamed(name, _WANTED)
    hint = join_hint(keys, wanted.rows)
    if wide and hint != "broadcast":
        hashes = Counted(keys.select(F.xxhash64(_WANTED).alias(BLOOM_KEY)), wanted.rows)
        scan = partial(_passing, rows.withColumn(BLOOM_KEY, F.xxhash64(key)), wide)
        rows = scan_with_filters(workspace, hashes, scan).drop(BLOOM_KEY)
    return rows.join(keys.hint(hint), key == F.col(_WANTED), "inner" if others else "left_semi").drop(_WANTED)


def with_input_columns(rows: DataFrame, key: str, read: DataFrame) -> DataFrame:
    """Join every row to the columns of a later `read` of the input, and fail if that lacks its `key`."""
    found = rows.join(read.withColumn(_IS_FOUND, F.lit(True)).hint("merge"), key, "left")
    return found.withColumn(key, F.when(F.col(_IS_FOUND), F.col(key)).otherwise(refusal(INPUT_CHANGED))).drop(_IS_FOUND)


def _passing(rows: DataFrame, wide: str, bloom: BloomFilter, is_in_share: Column) -> DataFrame:
    def keep(batches: Batches) -> Batches:
        has_key = bloom.test()
        return (batch.filter(has_key(as_words(numbers(batch[BLOOM_KEY])).reshape(-1, 1))) for batch in batches)

    return map_batches(rows.where(is_in_share), keep, rows.schema, wide)
