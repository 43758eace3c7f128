"""The exact check."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.kernels.grouping import positions_in
from neardup.kernels.hot import OverBudgetError, best_links, connecting_links
from neardup.kernels.linking import Links, SignedRows
from neardup.kernels.measures import Rule, measure_pairs, reaching
from neardup.kernels.ragged import Ragged, from_arrow, to_arrow
from neardup.methods.base import Method
from neardup.stages.batches import Batches, batch_of, map_batches, numbers, whole_groups
from neardup.stages.buckets import FIRST_REFERENCE
from neardup.stages.candidates import LARGEST_COLD_BUCKET, OVER_BUDGET
from neardup.stages.sign import INPUT_CHANGED, extract_features

LINKS = "node long, partner long, score double, features binary"
MOST_LINKS_LISTED = 50_000

# Given one hot group's rows and their nodes: links, and whether they are all that later stages need.
HotSearch = Callable[[SignedRows, np.ndarray], tuple[Links, bool]]


def connect_all(budget: int) -> HotSearch:
    return lambda rows, nodes: connecting_links(rows, min(LARGEST_COLD_BUCKET * len(nodes), MOST_LINKS_LISTED), budget)


def find_best(top: int, budget: int) -> HotSearch:
    return lambda rows, nodes: (best_links(rows, nodes >= FIRST_REFERENCE, top, budget), True)


@contextmanager
def explaining_budget(budget: int) -> Iterator[None]:
    try:
        yield
    except OverBudgetError:
        raise InputError(OVER_BUDGET.format(budget=budget)) from None


def verify(
    pairs: DataFrame, features: DataFrame, method: Method, search: HotSearch, budget: int, partitions: int
) -> DataFrame:
    """Links, as `node`, `partner`, `score`.

    `features` has `group`, `node`, `hot`, and `features` or what `extract_features` makes them from. It may have a
    `rank` that orders a hot group. Where a group has too many links to list, its linked rows follow as `node` and
    `features`, for the verdicts to compare again.
    """

    def check(table: pa.Table, words: Ragged) -> Batches:
        pair = _measure_pairs(table, words, method.rule)
        reached = reaching(method.rule, pair.score)
        yield _link_lines([Links(*(column[reached] for column in pair))])
        with explaining_budget(budget):
            yield from _search_hot_groups(table, words, method, search)

    return _map_groups(pairs, features, method, partitions, check)


def score_pairs(pairs: DataFrame, features: DataFrame, method: Method, partitions: int) -> DataFrame:
    """`node`, `partner` and `score` of every pair, whether or not it reaches the limit."""

    def score(table: pa.Table, words: Ragged) -> Batches:
        yield _link_lines([_measure_pairs(table, words, method.rule)])

    return _map_groups(pairs, features, method, partitions, score).drop("features")


def _map_groups(
    pairs: DataFrame, features: DataFrame, method: Method, partitions: int, work: Callable[[pa.Table, Ragged], Batches]
) -> DataFrame:
    """Values cross the shuffle as they are, which spares them a trip to Python and back."""
    wide = "features" if "features" in features.columns else "value"

    def run(batches: Batches) -> Batches:
        for table in whole_groups(batches if wide == "features" else extract_features(batches, method), "group"):
            yield from work(table, from_arrow(table["features"], np.uint64))

    lines = features.unionByName(pairs.withColumn("hot", F.lit(False)), allowMissingColumns=True)
    order = ["group", "rank"] if "rank" in features.columns else ["group"]
    by_group = lines.repartition(partitions, "group").sortWithinPartitions(*order).drop("rank")
    return map_batches(by_group, run, LINKS, wide)


def _measure_pairs(table: pa.Table, words: Ragged, rule: Rule) -> Links:
    is_pair, nodes = numbers(table["partner"].is_valid()), numbers(table["node"])
    a, b = nodes[is_pair], numbers(table["partner"].drop_null())
    holders = np.flatnonzero(~is_pair)
    found = positions_in(nodes[holders], np.concatenate([a, b]))
    if (found < 0).any():
        raise InputError(INPUT_CHANGED)
    return Links(a, b, measure_pairs(rule.measure, words, holders[found[: len(a)]], holders[found[len(a) :]]))


def _search_hot_groups(table: pa.Table, words: Ragged, method: Method, search: HotSearch) -> Batches:
    groups, nodes, hot = (numbers(table[name]) for name in ("group", "node", "hot"))
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    ends = np.append(starts[1:], len(groups))
    found = []
    for start, end in zip(starts[hot[starts]], ends[hot[starts]]):
        members, features = nodes[start:end], words.between(start, end)
        links, complete = search(method.signed_rows(features), members)
        found.append(Links(members[links.a], members[links.b], links.score))
        if not complete:
            is_linked = np.zeros(len(members), bool)
            is_linked[links.a] = is_linked[links.b] = True
            yield from _feature_lines(members, features, is_linked)
    if found:
        yield _link_lines(found)


def _link_lines(found: list[Links]) -> pa.RecordBatch:
    a, b, score = (np.concatenate(column) for column in zip(*found))
    return batch_of(node=a, partner=b, score=score, features=pa.nulls(len(a), pa.binary()))


def _feature_lines(nodes: np.ndarray, features: Ragged, chosen: np.ndarray) -> Batches:
    start = 0
    for part in features.slices(1 << 20):
        end = start + part.rows
        no_partner, no_score = pa.nulls(part.rows, pa.int64()), pa.nulls(part.rows, pa.float64())
        lines = batch_of(node=nodes[start:end], partner=no_partner, score=no_score, features=to_arrow(part))
        yield lines.filter(pa.array(chosen[start:end]))
        start = end


def links_in(verified: DataFrame) -> DataFrame:
    return verified.where(F.col("partner").isNotNull()).select("node", "partner", "score")


def dense_rows_in(verified: DataFrame) -> DataFrame:
    return verified.where(F.col("partner").isNull()).select("node", "features").dropDuplicates(["node"])
