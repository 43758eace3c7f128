"""What a result says of single rows, in sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from neardup.report.load.result import OpenedResult, where_id_in, with_text_ids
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


def verdicts_in(result: OpenedResult, store: Store | None, ids: Sequence[str]) -> dict[str, Verdict]:
    """Read the verdicts that a result lists for these ids. A batch lists only changes, so its store gives the rest."""
    if result.is_match:
        return _matches_of(result, ids[0])
    found = _in_clusters(result, result.scored, ids)
    if result.is_batch and store and (others := [name for name in ids if name not in found]):
        for name, verdict in _in_clusters(result, live_verdicts(store, store.state), others).items():
            found[name] = verdict._replace(sentences=[unchanged(name), *verdict.sentences])
    return found


def unchanged(name: str) -> str:
    return f"This batch did not change row {name}, so what follows is from the store as it is now."


def _collect(rows: DataFrame, order: Sequence[Column], most: int) -> list[Row]:
    """Collect the first rows in an order, in which ids still have their own type, and convert those to text."""
    return with_text_ids(rows.orderBy(*order).limit(most)).collect()


def _rows_naming(result: OpenedResult, table: DataFrame, key: str, name: str) -> tuple[int, str]:
    """Count the rows that have this id in the column `key`, and list the closest few of them."""
    rows = where_id_in(table, [name], key)
    closest = _collect(rows, [result.strength.desc(), F.col("id")], NAMED_ROWS + 1)
    count = len(closest) if len(closest) <= NAMED_ROWS else rows.count()
    return count, _listed(result, [(row["id"], row["score"]) for row in closest], count)


def _listed(result: OpenedResult, rows: Sequence[tuple[str, float]], count: int) -> str:
    named = ", ".join(f"{name} ({result.threshold.format(score, 4)})" for name, score in rows[:NAMED_ROWS])
    return f"{named} and {count - NAMED_ROWS:,} more" if count > NAMED_ROWS else named


def _in_clusters(result: OpenedResult, table: DataFrame, ids: Sequence[str]) -> dict[str, Verdict]:
    found = {}
    for row in map(Row.asDict, _collect(where_id_in(table, ids), [F.col("id")], len(ids))):
        name = row["id"]
        if row.get("deleted"):
            found[name] = Verdict("deleted", [f"Row {name} was taken out of the store."])
            continue
        if not row["keep"]:
            sentences = [f"Row {name} is dropped as a duplicate of row {row['duplicate_of']}, which is kept."]
        elif row.get("previous_keep") is False:
            sentences = [f"Row {name} is kept again: it had been dropped, and this batch restored it."]
        else:
            sentences = [f"Row {name} is kept."]
        if row["keep"] and len(ids) == 1 and (duplicates := _rows_naming(result, table, "duplicate_of", name))[0]:
            sentences.append(f"It stands for {counted(duplicates[0], 'dropped row')}: {duplicates[1]}.")
        if row["cluster_id"] is not None and len(ids) == 1:
            size = f", of {counted(row['cluster_size'], 'row')}" if row.get("cluster_size") else ""
            sentences.append(f"It is in cluster {row['cluster_id']}{size}.")
        word = "kept" if row["keep"] else "dropped"
        found[name] = Verdict(word, sentences, row["duplicate_of"], row["score"], row["cluster_id"])
    return found


def _matches_of(result: OpenedResult, name: str) -> dict[str, Verdict]:
    best_first = result.strength.desc(), F.col("reference_id")
    rows = _collect(where_id_in(result.scored, [name]), best_first, result.options.top)
    if not (matches := tuple((row["reference_id"], row["score"]) for row in rows)):
        return {}
    sentences = [f"Row {name} matches reference row {matches[0][0]}."]
    if matches[1:]:
        sentences.append(f"It also matches {_listed(result, matches[1:], len(matches) - 1)}.")
    return {name: Verdict("matched", sentences, *matches[0], matches=matches)}


def reference_verdict(result: OpenedResult, name: str) -> Verdict:
    count, named = _rows_naming(result, result.scored, "reference_id", name)
    if not count:
        return Verdict("unmatched", [f"Reference row {name} is no input row's match."])
    return Verdict("matched", [f"Reference row {name} is the match of {counted(count, 'input row')}: {named}."])
