"""A result in a sentence and a few figures, from its summary alone."""

from typing import Any, NamedTuple

from neardup.report.render.terminal import percent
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


class Headline(NamedTuple):
    before: str
    figure: str
    after: str


def headline(summary: dict[str, Any]) -> Headline:
    if "tokens_cut" in summary:
        cut = summary["tokens_cut"]
        fate = agreeing(cut, "is cut as a repeat", "are cut as repeats")
        return Headline("", f"{cut:,}", f" of {counted(summary['tokens'], 'token')} {fate}")
    if "dropped" not in summary:
        rows = summary.get("rows", 0)
        return Headline("", f"{rows:,}", agreeing(rows, " row", " rows"))
    dropped = summary["dropped"]
    if "restored" in summary:
        batch = f"Batch {summary['batch_id']}" if summary.get("batch_id") else f"Commit {summary['commit']}"
        return Headline(f"{batch} dropped ", f"{dropped:,}", f" and restored {counted(summary['restored'], 'row')}")
    if "matches" in summary:
        fate = agreeing(dropped, "matches the reference", "match the reference")
    else:
        fate = agreeing(dropped, "is dropped as a near-duplicate", "are dropped as near-duplicates")
    return Headline("", f"{dropped:,}", f" of {counted(summary['rows'], 'row')} {fate}")


def totals(summary: dict[str, Any]) -> dict[str, str]:
    names, figures = dict(_COUNTS), {}
    if "tokens_cut" in summary:
        figures["Tokens cut"] = percent(summary["tokens_cut"] / (summary["tokens"] or 1))
        names["dropped"] = "Rows dropped"
    elif "matches" in summary:
        figures["Matched"] = percent(summary["dropped"] / (summary["rows"] or 1))
        names["kept"] = "Rows with no match"
    elif "kept" in summary:
        figures["Dropped"] = percent(summary["dropped"] / (summary["rows"] or 1))
    return figures | {name: f"{summary[key]:,}" for key, name in names.items() if isinstance(summary.get(key), int)}
