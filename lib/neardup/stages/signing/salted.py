"""Signatures under a secret, which stand in for the text."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.methods.salted import Signer
from neardup.methods.signing import value_slices


def salted_signatures(rows: DataFrame, signer: Signer) -> DataFrame:
    """Give `id` and `signature`. The signer holds keys derived from the secret, and no plan or log shows a closure."""

    def sign_batches(batches: Batches) -> Batches:
        for batch in batches:
            for start, values in value_slices(batch["value"]):
                yield batch_of(id=batch["id"].slice(start, len(values)), signature=signer.sign(values))

    schema = rows.select("id", F.col("value").alias("signature")).schema
    return map_batches(rows.select("id", "value"), sign_batches, schema, wide="value")
