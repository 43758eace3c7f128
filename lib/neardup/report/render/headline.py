"""A result in a sentence and a few counts, from its summary alone."""

from typing import Any

from neardup.report.render.formatting import percent
from neardup.wording import agreeing, counted

_COUNTS = {
    "kept": "Rows kept",
    "rows_trimmed": "Rows trimmed",
    "reference_rows": "Reference rows",
    "clusters": "Clusters",
    "largest_cluster": "Largest cluster",
    "store_rows": "Rows in the store",
    "changes": "Changed verdicts",
    "empty_rows": "Empty rows",
}


def headline(summary: dict[str, Any]) -> tuple[str, str, str]:
    """Word the sentence in three parts: before its main count, that count, and after it."""
    if "tokens_cut" in summary:
        cut = summary["tokens_cut"]
        fate = agreeing(cut, "is cut as a repeat", "are cut as repeats")
        return "", f"{cut:,}", f" of {counted(summary['tokens'], 'token')} {fate}"
    if "dropped" not in summary:
        rows = summary.get("rows", 0)
        return "", f"{rows:,}", agreeing(rows, " row", " rows")
    dropped = summary["dropped"]
    if "restored" in summary:
        batch = f"Batch {summary['batch_id']}" if summary.get("batch_id") else f"Commit {summary['commit']}"
        return f"{batch} dropped ", f"{dropped:,}", f" and restored {counted(summary['restored'], 'row')}"
    if "matches" in summary:
        fate = agreeing(dropped, "matches the reference", "match the reference")
    else:
        fate = agreeing(dropped, "is dropped as a near-duplicate", "are dropped as near-duplicates")
    return "", f"{dropped:,}", f" of {counted(summary['rows'], 'row')} {fate}"


def totals(summary: dict[str, Any]) -> dict[str, str]:
    names, shares = dict(_COUNTS), {}
    if "tokens_cut" in summary:
        shares["Tokens cut"] = percent(summary["tokens_cut"] / (summary["tokens"] or 1))
        names["dropped"] = "Rows dropped"
    elif "matches" in summary:
        shares["Matched"] = percent(summary["dropped"] / (summary["rows"] or 1))
        names["kept"] = "Rows with no match"
    elif "kept" in summary:
        shares["Dropped"] = percent(summary["dropped"] / (summary["rows"] or 1))
    return shares | {name: f"{summary[key]:,}" for key, name in names.items() if isinstance(summary.get(key), int)}
