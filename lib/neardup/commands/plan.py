"""Without an input this must work with no PySpark, so what needs it is imported late."""

import tempfile
import uuid
from typing import TYPE_CHECKING

from rich.console import Console

from neardup.methods import SEPARATOR, build_method
from neardup.methods.hamming import BitSampling
from neardup.plan.curve import print_curve, print_splits
from neardup.report.limits import Limit
from neardup.report.terminal import percent, plain_console, size_in_bytes, table
from neardup.settings.dedup import PlanJob

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from neardup.plan.estimate import Estimate

EXCERPT_CHARACTERS = 160


def run(spark: "SparkSession | None", options: PlanJob, input_path: str | None) -> None:
    console = plain_console()
    found = _estimate(spark, options, input_path) if spark and input_path else None
    method_of = found.method_of if found else build_method
    method = method_of(options)
    print_curve(console, options, method)
    if isinstance(method, BitSampling):
        console.print(f"This is for values of {8 * method.width} bits.{'' if found else ' For others, give an INPUT.'}")
    if options.hashes:
        print_splits(console, options, options.hashes, method_of)
    if found:
        _print_estimate(console, options, found)


def _estimate(spark: "SparkSession", options: PlanJob, input_path: str) -> "Estimate":
    from neardup.commands.running import located
    from neardup.io.progress import progress_for
    from neardup.io.readers import explaining_read_errors, read_input
    from neardup.io.workspace import Workspace
    from neardup.plan.estimate import estimate

    source = read_input(spark, located(spark, input_path), options, options.id_column)
    never_made = f"file://{tempfile.gettempdir()}/neardup-{uuid.uuid4().hex}"
    with explaining_read_errors():
        return estimate(Workspace(spark, never_made, progress_for(options.quiet)), source.rows, options)


def _print_estimate(console: Console, options: PlanJob, found: "Estimate") -> None:
    if not found.dropped:
        console.print(f"\n{found.rows:,} rows, and none in the sample has anything to compare. Check --column.")
        return
    limit = Limit.of(options)
    console.print(f"\n{found.rows:,} rows, each checked against a sample of {found.sampled:,}", style="bold")
    lines = table(limit.name.capitalize(), "Rows dropped", "Margin (95%)", "Share", "<")
    for value, rows, margin in found.dropped:
        figures = f"{rows:,.0f}", f"{margin:,.0f}", percent(rows / found.rows)
        name, is_own = "copies" if value is None else f"{value:g}", value == limit.value
        lines.add_row(name, *figures, "< this run" * is_own, style="bold cyan" * is_own)
    console.print(lines)
    if options.one_per_cluster:
        console.print("Where clusters are chains, --one-per-cluster drops more than this.")
    console.print(
        f"\nShuffle: about {size_in_bytes(found.key_bytes + found.checking_bytes)} before compression, "
        f"{size_in_bytes(found.key_bytes)} of it band keys and the rest for checking candidates."
    )
    if found.hottest:
        console.print("\nHottest buckets that the sample is in", style="bold")
        shows_text = not options.hide_text and found.hottest[0].value is not None
        lines = table("Rows", "<One of them", "Its copies", *["<Its text"] * shows_text)
        for bucket in found.hottest:
            name = bucket.id.hex() if isinstance(bucket.id, bytes) else str(bucket.id)
            text = [_excerpt(bucket.value or b"")] * shows_text
            lines.add_row(f"{bucket.rows:,}", _excerpt(name.encode()), f"{bucket.copies - 1:,}", *text)
        console.print(lines)
    for note in found.notes:
        console.print(f"\n{note}", style="yellow")


def _excerpt(value: bytes) -> str:
    """One line, with nothing that a terminal would obey."""
    text = value[: 40 * EXCERPT_CHARACTERS].replace(SEPARATOR, b" | ").decode(errors="replace")
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text[:EXCERPT_CHARACTERS] + "..." * (len(text) > EXCERPT_CHARACTERS)
