"""What a result says of single rows, in sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from neardup.report.load.result import Outcome, is_among, spelled
from neardup.store.manifest import Store
from neardup.store.tables import live_verdicts
from neardup.wording import counted

NAMED_ROWS = 5


class Verdict(NamedTuple):
    word: str
    sentences: list[str]
    keeper: str | None = None
    score: float | None = None
    cluster_id: str | None = None
    matches: tuple[tuple[str, float], ...] = ()  # of a row of a match, the best first


def verdicts_in(result: Outcome, store: Store | None, ids: Sequence[str]) -> dict[str, Verdict]:
    """For those of the rows that the result lists. A batch lists only changes, so its store speaks for the rest."""
    if result.is_match:
        return _matches_of(result, ids[0])
    found = _in_clusters(result, result.table.withColumnRenamed(result.measure, "score"), ids)
    if result.is_batch and store and (others := [name for name in ids if name not in found]):
        for name, verdict in _in_clusters(result, live_verdicts(store, store.state), others).items():
            found[name] = verdict._replace(sentences=[unchanged(name), *verdict.sentences])
    return found


def unchanged(name: str) -> str:
    return f"This batch did not change row {name}, so what follows is from the store as it is now."


def _lines(table: DataFrame, key: str, ids: Sequence[str], order: Sequence[Column], most: int) -> list[Row]:
    names = {"id", "cluster_id", "duplicate_of", "reference_id"}
    columns = (spelled(table, F.col(name)).alias(name) if name in names else F.col(name) for name in table.columns)
    return table.where(is_among(table, F.col(key), ids)).orderBy(*order).limit(most).select(*columns).collect()


def _some(result: Outcome, table: DataFrame, key: str, name: str) -> tuple[int, str]:
    """How many rows name this one, and the closest few of them."""
    lines = _lines(table, key, [name], [result.strength.desc(), F.col("id")], NAMED_ROWS + 1)
    count = len(lines) if len(lines) <= NAMED_ROWS else table.where(is_among(table, F.col(key), [name])).count()
    return count, _listed(result, [(line["id"], line["score"]) for line in lines], count)


def _listed(result: Outcome, rows: Sequence[tuple[str, float]], count: int) -> str:
    named = ", ".join(f"{name} ({result.limit.spell(score, 4)})" for name, score in rows[:NAMED_ROWS])
    return f"{named} and {count - NAMED_ROWS:,} more" if count > NAMED_ROWS else named


def _in_clusters(result: Outcome, table: DataFrame, ids: Sequence[str]) -> dict[str, Verdict]:
    found = {}
    for row in _lines(table, "id", ids, [F.col("id")], len(ids)):
        line, name = row.asDict(), row["id"]
        if line.get("deleted"):
            found[name] = Verdict("deleted", [f"Row {name} was taken out of the store."])
            continue
        if not line["keep"]:
            sentences = [f"Row {name} is dropped as a duplicate of row {line['duplicate_of']}, which is kept."]
        elif line.get("previous_keep") is False:
            sentences = [f"Row {name} is kept again: it had been dropped, and this batch restored it."]
        else:
            sentences = [f"Row {name} is kept."]
        if line["keep"] and len(ids) == 1 and (duplicates := _some(result, table, "duplicate_of", name))[0]:
            sentences.append(f"It stands for {counted(duplicates[0], 'dropped row')}: {duplicates[1]}.")
        if line["cluster_id"] is not None and len(ids) == 1:
            size = f", of {counted(line['cluster_size'], 'row')}" if line.get("cluster_size") else ""
            sentences.append(f"It is in cluster {line['cluster_id']}{size}.")
        word = "kept" if line["keep"] else "dropped"
        found[name] = Verdict(word, sentences, line["duplicate_of"], line["score"], line["cluster_id"])
    return found


def _matches_of(result: Outcome, name: str) -> dict[str, Verdict]:
    table = result.table.withColumnRenamed(result.measure, "score")
    lines = _lines(table, "id", [name], [result.strength.desc(), F.col("reference_id")], result.options.top)
    if not (matches := tuple((line["reference_id"], line["score"]) for line in lines)):
        return {}
    sentences = [f"Row {name} matches reference row {matches[0][0]}."]
    if matches[1:]:
        sentences.append(f"It also matches {_listed(result, matches[1:], len(matches) - 1)}.")
    return {name: Verdict("matched", sentences, *matches[0], matches=matches)}


def reference_verdict(result: Outcome, name: str) -> Verdict:
    count, named = _some(result, result.table.withColumnRenamed(result.measure, "score"), "reference_id", name)
    if not count:
        return Verdict("unmatched", [f"Reference row {name} is no input row's match."])
    return Verdict("matched", [f"Reference row {name} is the match of {counted(count, 'input row')}: {named}."])
