"""The stages of `trim`, which reads the text three times.

Equal windows of tokens have equal minimizers. The first reading finds the minimizers that occur more than once, the
second which of their windows stand earlier too, and the third where those cuts fall in the text.
"""

from functools import partial
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.engine.sizing import Counted, Size, short_side
from neardup.errors import InputError
from neardup.io.workspace import Saved, Workspace
from neardup.kernels.passages.minimizers import CLASS_WORDS, FREQUENT_FROM, IN_INPUT, IN_REFERENCE, classify_minimizers
from neardup.kernels.passages.repeats import NO_SOURCE, REPEAT_WORDS, find_repeats
from neardup.passages.cuts import locate, spans_of
from neardup.passages.requests import MakeRequests, requests_of, with_responses
from neardup.passages.rounds import classes_from, cuts_from, request_minimizers, request_windows
from neardup.passages.rules import Passages
from neardup.rows.counts import require_no_null_ids, require_unique_ids
from neardup.rows.prepare import Prepared, digest_sum
from neardup.rows.reread import INPUT_CHANGED, read_again
from neardup.sql.columns import refusal, union_by_name

# `short_side` counts narrow rows. A wider one counts as many of this size.
NARROW_BYTES = 24
# A reference's ranks are negative, so that its rows come first and are told by their sign.
_REFERENCE_RANKS = -(1 << 62)


class TextCounts(NamedTuple):
    rows: int
    null_ids: int
    empty_rows: int
    short_rows: int  # with no window
    tokens: int
    digest: int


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
        rows = self.prepared.with_checksums().withColumnRenamed("id", self.id_name)
        return rows.withColumn("is_reference", F.lit(self.is_reference))

    def read_again(self, workspace: Workspace, wanted: Counted, *columns: str) -> DataFrame:
        """Read the rows that `wanted` names, with its `columns`. Each must have the checksum that it had."""
        own = wanted.frame.where(self.owns).select(self.id_name, F.col("row_checksum").alias("expected"), *columns)
        rows = self.rows().select(self.id_name, "is_reference", "row_checksum", "value", "within")
        rows = read_again(workspace, rows, F.col(self.id_name), Counted(own, wanted.rows), wide="value")
        value = F.when(F.col("row_checksum") != F.col("expected"), refusal(INPUT_CHANGED)).otherwise(F.col("value"))
        return rows.withColumns({"value": value, "row_checksum": F.col("expected")}).drop("expected")

    def metrics(self) -> dict[str, Column]:
        """The aggregates that `counts_in` reads."""
        tokens, checksum = (F.when(self.owns, F.col(name)) for name in ("tokens", "row_checksum"))
        tests = F.lit(True), F.col(self.id_name).isNull(), F.col("tokens") == 0, F.col("is_short")
        aggregates = *(F.count_if(self.owns & test) for test in tests), F.sum(tokens), digest_sum(checksum)
        return {f"{self.id_name}_{name}": aggregate for name, aggregate in zip(TextCounts._fields, aggregates)}

    def counts_in(self, saved: Saved) -> TextCounts:
        return TextCounts(*(saved.metrics[f"{self.id_name}_{name}"] for name in TextCounts._fields))


class FoundPassages(NamedTuple):
    located: Saved  # the rows of `locate`
    spans: DataFrame
    input: TextCounts
    reference: TextCounts | None


def find_passages(
    workspace: Workspace, rows: Prepared, reference: Prepared | None, passages: Passages
) -> FoundPassages:
    sides = [Side(rows, False), *([Side(reference, True)] if reference else [])]
    classified = _classify_minimizers(workspace, sides, passages)
    ranked = _rank(workspace, sides, classified)
    text = Size(bytes=classified.metrics["bytes"])
    cuts = _find_cuts(workspace, sides, passages, ranked, text)
    located = _locate(workspace, sides[0], passages, cuts, text)

    sources = ranked.frame.where(sides[-1].owns).select("rank", F.col(sides[-1].id_name).alias("source_id"))
    spans = spans_of(located.frame, short_side(sources, ranked.rows))
    return FoundPassages(
        located, spans, sides[0].counts_in(classified), sides[1].counts_in(classified) if reference else None
    )


def _classify_minimizers(workspace: Workspace, sides: list[Side], passages: Passages) -> Saved:
    """Save each row with the class of each of its minimizers, which says whether other text has it too."""
    rows = union_by_name(side.rows() for side in sides).withColumn("bytes", F.length("value"))
    with workspace.stage("scan"):
        requests = _saved_requests(workspace, "minimizers", rows, partial(request_minimizers, passages))
        needed = IN_INPUT | (IN_REFERENCE if sides[1:] else 0)
        respond = partial(classify_minimizers, sides_needed=needed, frequent_from=FREQUENT_FROM)
        schema = _schema_with(rows.drop("value", "within"), tokens="long", is_short="boolean", classes="binary")
        classified = with_responses(requests, respond, CLASS_WORDS, classes_from, schema)
        metrics = {name: aggregate for side in sides for name, aggregate in side.metrics().items()}
        return workspace.save("classes", classified, bytes="sum(bytes)", **metrics)


def _rank(workspace: Workspace, sides: list[Side], classified: Saved) -> Saved:
    """Check the ids, and save the rows that may hold a repeat, with a `rank` that grows in keep order."""
    with workspace.stage("order", Size(rows=classified.rows), long_rows=False) as partitions:
        for side in sides:
            require_no_null_ids(side.counts_in(classified).null_ids, side.prepared)
            require_unique_ids(classified.frame.where(side.owns).selectExpr(f"{side.id_name} as id"), side.prepared)
        ids = [F.col(side.id_name) for side in sides]
        order = [ordering.sort_key() for ordering in sides[0].prepared.keep_order] + ids
        wanted = classified.frame.where(F.length("classes") > 0)
        in_order = wanted.repartitionByRange(partitions, *order).sortWithinPartitions(*order)
        rank = F.monotonically_increasing_id() + F.when(F.col("is_reference"), _REFERENCE_RANKS).otherwise(0)
        ranked = in_order.select(*ids, "is_reference", "row_checksum", "classes", rank.alias("rank"))
        return workspace.save("ranks", ranked, bytes="sum(length(classes))")


def _find_cuts(workspace: Workspace, sides: list[Side], passages: Passages, ranked: Saved, text: Size) -> Saved:
    """Save each ranked row with its cuts, which are counted in tokens or lines."""
    sources_below = 0 if sides[1:] else NO_SOURCE
    with workspace.stage("compare", text):
        wanted = Counted(ranked.frame, max(ranked.rows, ranked.metrics["bytes"] // NARROW_BYTES))
        rows = union_by_name(side.read_again(workspace, wanted, "classes", "rank") for side in sides)
        requests = _saved_requests(workspace, "windows", rows, partial(request_windows, passages))
        respond = partial(find_repeats, width=passages.width, sources_below=sources_below)
        schema = _schema_with(rows.select("id", "is_reference", "row_checksum"), cuts="binary")
        cuts = with_responses(requests, respond, REPEAT_WORDS, partial(cuts_from, passages, sources_below), schema)
        sizes = F.when(sides[0].owns, F.length("cuts"))
        saved = workspace.save("cuts", cuts, rows_cut=F.count_if(sizes > 0), bytes=F.sum(sizes))
    _require_all_read(saved, ranked.rows)
    return saved


def _locate(workspace: Workspace, side: Side, passages: Passages, cuts: Saved, text: Size) -> Saved:
    """Save each cut row with the places of its cuts in the text."""
    with workspace.stage("locate", text):
        wanted = Counted(cuts.frame.where(F.length("cuts") > 0), cuts.metrics["bytes"] // NARROW_BYTES)
        saved = workspace.save(
            "located",
            locate(side.read_again(workspace, wanted, "cuts"), passages),
            spans="sum(size(starts))",
            dropped="count_if(is_dropped)",
            rows_trimmed="count_if(not is_dropped and tokens_cut > 0)",
            tokens_cut="sum(tokens_cut)",
            tokens_lost="sum(if(is_dropped, tokens, tokens_cut))",
        )
    _require_all_read(saved, cuts.metrics["rows_cut"])
    return saved


def _saved_requests(workspace: Workspace, name: str, rows: DataFrame, make: MakeRequests) -> Saved:
    return workspace.save(name, requests_of(rows, make), bytes="sum(length(block))")


def _require_all_read(saved: Saved, expected: int) -> None:
    if saved.rows != expected:
        raise InputError(INPUT_CHANGED)


def _schema_with(frame: DataFrame, **kinds: str) -> StructType:
    return frame.withColumns({name: F.lit(None).cast(kind) for name, kind in kinds.items()}).schema
