"""Signed rows, and the way back to their features. Input and stores both take this form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import Saved, Workspace
from neardup.kernels.measures import JACCARD
from neardup.methods.base import Method
from neardup.stages.columns import Prepared
from neardup.stages.joins import small, text_columns
from neardup.stages.sign import sign, with_features

# One changed unit alters every shingle of a row with no more than this.
SHORT_ROW_SHINGLES = 4


@dataclass(frozen=True)
class Corpus:
    # `row` (a unique number), `id`, `id_hash`, the columns of `sign`, and any that order the rows.
    signed: DataFrame
    # Given lines that name a `node`, and about how many there are, adds `features`, or `value` and `content`.
    features_for: Callable[[DataFrame, int], DataFrame]
    figures: dict[str, Any]

    @property
    def rows(self) -> int:
        return self.figures["lines"]


def corpus_figures() -> dict[str, Column]:
    size = F.col("size")
    return {
        "null_ids": F.count_if(F.col("id").isNull()),
        "empty_rows": F.count_if(size == 0),
        "short_rows": F.count_if(size.between(1, SHORT_ROW_SHINGLES)),
        "features": F.coalesce(F.sum(size), F.lit(0)),
    }


def save_signed(
    workspace: Workspace, prepared: Prepared, method: Method, name: str, with_features: bool, **figures: Column
) -> Saved:
    with workspace.stage("sign"):
        numbered = sign(prepared.rows, method, with_features).withColumn("row", F.monotonically_increasing_id())
        saved = workspace.save(name, numbered, **corpus_figures(), **figures)
    require_no_null_ids(saved.figures["null_ids"], prepared)
    return saved


def sign_input(workspace: Workspace, prepared: Prepared, method: Method, name: str = "signed") -> Corpus:
    """Features are as large as the text, so they are not saved: the few rows that need them are read again."""
    signed, figures = save_signed(workspace, prepared, method, name, with_features=False)
    keys = _short_keys(signed)

    def features_for(wanted: DataFrame, lines: int) -> DataFrame:
        named = signed.select(F.col("row").alias("node"), *keys.values(), "content")
        named = small(named.join(small(wanted, lines), "node", "inner"), lines)
        values = prepared.rows.select(*keys.values(), "value").join(named, list(keys), "inner").drop(*keys)
        # A set is about as large as its text, but a fingerprint is better made before a shuffle.
        return values if method.rule.measure == JACCARD else with_features(values, method)

    return Corpus(signed.withColumn("id_hash", F.xxhash64("id")), features_for, figures)


def _short_keys(rows: DataFrame) -> dict[str, Column]:
    """What finds a row again. Text ids can be long, so 128 bits of hash stand in; a wrong row would fail its digest."""
    if "id" not in text_columns(rows):
        return {"id": F.col("id")}
    return {name: F.xxhash64(F.lit(name), "id").alias(name) for name in ("id_high", "id_low")}


def corpus_with_features(signed: DataFrame, rows: int) -> Corpus:
    def features_for(wanted: DataFrame, lines: int) -> DataFrame:
        return signed.selectExpr("row as node", "features").join(small(wanted, lines), "node", "inner")

    return Corpus(signed.drop("features").withColumn("id_hash", F.xxhash64("id")), features_for, {"lines": rows})


def require_no_null_ids(count: int, prepared: Prepared) -> None:
    if count:
        name, option = prepared.id_source
        raise InputError(
            f'column "{name}" is null in {count:,} row{"s" * (count > 1)}. Every row needs an id: '
            f"name another column with {option}, or leave those rows out with --where."
        )


def require_unique_ids(rows: DataFrame, prepared: Prepared) -> None:
    repeated = rows.groupBy("id").count().where("count > 1")
    if examples := [line["id"] for line in repeated.orderBy("id").limit(3).collect()]:
        name, option = prepared.id_source
        count = repeated.count()
        shown = ", ".join(
            value.hex() if isinstance(value, (bytes, bytearray)) else f"{value!s:.60}" for value in examples
        )
        raise InputError(
            f'column "{name}" repeats {count:,} value{"s" * (count > 1)} ({shown}{", ..." * (count > 3)}). '
            f"Ids must be unique: name another column with {option}."
        )
