"""Reading the input again for the rows that need the exact check. Only those rows cross a shuffle."""

from pyspark.sql import DataFrame

from neardup.io.workspace import Checkpoint
from neardup.stages.candidates import IS_HOT
from neardup.stages.joins import join_hint
from neardup.stages.sieve import sifted
from neardup.stages.sign import id_hash

INPUT_CHANGED = (
    "the input gave other rows when it was read again. Run on files that nothing is writing to; "
    "save a DataFrame first if its ids or values are random."
)


def fetch(rows: DataFrame, candidates: DataFrame, count: int, checkpoint: Checkpoint) -> DataFrame:
    """`bucket`, `node`, `identity`, `is_hot`, `value` and `within` of about `count` candidates."""
    wanted = candidates.selectExpr("id_hash", "bucket", "node", "identity", f"{IS_HOT} as is_hot")
    values, hint = rows.select(id_hash().alias("id_hash"), "value", "within"), join_hint(wanted, count)
    if hint != "broadcast":
        values = sifted(values, wanted.select("id_hash"), count, checkpoint)
    return values.join(wanted.hint(hint), "id_hash", "inner").drop("id_hash")
