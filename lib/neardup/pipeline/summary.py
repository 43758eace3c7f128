"""The part of a summary that every search has: counts, bands, and advice."""

from typing import Any

from neardup.methods.base import Method
from neardup.rows.counts import SHORT_ROW_SHINGLES, RowCounts
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from neardup.wording import agreeing, counted

NOTABLE_SHARE_OF_SHORT_ROWS = 0.5
# Fewer rows than this can be all alike, or all unlike, without a reason.
FEWEST_ROWS_TO_ADVISE = 10
ALMOST_ALL = 0.9


def describe_run(
    comparison: Comparison, shape: Shape, method: Method, counts: RowCounts, matched: int | None = None
) -> dict[str, Any]:
    """Summarise a run in which `matched` rows were found to be like another."""
    rows, notes = counts.rows, []
    is_worded = (
        shape is Shape.TEXT
        and comparison.unit == "word"
        and comparison.ngram > 1
        and comparison.declared.measures_jaccard
    )
    if is_worded and counts.short_rows > NOTABLE_SHARE_OF_SHORT_ROWS * (rows - counts.empty_rows):
        notes.append(
            f"{counts.short_rows:,} of {counted(rows, 'row')} {agreeing(counts.short_rows, 'has', 'have')} fewer than "
            f"{comparison.ngram + SHORT_ROW_SHINGLES} words, too short for shingles of {comparison.ngram}. "
            "Such rows match little but their copies. "
            "For names, addresses and titles, use --preset records."
        )
    if shape is Shape.SIGNATURES:
        notes.append("Signatures hold no text, so matches rest on an estimate, and were not checked exactly.")
    if method.expected_recall < comparison.recall:
        notes.append(
            f"With {counted(method.bands, 'band')} of {counted(method.rows_per_band, 'row')}, the expected recall at "
            f"the threshold is only {method.expected_recall:.1%}."
        )
    if matched is not None:
        notes += advice(comparison, shape, matched, rows - counts.empty_rows)
    return {
        "rows": rows,
        "empty_rows": counts.empty_rows,
        "measure": method.score_name,
        "bands": method.bands,
        "rows_per_band": method.rows_per_band,
        "expected_recall": round(method.expected_recall, 6),
        "notes": notes,
    }


def advice(comparison: Comparison, shape: Shape, matched: int, compared: int) -> list[str]:
    """Say what to try where none of the `compared` rows matched, or almost all did."""
    if compared < FEWEST_ROWS_TO_ADVISE or 0 < matched < ALMOST_ALL * compared:
        return []
    if comparison.declared.score == "distance":
        limit, looser, stricter = f"--max-distance {comparison.max_distance:g}", "raise it", "lower it"
    else:
        limit, looser, stricter = f"--threshold {comparison.threshold:g}", "lower it", "raise it"
    if matched:
        return [
            f"Almost every row matched ({matched:,} of {compared:,}) at {limit}. If you did not expect that, "
            f"check that --column names what tells rows apart, or {stricter}."
        ]
    tries = [looser]
    if shape in (Shape.TEXT, Shape.FIELDS) and comparison.preset != "products":
        tries += [] if comparison.compares_records else ["use --preset records for names and addresses"]
        tries += ["use match --preset products for two catalogues"]
    return [f"No row matched at {limit}. If you expected some to, check --column, or {', or '.join(tries)}."]
