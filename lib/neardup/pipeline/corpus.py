"""Rows and their signatures, which is where every search starts. Input and a store's rows both take this form."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.tuning import borrowed_settings
from neardup.io.workspace import Saved, Workspace
from neardup.methods.base import Method
from neardup.stages.buckets import repeated_id_hashes
from neardup.stages.columns import Prepared
from neardup.stages.copies import rows_of
from neardup.stages.featured import with_features
from neardup.stages.sign import SHORT_ROW_SHINGLES, RowCounts, sign
from neardup.wording import counted

# Rough sizes in a task, from which partition counts follow.
ROW_BYTES, LINK_BYTES = 100, 60
# The figures of `row_counts`, for rows that have an `id`, a `size` and a `row_digest`.
COUNTING_ROWS = {
    "rows": "count(1)",
    "null_ids": "count_if(id is null)",
    "empty_rows": "count_if(size = 0)",
    "short_rows": f"count_if(size between 1 and {SHORT_ROW_SHINGLES})",
    "features": "sum(size)",
    "input_digest": "bit_xor(row_digest)",
}


class Corpus(NamedTuple):
    prepared: Prepared
    reader: Method  # turns the values into features
    signed: DataFrame
    counts: RowCounts

    def rows_of(self, labels: DataFrame, partitions: int) -> DataFrame:
        return rows_of(labels, self.signed, self.prepared.rows.schema["id"].dataType, partitions)


def sign_corpus(workspace: Workspace, prepared: Prepared, reader: Method, is_reference: bool = False) -> Corpus:
    """Features are as large as the text, so they are not saved: the few rows that need them are read again."""
    totals = {name: f"sum({name})" for name in RowCounts._fields} | {"input_digest": "bit_xor(input_digest)"}
    with workspace.stage("sign"):
        blocks = sign(with_digests(prepared), reader, is_reference)
        signed, figures = workspace.save("reference" if is_reference else "signed", blocks, **totals)
        counts = row_counts(figures)
        require_no_null_ids(counts.null_ids, prepared)
        with borrowed_settings(workspace.spark, few_rows=True):
            may_repeat = repeated_id_hashes(signed, workspace.partitions(6 * counts.rows)).collect()
        if may_repeat:
            require_unique_ids(prepared.rows, prepared)
    return Corpus(prepared, reader, signed, counts)


def with_digests(prepared: Prepared) -> DataFrame:
    return prepared.rows.withColumn("row_digest", F.xxhash64(*prepared.deciding or ["id"]))


def save_features(workspace: Workspace, prepared: Prepared, method: Method, name: str, **figures: Column) -> Saved:
    """The rows `with_features`. The figures include those of `row_counts`."""
    with workspace.stage("sign"):
        saved = workspace.save(name, with_features(with_digests(prepared), method), **COUNTING_ROWS, **figures)
    require_no_null_ids(saved.figures["null_ids"], prepared)
    return saved


def row_counts(figures: dict[str, int]) -> RowCounts:
    return RowCounts(*(figures[name] or 0 for name in RowCounts._fields))


def require_no_null_ids(count: int, prepared: Prepared) -> None:
    if count:
        name, option = prepared.id_source
        raise InputError(
            f'column "{name}" is null in {counted(count, "row")}. Every row needs an id: '
            f"name another column with {option}, or leave those rows out with --where."
        )


def shown_ids(rows: DataFrame, most: int) -> list[str]:
    """The smallest ids, for a message."""
    ids = (line["id"] for line in rows.select("id").orderBy("id").limit(most).collect())
    return [value.hex() if isinstance(value, (bytes, bytearray)) else f"{value!s:.60}" for value in ids]


def require_unique_ids(rows: DataFrame, prepared: Prepared) -> None:
    repeated = rows.groupBy("id").count().where("count > 1")
    if examples := shown_ids(repeated, 3):
        name, option = prepared.id_source
        count = repeated.count()
        shown = ", ".join(examples)
        raise InputError(
            f'column "{name}" repeats {counted(count, "value")} '
            f"({shown}{', ...' if count > 3 else ''}). "
            f"Ids must be unique: name another column with {option}, compute one with "
            f"{option.replace('id-column', 'select')}, or give --generate-ids."
        )
