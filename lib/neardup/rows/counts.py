"""Counts of the rows that a run read, and the checks on their ids."""

from typing import NamedTuple

from pyspark.sql import DataFrame

from neardup.errors import InputError
from neardup.io.workspace import Saved
from neardup.rows.prepare import Prepared
from neardup.wording import counted

# One changed unit alters every shingle of a row with no more than this.
SHORT_ROW_SHINGLES = 4


class RowCounts(NamedTuple):
    rows: int = 0
    null_ids: int = 0
    empty_rows: int = 0  # with no feature; they match nothing
    short_rows: int = 0
    features: int = 0
    input_digest: int = 0  # the XOR of the rows' checksums, by which a later read is known to be the same

    @staticmethod
    def of(saved: Saved) -> "RowCounts":
        return RowCounts(*(saved.metrics[name] for name in RowCounts._fields))


# The metrics of `RowCounts`, for rows that have an `id`, a `size` and a `row_checksum`.
COUNTING_ROWS = {
    "rows": "count(1)",
    "null_ids": "count_if(id is null)",
    "empty_rows": "count_if(size = 0)",
    "short_rows": f"count_if(size between 1 and {SHORT_ROW_SHINGLES})",
    "features": "sum(size)",
    "input_digest": "bit_xor(row_checksum)",
}


def require_no_null_ids(count: int, prepared: Prepared) -> None:
    if count:
        name, option = prepared.id_source
        raise InputError(
            f'column "{name}" is null in {counted(count, "row")}. Every row needs an id: '
            f"name another column with {option}, or leave those rows out with --where."
        )


def shown_ids(rows: DataFrame, most: int) -> list[str]:
    """List the smallest ids, spelled for a message."""
    ids = (row["id"] for row in rows.select("id").orderBy("id").limit(most).collect())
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
