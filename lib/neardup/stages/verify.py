"""Stage 4: the exact check. The candidates' values are read again, and a pair that reaches the threshold is a link."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, batch_of, numbers
from neardup.engine.shuffle import Chunks, map_groups
from neardup.engine.sizing import Counted, Size
from neardup.errors import InputError
from neardup.io.parquet import REPEATING
from neardup.io.workspace import Workspace
from neardup.kernels.core.grouping import first_equal, is_first, positions_in, ragged_by
from neardup.kernels.core.ragged import to_arrow
from neardup.kernels.search.linking import ComparableRows, Links, links_among
from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, sign_values
from neardup.rows.reread import INPUT_CHANGED, id_hash, read_again
from neardup.stages.blocks.copies import rows_of
from neardup.stages.blocks.layout import FIRST_REFERENCE, IS_HOT
from neardup.stages.candidates import Candidates, candidate_pairs
from neardup.stages.search import Corpus, Search, explaining_budget
from neardup.stages.skew.hot_buckets import HotSearch, refusing_early

# A node with some of its links. Where a hot bucket has too many links to list, its linked rows are *dense*: they get
# a spanning forest, and keep their `features` for the verdicts to compare again. `checked` adds up to the number
# of candidates that were unchanged when they were read again.
VERIFIED = "node long, checked long, partners array<long>, scores array<double>, features binary"
_METRICS = {"checked": "sum(checked)", "links": "sum(size(partners))", "dense_bytes": "sum(length(features))"}


class Verified(NamedTuple):
    links: Counted  # `node`, `partner` and `score`. A link may stand more than once
    dense_rows: DataFrame | None  # `node` and `features`
    dense_bytes: int


def verify(search: Search, candidates: Candidates, sides: Sequence[Corpus], hot_search: HotSearch) -> Verified:
    """Measure the pairs of the self-join, search the hot buckets, and save the links."""
    size = Size(rows=candidates.members.rows, links=candidates.pairs, words=candidates.features)
    scanned = Size(rows=sum(side.counts.rows for side in sides), words=sum(side.counts.features for side in sides))
    with search.workspace.stage("verify", size, few_rows=scanned.fits_one_task) as partitions:
        pairs = candidate_pairs(candidates, partitions)
        values = [_values_of(search.workspace, candidates, side, number) for number, side in enumerate(sides)]
        if partitions == 1:  # few rows are wanted, but all tasks should share the scan
            values = [rows.repartition(1) for rows in values]
        checked = _checked(search, pairs, values, [side.method for side in sides], hot_search, partitions)
        saved = search.workspace.save("links", checked, REPEATING, **_METRICS)
    if saved.metrics["checked"] < candidates.members.rows:
        raise InputError(INPUT_CHANGED)
    links = saved.frame.selectExpr("node", "inline(arrays_zip(partners, scores)) as (partner, score)")
    dense, dense_bytes = None, saved.metrics["dense_bytes"]
    if dense_bytes:
        dense = saved.frame.where("features is not null").select("node", "features").dropDuplicates(["node"])
    return Verified(Counted(links, saved.metrics["links"]), dense, dense_bytes)


def _values_of(workspace: Workspace, candidates: Candidates, side: Corpus, number: int) -> DataFrame:
    """Read one side's candidates again. The sides' values can differ in type, so each has a column of its own."""
    own = candidates.members.frame.where(f"node div {FIRST_REFERENCE} = {number}")
    wanted = own.selectExpr("id_hash", "bucket", "node", "digest", f"{IS_HOT} as is_hot")
    rows = side.prepared.rows.select(id_hash().alias("id_hash"), "value", "within")
    values = read_again(workspace, rows, F.col("id_hash"), Counted(wanted, candidates.members.rows), wide="value")
    values = values.drop("id_hash").withColumnRenamed("value", f"value_{number}")
    if not (number and candidates.hot_buckets):
        return values
    # Of equally close reference rows, the search of a hot bucket takes those with the least `rank`.
    hot = own.where(IS_HOT).select(F.col("node").alias("component"), "node")
    copies = rows_of(side, hot, Size(rows=side.counts.rows).partitions(workspace.spark))
    return values.join(copies.groupBy("node").agg(F.min("id").alias("rank")), "node", "left")


def _checked(
    search: Search,
    pairs: DataFrame,
    values: Sequence[DataFrame],
    methods: Sequence[Method],
    hot_search: HotSearch,
    partitions: int,
) -> DataFrame:
    """Bring each bucket's pairs and values to one task, and give `VERIFIED`.

    Values cross the shuffle as they are, which spares them a trip to Python and back.
    """
    _, method, budget = search
    names = [f"value_{number}" for number in range(len(values))]

    def check(chunks: Chunks) -> Batches:
        for joined, *tables in chunks:
            found = [_signed_again(*side) for side in zip(tables, names, methods)]
            signed = SignedBatch.joined([signed for signed, _ in found])
            members = pa.concat_tables(table for _, table in found)
            del tables, found
            with explaining_budget(budget):
                yield from _links_of_buckets(joined, members, signed.comparable(method), hot_search, budget)

    order = [name for name in ("rank", "node") if name in values[-1].columns]
    return map_groups([pairs, *values], "bucket", [*order, "partner"], partitions, check, VERIFIED, " ".join(names))


def _signed_again(table: pa.Table, column: str, method: Method) -> tuple[SignedBatch, pa.Table]:
    """Compute the features of the rows that were read again, less any that has changed or only shares an id's hash."""
    values = table[column].combine_chunks()
    signed = SignedBatch.joined(list(sign_values(values, numbers(table["within"]), method)))
    members = table.select(["bucket", "node", "is_hot"])
    same = np.flatnonzero(signed.digest == numbers(table["digest"]))
    return (signed, members) if len(same) == len(table) else (signed.take(same), members.take(same))


def _links_of_buckets(
    pairs: pa.Table, members: pa.Table, rows: ComparableRows, search: HotSearch, budget: int
) -> Batches:
    """Measure the listed pairs exactly, search each hot bucket, and yield `VERIFIED`."""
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

    def verified(rows: np.ndarray, features: pa.Array, checked: int = 0) -> pa.RecordBatch:
        counted = np.where(np.arange(len(rows)), 0, checked)
        links = {"partners": partners.take(rows), "scores": scores.take(rows)}
        return batch_of(node=nodes[rows], checked=counted, **links, features=features)

    dense, is_listed = np.flatnonzero(is_dense), ~is_dense & (np.diff(offsets) > 0)
    is_listed[:1] = True  # to carry the count
    yield verified(np.flatnonzero(is_listed), pa.nulls(is_listed.sum(), pa.binary()), len(nodes))
    for features in rows.features.take(dense).slices(1 << 20):
        some, dense = np.split(dense, [features.rows])
        yield verified(some, to_arrow(features))
