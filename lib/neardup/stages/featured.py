"""Rows with their features, for what has to outlast the text: a store's rows, and the items of a containment."""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from neardup.kernels.ragged import to_arrow
from neardup.methods.base import Method
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.features import Signed, sign_values, unsigned

FEATURED = {"size": "integer", "content": "long", "identity": "long", "scope": "long", "features": "binary"}


def with_features(rows: DataFrame, method: Method) -> DataFrame:
    """Replace `value` by `FEATURED`."""
    schema = StructType(list(rows.drop("value").schema))
    others = schema.names[:]
    for name, kind in FEATURED.items():
        schema.add(name, kind)

    def featured(batches: Batches) -> Batches:
        for batch in batches:
            signed = Signed.joined(list(sign_values(batch["value"], numbers(batch["within"]), method, unsigned)))
            yield batch_of(
                **{name: batch[name] for name in others},
                size=signed.features.sizes.astype(np.int32),
                content=signed.content,
                identity=signed.identity,
                scope=signed.scope.view(np.int64),
                features=to_arrow(signed.features),
            )

    return map_batches(rows, featured, schema, wide="value")


def features_as_values(rows: DataFrame) -> DataFrame:
    """Rows with `features` and `scope`, in the form that `FromFeatures` signs."""
    return rows.drop("within").withColumnsRenamed({"features": "value", "scope": "within"})
