"""What every run says of itself, and the guard on how much it drops."""

from typing import Any

from neardup.errors import InputError
from neardup.methods import Shape
from neardup.methods.base import Method
from neardup.settings.likeness import Likeness
from neardup.settings.rows import Guard
from neardup.stages.sign import SHORT_ROW_SHINGLES, RowCounts

NOTABLE_SHARE_OF_SHORT_ROWS = 0.5


def describe_run(likeness: Likeness, shape: Shape, method: Method, counts: RowCounts) -> dict[str, Any]:
    rows, notes = counts.rows, []
    is_worded = (
        shape is Shape.TEXT and likeness.unit == "word" and likeness.ngram > 1 and likeness.declared.measures_jaccard
    )
    if is_worded and counts.short_rows > NOTABLE_SHARE_OF_SHORT_ROWS * (rows - counts.empty_rows):
        notes.append(
            f"{counts.short_rows:,} of {rows:,} rows have fewer than {likeness.ngram + SHORT_ROW_SHINGLES} words, "
            f"too short for shingles of {likeness.ngram}: they match little but their copies. "
            "For names, addresses and titles, use --preset records."
        )
    if shape is Shape.SIGNATURES:
        notes.append("Signatures hold no text, so matches rest on an estimate, and were not checked exactly.")
    if method.expected_recall < likeness.recall:
        notes.append(
            f"With {method.bands} bands of {method.rows_per_band} rows, the expected recall at the threshold "
            f"is only {method.expected_recall:.1%}."
        )
    return {
        "rows": rows,
        "empty_rows": counts.empty_rows,
        "measure": method.score_name,
        "bands": method.bands,
        "rows_per_band": method.rows_per_band,
        "expected_recall": round(method.expected_recall, 6),
        "notes": notes,
    }


def guard_drops(guard: Guard, dropped: int, total: int, unit: str = "rows") -> None:
    if guard.max_drop_fraction is not None and dropped and dropped / max(total, 1) > guard.max_drop_fraction:
        raise InputError(
            f"{dropped:,} of {total:,} {unit} ({dropped / max(total, 1):.1%}) would be dropped, more than "
            f"--max-drop-fraction {guard.max_drop_fraction:g}, so nothing was written. "
            "Check the column and the other options, or raise the limit."
        )
