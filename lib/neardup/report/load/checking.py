"""Checks that the inputs are still those that a run read."""

from pyspark.sql import functions as F

from neardup.engine.sizing import Counted, Size
from neardup.io.workspace import Workspace
from neardup.report.load.inputs import InputSide
from neardup.report.load.result import OpenedResult
from neardup.rows.reread import read_again
from neardup.settings.methods import Shape
from neardup.stages.signing.scores import with_scores
from neardup.wording import agreeing, counted

SCORE_SLACK = 1e-9
# Only sizes a shuffle, whose tasks spill if rows are longer.
ASSUMED_PAIR_BYTES = 8000


def check_inputs(workspace: Workspace, result: OpenedResult, dropped: InputSide, kept: InputSide | None) -> list[str]:
    """Refuse inputs that have changed so that a report would be false. Return notes on what could not be checked."""
    summary = result.summary
    recorded = [(dropped, summary["rows"], summary.get("input_digest"))]
    if kept and kept is not dropped:
        recorded.append((kept, summary["reference_rows"], summary.get("reference_digest")))
    with workspace.stage("check"):
        if all(digest is not None and _count_and_digest(side) == (rows, digest) for side, rows, digest in recorded):
            return []
        for side, rows, _ in recorded:
            if (count := side.rows.count()) != rows:
                raise side.changed(f"it has {count:,}, not {rows:,}")
    if result.is_trim:
        raise dropped.changed("some row has another id or text, so the places of its cuts may be wrong")
    _require_same_scores(workspace, result, dropped, kept)
    same = "the same score for every match" if kept else "every matched id"
    return [
        "What the run read may have been edited since. "
        f"It gives as many rows, and {same}; any other edit would go unnoticed."
    ]


def _count_and_digest(side: InputSide) -> tuple:
    return tuple(side.as_read.rows.agg(F.count("*"), side.as_read.input_digest).collect()[0])


def _require_same_scores(
    workspace: Workspace, result: OpenedResult, dropped: InputSide, kept: InputSide | None
) -> None:
    """Measure every dropped row against its keeper again. Without the keepers' side, only look for its id."""
    count = result.summary.get("matches", result.summary["dropped"])
    if not count:
        return
    if not kept:
        if missing := result.dropped.join(dropped.rows.select(dropped.id), "id", "left_anti").count():
            raise dropped.changed(f"it lacks {counted(missing, 'id')}")
        return
    pairs = result.dropped.select("id", "duplicate_of", F.col("score").alias("recorded"))
    with workspace.stage("check", Size(bytes=count * ASSUMED_PAIR_BYTES)):
        for side, name, value in ((dropped, "id", "value"), (kept, "duplicate_of", "other_value")):
            values = read_again(workspace, side.prepared.rows, F.col("id"), Counted(result.dropped.select(name), count))
            pairs = pairs.join(values.select("id", "value").toDF(name, value).hint("merge"), name, "inner")
        scored = with_scores(pairs.select("recorded", "value", "other_value"), dropped.method)
        saved = workspace.save("scores", scored.where("size > 0 and other_size > 0"))
    if saved.rows != count:
        raise dropped.changed(f"both values were found for only {saved.rows:,} of {counted(count, 'match')}")
    pairs, measured = saved.frame, F.col("score")
    if getattr(result.options, "containment", False):
        page, item = F.col("size"), F.col("other_size")
        # The share follows from the Jaccard and the sizes. Short items and records have rules of their own.
        measured = measured * (page + item) / (1 + measured) / item
        pairs = pairs.where((item > 1) & F.lit(kept.prepared.shape is not Shape.FIELDS))
    if differing := pairs.where(F.abs(measured - F.col("recorded")) > SCORE_SLACK).count():
        where = "" if kept is dropped else f" against {kept.location or 'the reference'}"
        has = agreeing(differing, "has", "have")
        raise dropped.changed(f"{differing:,} of {counted(count, 'match')} now {has} another {result.measure}{where}")
