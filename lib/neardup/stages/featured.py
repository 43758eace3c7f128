"""Rows with their features, for what has to outlast the text: a store's rows, and the items of a containment."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.half_duplex import half_duplex
from neardup.kernels.ragged import to_arrow
from neardup.methods.base import Method
from neardup.stages.batches import IS_REAL, as_pandas, in_task, spaced_out
from neardup.stages.features import Signed, arrow_values, sign_values, unsigned

FEATURED = "size int, content long, identity long, scope long, features binary"


def with_features(rows: DataFrame, method: Method) -> DataFrame:
    """Replace `value` by `FEATURED`. The other columns stay in the JVM, whatever their types."""

    @F.pandas_udf(FEATURED)  # type: ignore[call-overload]
    def featured(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.DataFrame]:
        with in_task():
            yield from map(as_pandas, half_duplex(partial(map, partial(_featured, method)), batches))

    # Marked non-deterministic only so that Spark neither runs it once a field nor moves the filter below it.
    both = spaced_out(rows, "value").withColumn("featured", featured.asNondeterministic()("value", "within"))
    return both.where(IS_REAL).select(*(name for name in rows.columns if name != "value"), "featured.*")


def _featured(method: Method, batch: tuple[pd.Series, pd.Series]) -> pa.RecordBatch:
    values, within = batch
    signed = Signed.joined(list(sign_values(arrow_values(values.to_numpy()), within.to_numpy(), method, unsigned)))
    columns = {
        "size": signed.features.sizes.astype(np.int32),
        "content": signed.content,
        "identity": signed.identity,
        "scope": signed.scope.view(np.int64),
        "features": to_arrow(signed.features),
    }
    return pa.record_batch(columns)


def features_as_values(rows: DataFrame) -> DataFrame:
    """Rows with `features` and `scope`, in the form that `FromFeatures` signs."""
    return rows.drop("within").withColumnsRenamed({"features": "value", "scope": "within"})
