"""The exact check."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.errors import InputError
from neardup.kernels import products
from neardup.kernels.grouping import first_equal, is_first, positions_in, ragged_by
from neardup.kernels.hot import connecting_links
from neardup.kernels.linking import Links, OverBudgetError, SignedRows, links_among
from neardup.kernels.measures import measure_pairs
from neardup.kernels.ragged import concatenated, to_arrow
from neardup.kernels.search import best_links
from neardup.methods.base import Method
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.candidates import LARGEST_JOINED_BUCKET, OVER_BUDGET
from neardup.stages.cogroup import Chunks, map_groups
from neardup.stages.features import Signed, sign_values, value_slices
from neardup.stages.records import FIRST_REFERENCE

# A node with some of its links. Where a bucket has too many links to list, its linked rows are *dense*: they get a
# spanning forest, and keep their `features` for the verdicts to compare again. `checked` adds up to the candidates that
# were found as they had been signed.
VERIFIED = "node long, checked long, partners array<long>, scores array<double>, features binary"
MOST_LINKS_LISTED = 50_000

# Given one hot bucket's rows, their nodes and a budget: links, and whether they are all that later stages need.
HotSearch = Callable[[SignedRows, np.ndarray, int], tuple[Links, bool]]
# A bucket that could pass the budget is first tried with this share of its rows, and of the budget.
TRIAL = 8


def connect_all(rows: SignedRows, nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
    connect = products.connecting_links if products.are_crowded_vectors(rows) else connecting_links
    return connect(rows, min(LARGEST_JOINED_BUCKET * len(nodes), MOST_LINKS_LISTED), budget)


def find_best(top: int, rows: SignedRows, nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
    find = products.best_links if products.are_crowded_vectors(rows) else best_links
    return find(rows, nodes >= FIRST_REFERENCE, top, budget), True


def refusing_early(search: HotSearch, rows: SignedRows, nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
    """Work grows at least as fast as the rows, so a trial that fails spares most of the wait for a refusal."""
    if len(nodes) ** 2 > 2 * budget:
        some = np.arange(0, len(nodes), TRIAL)
        search(rows.take(some), nodes[some], budget // TRIAL)
    return search(rows, nodes, budget)


@contextmanager
def explaining_budget(budget: int) -> Iterator[None]:
    try:
        yield
    except OverBudgetError:
        raise InputError(OVER_BUDGET.format(budget=budget)) from None


def verify(
    pairs: DataFrame,
    sides: Sequence[tuple[DataFrame, Method]],
    method: Method,
    search: HotSearch,
    budget: int,
    partitions: int,
) -> DataFrame:
    """`VERIFIED`. A side is its fetched candidates, and the method that reads their values.

    Values cross the shuffle as they are, which spares them a trip to Python and back. The last side may have a `rank`
    that orders the rows of a bucket.
    """
    readers, names = [reader for _, reader in sides], [f"value_{side}" for side in range(len(sides))]

    def check(chunks: Chunks) -> Batches:
        for joined, *tables in chunks:
            found = [_signed_again(*side) for side in zip(tables, names, readers)]
            signed = Signed.joined([signed for signed, _ in found])
            members = pa.concat_tables(table for _, table in found)
            del tables, found
            with explaining_budget(budget):
                yield from _check(joined, members, signed.linkable(method), search, budget)

    fetched = [rows.withColumnRenamed("value", name) for (rows, _), name in zip(sides, names)]
    order = [name for name in ("rank", "node") if name in fetched[-1].columns]
    return map_groups([pairs, *fetched], "bucket", [*order, "partner"], partitions, check, VERIFIED, " ".join(names))


def _signed_again(table: pa.Table, column: str, reader: Method) -> tuple[Signed, pa.Table]:
    """Less the rows that are not those which were signed: they have changed, or their id only has the same hash."""
    values = table[column].combine_chunks()
    signed = Signed.joined(list(sign_values(values, numbers(table["within"]), reader)))
    members = table.select(["bucket", "node", "is_hot"])
    same = np.flatnonzero(signed.identity == numbers(table["identity"]))
    return (signed, members) if len(same) == len(table) else (signed.take(same), members.take(same))


def _check(pairs: pa.Table, members: pa.Table, rows: SignedRows, search: HotSearch, budget: int) -> Batches:
    buckets, nodes, hot = map(numbers, members.columns)
    a, b = positions_in(nodes, np.append(numbers(pairs["node"]), numbers(pairs["partner"]))).reshape(2, -1)
    wanted = (a >= 0) & (b >= 0) & is_first(a, b)
    found, is_dense = [links_among(rows, a[wanted], b[wanted])], np.zeros(len(nodes), bool)

    hot = np.flatnonzero(hot.astype(bool) & is_first(buckets, nodes))
    positions, offsets = ragged_by(first_equal(buckets[hot]), len(hot))
    for bucket in np.split(hot[positions], np.unique(offsets))[1:-1]:
        links, is_complete = refusing_early(search, rows.take(bucket), nodes[bucket], budget)
        found.append(Links(bucket[links.a], bucket[links.b], links.score))
        is_dense[found[-1].a] = is_dense[found[-1].b] = not is_complete

    a, b, scores = map(np.concatenate, zip(*found))
    order, offsets = ragged_by(a, len(nodes))
    partners, scores = (pa.ListArray.from_arrays(offsets, values[order]) for values in (nodes[b], scores))

    def lines(rows: np.ndarray, features: pa.Array, checked: int = 0) -> pa.RecordBatch:
        counted = np.where(np.arange(len(rows)), 0, checked)
        links = {"partners": partners.take(rows), "scores": scores.take(rows)}
        return batch_of(node=nodes[rows], checked=counted, **links, features=features)

    dense, is_listed = np.flatnonzero(is_dense), ~is_dense & (np.diff(offsets) > 0)
    is_listed[:1] = True  # to carry the count
    yield lines(np.flatnonzero(is_listed), pa.nulls(is_listed.sum(), pa.binary()), len(nodes))
    for features in rows.features.take(dense).slices(1 << 20):
        some, dense = np.split(dense, [features.rows])
        yield lines(some, to_arrow(features))


def links_in(verified: DataFrame) -> DataFrame:
    """`node`, `partner`, `score`. A link may stand more than once."""
    return verified.selectExpr("node", "inline(arrays_zip(partners, scores)) as (partner, score)")


def dense_rows_in(verified: DataFrame) -> DataFrame:
    return verified.where(F.col("features").isNotNull()).select("node", "features").dropDuplicates(["node"])


def with_scores(pairs: DataFrame, method: Method) -> DataFrame:
    """Replace `value` and `other_value` by `size`, `other_size` and their exact `score`, NaN for an empty row."""
    others = pairs.drop("value", "other_value").schema

    def measure(batches: Batches) -> Batches:
        for batch in batches:
            ends = [
                method.features(some).words for end in ("value", "other_value") for _, some in value_slices(batch[end])
            ]
            features, scores = concatenated(ends), np.full(len(batch), np.nan)
            size, other_size = features.sizes.reshape(2, -1)
            filled = np.flatnonzero((size > 0) & (other_size > 0))
            scores[filled] = measure_pairs(method.rule.measure, features, filled, filled + len(batch))
            yield batch_of(**{name: batch[name] for name in names}, score=scores, size=size, other_size=other_size)

    names = others.names
    schema = StructType(list(others)).add("score", "double").add("size", "long").add("other_size", "long")
    return map_batches(pairs, measure, schema, wide="value other_value")
