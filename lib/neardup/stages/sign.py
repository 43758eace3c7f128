"""Signatures, from a Pandas UDF over each partition; and features, for the rows that turn out to need them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError, on_executor
from neardup.kernels.digests import confine, digests
from neardup.kernels.grouping import as_words
from neardup.kernels.measures import JACCARD
from neardup.kernels.ragged import Ragged, from_arrow, from_matrix, to_arrow
from neardup.methods.base import Features, Method
from neardup.methods.salted import Signer
from neardup.stages.batches import IS_REAL, Batches, batch_of, map_batches, numbers, require_version, spaced_out
from neardup.version import __version__

SLICE_BYTES = 1 << 20
INPUT_CHANGED = (
    "the input gave other rows when it was read again. Run on files that nothing is writing to; "
    "save a DataFrame first if its ids or values are random."
)


def sketch_columns(method: Method) -> list[str]:
    return [f"sketch_{word}" for word in range(method.sketch_words)]


def sign(rows: DataFrame, method: Method, with_features: bool = False) -> DataFrame:
    """Replace `value` and `within` by:

    size       the number of features; a row with none matches nothing
    content    one half of the features' digest
    identity   the other half, changed by the row's scope
    keys       the band keys, packed
    sketch_N   the sketch, a column a word, for the JVM to test
    features   if asked for, packed, with the `scope` that confines the keys; `within` then stays too
    """
    fields = ["size int", "content long", "identity long", *(f"{name} long" for name in sketch_columns(method))]
    fields += ["keys binary", *["scope long", "features binary"] * with_features]
    drivers_version = str(__version__)

    @F.pandas_udf(", ".join(fields))  # type: ignore[call-overload]
    def signatures(batches: Iterator[tuple[pd.Series, pd.Series, pd.Series]]) -> Iterator[pd.DataFrame]:
        with on_executor():
            require_version(drivers_version)
            yield from sign_partition(batches, method, with_features)

    spaced = spaced_out(rows, "value")
    # Marked non-deterministic only so that Spark neither runs it once a field nor moves the filter below it.
    signed = spaced.withColumn("signature", signatures.asNondeterministic()("value", IS_REAL, "within"))
    others = [name for name in rows.columns if name != "value" and (with_features or name != "within")]
    return signed.where(IS_REAL).select(*others, "signature.*")


def sign_partition(
    batches: Iterator[tuple[pd.Series, pd.Series, pd.Series]], method: Method, with_features: bool
) -> Iterator[pd.DataFrame]:
    for spaced, flags, within in batches:
        is_real = flags.to_numpy(bool)
        values = _to_arrow(spaced if is_real.all() else spaced[is_real])
        scopes = as_words(within.to_numpy(np.int64)[is_real])
        signed = pa.concat_tables(
            _sign_slice(features, scopes[start : start + features.words.rows], method, with_features)
            for start, features in features_by_slice(values, method)
        )
        if len(signed) < len(spaced):
            signed = signed.take(pa.array(np.cumsum(is_real) - 1, mask=~is_real))
        yield signed.combine_chunks().to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)


def _to_arrow(values: pd.Series) -> pa.Array:
    first = values.first_valid_index()
    is_vector = first is not None and not isinstance(values[first], (bytes, bytearray))
    return pa.array(values, None if is_vector else pa.large_binary())


def value_slices(values: pa.Array) -> Iterator[tuple[int, pa.Array]]:
    """Each slice with its start. Work on one stays within the processor's cache."""
    start = 0
    is_vector = pa.types.is_nested(values.type)
    layout = Ragged(np.empty(0), 8 * values.offsets.to_numpy().astype(np.int64)) if is_vector else from_arrow(values)
    for rows in [part.rows for part in layout.slices(SLICE_BYTES * (8 if is_vector else 1))] or [0]:
        yield start, values.slice(start, rows)
        start += rows


def features_by_slice(values: pa.Array, method: Method) -> Iterator[tuple[int, Features]]:
    return ((start, method.features(part)) for start, part in value_slices(values))


def _sign_slice(features: Features, within: np.ndarray, method: Method, with_features: bool) -> pa.Table:
    keys, sketch = method.sign(features.words)
    content, identity = digests(features.words, method.rule.measure == JACCARD)
    scope = within + features.scope
    confine(keys, scope)
    confine(identity.reshape(-1, 1), scope)
    columns = {
        "size": features.words.sizes.astype(np.int32),
        "content": content.view(np.int64),
        "identity": identity.view(np.int64),
        **dict(zip(sketch_columns(method), np.ascontiguousarray(sketch.T).view(np.int64))),
        "keys": to_arrow(from_matrix(keys)),
    }
    return pa.table(
        columns | {"scope": scope.view(np.int64), "features": to_arrow(features.words)} if with_features else columns
    )


def extract_features(batches: Batches, method: Method) -> Batches:
    """Replace `value` and `content` by `features`, which must be those that were signed. Lines may have neither."""
    for batch in batches:
        others = [name for name in batch.schema.names if name not in ("value", "content")]
        for start, (words, _) in features_by_slice(batch["value"], method):
            part = batch.slice(start, words.rows)
            content = digests(words, method.rule.measure == JACCARD)[0][numbers(part["content"].is_valid())]
            if (content != as_words(numbers(part["content"].drop_null()))).any():
                raise InputError(INPUT_CHANGED)
            yield pa.record_batch([*part.select(others).columns, to_arrow(words)], [*others, "features"])


def with_features(rows: DataFrame, method: Method) -> DataFrame:
    """`extract_features`, unless the rows have theirs already."""
    if "features" in rows.columns:
        return rows
    schema = rows.drop("value", "content").withColumn("features", F.lit(None).cast("binary")).schema
    return map_batches(rows, lambda batches: extract_features(batches, method), schema, wide="value")


def salted_signatures(rows: DataFrame, signer: Signer) -> DataFrame:
    """`id` and `signature`. The signer holds keys derived from the secret, and no plan or log shows a closure."""

    def seal(batches: Batches) -> Batches:
        for batch in batches:
            for start, values in value_slices(batch["value"]):
                yield batch_of(id=batch["id"].slice(start, len(values)), signature=signer.sign(values))

    schema = rows.select("id", F.col("value").alias("signature")).schema
    return map_batches(rows.select("id", "value"), seal, schema, wide="value")
