"""Without an input this must work with no PySpark, so what needs it is imported late."""

import tempfile
import uuid
from typing import TYPE_CHECKING

from rich.console import Console

from neardup.methods import SEPARATOR, Shape, build_method
from neardup.methods.base import Method
from neardup.report.curve import print_curve, print_splits
from neardup.report.limits import Limit
from neardup.report.terminal import percent, plain_console, size_in_bytes, table
from neardup.settings import TEXT_METHODS, Likeness, PlanJob

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from neardup.report.estimate import Estimate

# In bytes for hamming, and in numbers for a vector.
ASSUMED_WIDTH = 8
EXCERPT_CHARACTERS = 160


def run(spark: "SparkSession | None", options: PlanJob, input_path: str | None) -> None:
    console = plain_console()
    found = _estimate(spark, options, input_path) if spark and input_path else None
    width = found.width if found else None

    def method_of(likeness: Likeness) -> Method:
        if likeness.method in TEXT_METHODS:
            return build_method(likeness, Shape.TEXT)
        shape = Shape.BITS if likeness.method == "hamming" else Shape.VECTOR
        return build_method(likeness, shape).for_width(width or ASSUMED_WIDTH)

    print_curve(console, options, found.method if found else method_of(options))
    if options.method == "hamming" and not found:
        console.print(f"This is for values of {8 * ASSUMED_WIDTH} bits. For others, give an INPUT.")
    if options.hashes:
        print_splits(console, options, options.hashes, method_of)
    if found:
        _print_estimate(console, options, found)


def _estimate(spark: "SparkSession", options: PlanJob, input_path: str) -> "Estimate":
    from neardup.io.progress import progress_for
    from neardup.io.readers import explaining_read_errors, read_input
    from neardup.io.workspace import Workspace
    from neardup.report.estimate import estimate

    source = read_input(spark, input_path, options, options.id_column)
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
        lines = table("Rows", "<One of them", "Its copies", *["<Its text"] * (not options.hide_text))
        for bucket in found.hottest:
            name = bucket.id.hex() if isinstance(bucket.id, bytes) else str(bucket.id)
            text = [] if options.hide_text else [_excerpt(bucket.value or b"")]
            lines.add_row(f"{bucket.rows:,}", _excerpt(name.encode()), f"{bucket.copies - 1:,}", *text)
        console.print(lines)
    for note in found.notes:
        console.print(f"\n{note}", style="yellow")


def _excerpt(value: bytes) -> str:
    """One line, with nothing that a terminal would obey."""
    text = value[: 40 * EXCERPT_CHARACTERS].replace(SEPARATOR, b" | ").decode(errors="replace")
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text[:EXCERPT_CHARACTERS] + "..." * (len(text) > EXCERPT_CHARACTERS)
