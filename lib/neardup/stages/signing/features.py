"""Rows with their features in place of their values: a store's rows, and the items that containment looks for."""

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql.types import StructType

from neardup.engine.batches import Batches, batch_of, map_batches, numbers
from neardup.io.workspace import Saved, Workspace
from neardup.kernels.core.ragged import to_arrow
from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, sign_values, unsigned
from neardup.rows.counts import COUNTING_ROWS, require_no_null_ids
from neardup.rows.prepare import Prepared

FEATURED = {"size": "integer", "digest": "long", "digest_rest": "long", "scope": "long", "features": "binary"}


def save_features(workspace: Workspace, prepared: Prepared, method: Method, name: str, **metrics: Column) -> Saved:
    """Save the rows `with_features`, with the metrics of `RowCounts` and those given."""
    with workspace.stage("sign"):
        saved = workspace.save(name, with_features(prepared.with_checksums(), method), **COUNTING_ROWS, **metrics)
    require_no_null_ids(saved.metrics["null_ids"], prepared)
    return saved


def with_features(rows: DataFrame, method: Method) -> DataFrame:
    """Replace `value` by `FEATURED`."""
    schema = StructType(list(rows.drop("value").schema))
    others = schema.names[:]
    for name, kind in FEATURED.items():
        schema.add(name, kind)

    def featured(batches: Batches) -> Batches:
        for batch in batches:
            signed = SignedBatch.joined(list(sign_values(batch["value"], numbers(batch["within"]), method, unsigned)))
            yield batch_of(
                **{name: batch[name] for name in others},
                size=signed.features.sizes.astype(np.int32),
                digest=signed.digest,
                digest_rest=signed.digest_rest,
                scope=signed.scope.view(np.int64),
                features=to_arrow(signed.features),
            )

    return map_batches(rows, featured, schema, wide="value")


def features_as_values(rows: DataFrame) -> DataFrame:
    """Rename `features` and `scope` to the columns that `FromFeatures` signs."""
    return rows.drop("within").withColumnsRenamed({"features": "value", "scope": "within"})
