"""Repeated passages, in three readings of the text: which marks repeat, which windows do, and where the cuts fall."""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.workspace import PARTITION_BYTES, Saved, Workspace
from neardup.kernels.marks import CROWD, IN_INPUT, IN_REFERENCE, VERDICT_WORDS, judge_marks
from neardup.kernels.repeats import NO_SOURCE, REPEAT_WORDS, find_repeats
from neardup.methods.passages import Passages
from neardup.methods.rounds import ask_about_marks, ask_about_windows, cuts_from, verdicts_from
from neardup.pipeline.corpus import ROW_BYTES, require_no_null_ids, require_unique_ids, with_digests
from neardup.stages.asking import Ask, answered, questions_of
from neardup.stages.batches import refusal
from neardup.stages.columns import Prepared, digest_sum
from neardup.stages.cuts import locate, spans_of
from neardup.stages.fetch import INPUT_CHANGED
from neardup.stages.joins import small

# `small` counts short lines. A longer one weighs as many of this size.
LINE_BYTES = 24
# A reference's ranks are negative, so that its rows come first and are told by their sign.
_REFERENCE_RANKS = -(1 << 62)


class Side(NamedTuple):
    """The input or the reference. Their ids can differ in type, so each has its own column in frames of both."""

    prepared: Prepared
    is_reference: bool

    @property
    def id_name(self) -> str:
        return "reference_id" if self.is_reference else "id"

    @property
    def owns(self) -> Column:
        return F.col("is_reference") == self.is_reference

    def rows(self) -> DataFrame:
        rows = with_digests(self.prepared).withColumnsRenamed({"id": self.id_name, "row_digest": "digest"})
        return rows.withColumn("is_reference", F.lit(self.is_reference))

    def read_again(self, wanted: DataFrame, lines: int, *columns: str) -> DataFrame:
        """The rows that `wanted` names, with its `columns`. Each must have the `digest` that it had."""
        wanted = wanted.where(self.owns).select(self.id_name, F.col("digest").alias("first_digest"), *columns)
        rows = self.rows().join(small(wanted, lines), self.id_name, "inner")
        value = F.when(F.col("digest") != F.col("first_digest"), refusal(INPUT_CHANGED)).otherwise(F.col("value"))
        digest = F.col("first_digest").alias("digest")
        return rows.select(self.id_name, "is_reference", digest, value.alias("value"), "within", *columns)


class Found(NamedTuple):
    located: Saved  # the lines of `locate`
    spans: DataFrame
    input: dict[str, Any]  # `rows`, `tokens`, `empty_rows`, `short_rows` and `digest`
    reference: dict[str, Any]  # the same, or nothing


def find_passages(workspace: Workspace, rows: Prepared, reference: Prepared | None, passages: Passages) -> Found:
    sides = [Side(rows, False), *([Side(reference, True)] if reference else [])]
    judged = _judge_marks(workspace, sides, passages)
    ranked = _rank(workspace, sides, judged)
    text_partitions = workspace.partitions(judged.figures["bytes"])
    cuts = _find_cuts(workspace, sides, passages, ranked, text_partitions)
    located = _locate(workspace, sides[0], passages, cuts, text_partitions)
    sources = ranked.frame.where(sides[-1].owns).select("rank", F.col(sides[-1].id_name).alias("source_id"))
    spans = spans_of(located.frame, small(sources, ranked.figures["lines"]))
    return Found(located, spans, _figures_of(sides[0], judged), _figures_of(sides[-1], judged) if reference else {})


def _judge_marks(workspace: Workspace, sides: list[Side], passages: Passages) -> Saved:
    """A line for each row, with the verdicts on its stretches."""
    rows = _together([side.rows() for side in sides]).withColumn("bytes", F.length("value"))
    with workspace.stage("mark"):
        questions, size = _ask(workspace, "marks", rows, partial(ask_about_marks, passages))
        judge = partial(judge_marks, sides_needed=IN_INPUT | (IN_REFERENCE if sides[1:] else 0), crowd=CROWD)
        added = {"tokens": "long", "is_short": "boolean", "verdicts": "binary"}
        schema = _with_nulls(rows.drop("value", "within"), added).schema
        lines = answered(questions, workspace.partitions(size), judge, VERDICT_WORDS, verdicts_from, schema)
        figures = {f"{side.id_name}_{name}": figure for side in sides for name, figure in _side_figures(side).items()}
        return workspace.save("verdicts", lines, bytes=_total(F.col("bytes")), **figures)


def _rank(workspace: Workspace, sides: list[Side], judged: Saved) -> Saved:
    """The rows that may hold a repeat, with a number that grows in the order of reading."""
    size = ROW_BYTES * judged.figures["lines"]
    with workspace.stage("order", workspace.partitions(size), long_rows=False):
        for side in sides:
            require_no_null_ids(_figures_of(side, judged)["null_ids"], side.prepared)
            require_unique_ids(judged.frame.where(side.owns).select(F.col(side.id_name).alias("id")), side.prepared)
        ids = [F.col(side.id_name) for side in sides]
        order = [ordering.sort_key() for ordering in sides[0].prepared.keep_order] + ids
        wanted = judged.frame.where(F.length("verdicts") > 0)
        partitions = math.ceil(size / PARTITION_BYTES) or 1  # one needs no sample of the order
        in_order = wanted.repartitionByRange(partitions, *order).sortWithinPartitions(*order)
        rank = F.monotonically_increasing_id() + F.when(F.col("is_reference"), _REFERENCE_RANKS).otherwise(0)
        ranked = in_order.select(*ids, "is_reference", "digest", "verdicts", rank.alias("rank"))
        return workspace.save("ranks", ranked, bytes=_total(F.length("verdicts")))


def _find_cuts(workspace: Workspace, sides: list[Side], passages: Passages, ranked: Saved, partitions: int) -> Saved:
    """A line for each ranked row, with its cuts in units."""
    sources_below = 0 if sides[1:] else NO_SOURCE
    with workspace.stage("compare", partitions):
        lines = max(ranked.figures["lines"], ranked.figures["bytes"] // LINE_BYTES)
        rows = _together([side.read_again(ranked.frame, lines, "verdicts", "rank") for side in sides])
        questions, size = _ask(workspace, "windows", rows, partial(ask_about_windows, passages))
        find = partial(find_repeats, width=passages.width, sources_below=sources_below)
        schema = _with_nulls(rows.select("id", "is_reference", "digest"), {"cuts": "binary"}).schema
        take_in = partial(cuts_from, passages, sources_below)
        cuts = answered(questions, workspace.partitions(size), find, REPEAT_WORDS, take_in, schema)
        sizes = F.when(sides[0].owns, F.length("cuts"))
        saved = workspace.save("cuts", cuts, rows_cut=F.count_if(sizes > 0), bytes=_total(sizes))
    _require_all_read(saved, ranked.figures["lines"])
    return saved


def _locate(workspace: Workspace, side: Side, passages: Passages, cuts: Saved, partitions: int) -> Saved:
    tokens, tokens_cut, is_dropped = F.col("tokens"), F.col("tokens_cut"), F.col("is_dropped")
    with workspace.stage("locate", partitions):
        wanted = cuts.frame.where(F.length("cuts") > 0)
        located = locate(side.read_again(wanted, cuts.figures["bytes"] // LINE_BYTES, "cuts"), passages)
        saved = workspace.save(
            "located",
            located,
            spans=_total(F.size("starts")),
            dropped=F.count_if(is_dropped),
            rows_trimmed=F.count_if(~is_dropped & (tokens_cut > 0)),
            tokens_cut=_total(tokens_cut),
            tokens_lost=_total(F.when(is_dropped, tokens).otherwise(tokens_cut)),
        )
    _require_all_read(saved, cuts.figures["rows_cut"])
    return saved


def _side_figures(side: Side) -> dict[str, Column]:
    return {
        "rows": F.count_if(side.owns),
        "null_ids": F.count_if(side.owns & F.col(side.id_name).isNull()),
        "empty_rows": F.count_if(side.owns & (F.col("tokens") == 0)),
        "short_rows": F.count_if(side.owns & F.col("is_short")),
        "tokens": _total(F.when(side.owns, F.col("tokens"))),
        "digest": digest_sum(F.when(side.owns, F.col("digest"))),
    }


def _figures_of(side: Side, judged: Saved) -> dict[str, Any]:
    prefix = f"{side.id_name}_"
    return {name.removeprefix(prefix): figure for name, figure in judged.figures.items() if name.startswith(prefix)}


def _ask(workspace: Workspace, name: str, rows: DataFrame, ask: Ask) -> tuple[DataFrame, int]:
    """The questions as saved, and their bytes."""
    saved = workspace.save(name, questions_of(rows, ask), bytes=_total(F.length("block")))
    return saved.frame, saved.figures["bytes"]


def _require_all_read(saved: Saved, expected: int) -> None:
    if saved.figures["lines"] != expected:
        raise InputError(INPUT_CHANGED)


def _together(frames: list[DataFrame]) -> DataFrame:
    return reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), frames)


def _with_nulls(frame: DataFrame, kinds: dict[str, str]) -> DataFrame:
    return frame.withColumns({name: F.lit(None).cast(kind) for name, kind in kinds.items()})


def _total(numbers: Column) -> Column:
    return F.coalesce(F.sum(numbers), F.lit(0))
