"""A plan in words, for a terminal or a notebook. Without an estimate this must work with no PySpark."""

from dataclasses import dataclass
from io import StringIO
from typing import TYPE_CHECKING

from rich.console import Console

from neardup.methods import build_method
from neardup.methods.text.chats import CHAT_MARK
from neardup.planning.curve import print_curve, print_splits
from neardup.report.render.formatting import id_string, percent, size_in_bytes, table
from neardup.report.threshold import Threshold
from neardup.settings.base import described
from neardup.settings.dedup import PlanOptions
from neardup.settings.methods import SEPARATOR, Shape
from neardup.wording import counted

if TYPE_CHECKING:
    from neardup.planning.estimate import Estimate

EXCERPT_CHARACTERS = 160
COLUMNS = 110


@dataclass(frozen=True, repr=False)
class Plan:
    options: PlanOptions
    estimate: "Estimate | None" = None

    def print_to(self, console: Console) -> None:
        options, found = self.options, self.estimate
        method_of = found.method_of if found else build_method
        method = method_of(options)
        if not (found and options.containment):  # which uses no bands
            print_curve(console, options, method)
        if Shape.BITS in options.declared.shapes and not options.declared.compares_text:
            others = "" if found else " For others, give an INPUT."
            console.print(f"This is for values of {8 * getattr(method, 'width', 8)} bits.{others}")
        if options.hashes:
            print_splits(console, options, options.hashes, method_of)
        if found:
            _print_estimate(console, options, found)

    def _recorded(self) -> Console:
        console = Console(
            file=StringIO(), record=True, width=COLUMNS, markup=False, highlight=False, force_jupyter=False
        )
        self.print_to(console)
        return console

    def __repr__(self) -> str:
        return self._recorded().export_text()

    def _repr_html_(self) -> str:
        return self._recorded().export_html(inline_styles=True, code_format="<pre>{code}</pre>")


def _print_estimate(console: Console, options: PlanOptions, found: "Estimate") -> None:
    if not found.sampled:
        where = "the sample of one side" if found.is_match else "the sample"
        console.print(f"\n{counted(found.rows, 'row')}, and none in {where} has anything to compare. Check --column.")
        return
    if found.dropped:
        _print_dropped(console, options, found)
    console.print(
        f"\nTime: about {found.cost.seconds_on(found.cores):,.0f} s on {counted(found.cores, 'core')}, past start-up.",
        f"Scratch: about {size_in_bytes(found.cost.scratch_bytes)}.",
        f"Shuffle: about {size_in_bytes(found.cost.shuffled_bytes)} before compression.",
        sep="\n",
    )
    if found.hottest:
        console.print("\nHottest buckets that the sample is in", style="bold")
        shows_text = not options.hide_text and found.hottest[0].value is not None
        listing = table("Rows", "<One of them", "Its copies", *(["<Its text"] if shows_text else []))
        for bucket in found.hottest:
            text = [_excerpt(bucket.value or b"")] if shows_text else []
            name = _excerpt(id_string(bucket.id).encode())
            listing.add_row(f"{bucket.rows:,}", name, f"{bucket.copies - 1:,}", *text)
        console.print(listing)
    for note in (*described(options.summary()["inferred"]), *found.notes):
        console.print(f"\n{note}", style="yellow")


def _print_dropped(console: Console, options: PlanOptions, found: "Estimate") -> None:
    threshold = Threshold.of(options)
    checked = "the reference checked against a sample" if found.is_match else "each checked against a sample"
    console.print(f"\n{counted(found.rows, 'row')}, {checked} of {found.sampled:,}", style="bold")
    heading = "Rows matched" if found.is_match else "Rows dropped"
    listing = table(threshold.name.capitalize(), heading, "Margin (95%)", "Share", "<")
    for value, rows, margin in found.dropped:
        cells = f"{rows:,.0f}", f"{margin:,.0f}", percent(rows / found.rows)
        name, is_own = "copies" if value is None else f"{value:g}", value == threshold.value
        listing.add_row(name, *cells, "< this run" if is_own else "", style="bold cyan" if is_own else "")
    console.print(listing)
    if options.one_per_cluster:
        console.print("Where clusters are chains, --one-per-cluster drops more than this.")


def _excerpt(value: bytes) -> str:
    """Shorten a value to one line, with nothing that a terminal would obey."""
    text = value[: 40 * EXCERPT_CHARACTERS].replace(SEPARATOR, b" | ").replace(CHAT_MARK, b"").decode(errors="replace")
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return f"{text[:EXCERPT_CHARACTERS]}..." if len(text) > EXCERPT_CHARACTERS else text
