"""A result in a sentence and a few figures, from its summary alone."""

from typing import Any, NamedTuple

from neardup.report.terminal import percent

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
        return Headline("", f"{summary['tokens_cut']:,}", f" of {summary['tokens']:,} tokens are cut as repeats")
    if "restored" in summary:
        batch = f"Batch {summary['batch_id']}" if summary.get("batch_id") else f"Commit {summary['commit']}"
        return Headline(f"{batch} dropped ", f"{summary['dropped']:,}", f" and restored {summary['restored']:,} rows")
    if "dropped" not in summary:
        return Headline("", f"{summary.get('rows', 0):,}", " rows")
    fate = "match the reference" if "matches" in summary else "are dropped as near-duplicates"
    return Headline("", f"{summary['dropped']:,}", f" of {summary['rows']:,} rows {fate}")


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
