"""The S-curve and the choice of bands, for a terminal. Needs no Spark."""

from collections.abc import Callable

from rich.console import Console

from neardup.errors import InputError
from neardup.methods.banding import Banding
from neardup.methods.base import Method
from neardup.report.render.formatting import percent, table
from neardup.report.threshold import Threshold
from neardup.settings.comparison import Comparison
from neardup.wording import counted

BAR_CELLS = 40
# With bands this narrow or this few, a split is of no use to anyone.
FEWEST_ROWS, FEWEST_BANDS = 2, 2


def knee(banding: Banding) -> float:
    """Find about where the curve is steepest (Leskovec, Rajaraman and Ullman, Mining of Massive Datasets, 3.4.2)."""
    return (1 / banding.bands) ** (1 / banding.rows_per_band)


def _has_fixed_bands(comparison: Comparison) -> bool:
    """Whether the bands are fixed blocks of a text's fingerprint, and not samples of it."""
    return comparison.declared.compares_text and comparison.declared.counts_bits


def print_curve(console: Console, comparison: Comparison, method: Method) -> None:
    threshold, banding = Threshold.of(comparison), Banding(method.bands, method.rows_per_band)
    console.print(f"{comparison.method} at {threshold.name} {threshold.value:g}", style="bold")
    bands = counted(banding.bands, "band")
    if _has_fixed_bands(comparison):
        console.print(f"{bands} of {counted(banding.rows_per_band, 'bit')} or more. No pair is missed.")
        console.print("Beyond the max distance, the chances below are upper bounds.")
    else:
        origin = "as given" if comparison.bands else f"chosen for --recall {comparison.recall:g}"
        hashes = banding.bands * banding.rows_per_band
        console.print(f"{bands} of {counted(banding.rows_per_band, 'row')} ({counted(hashes, 'hash')}), {origin}.")
    if comparison.declared.measures_jaccard:
        console.print(f"The knee of the curve, (1/b)^(1/r), is at {knee(banding):.2f}.")
    console.print(f"A pair exactly at the {threshold.name} is found with chance {percent(method.expected_recall)}.")
    if method.expected_recall < comparison.recall and comparison.bands:
        console.print(f"That is under --recall {comparison.recall:g}: leave out --bands to meet it.", style="yellow")

    curve = table(method.score_name.capitalize(), "Chance", "<of becoming a candidate", "<")
    full = "#" if console.options.ascii_only else "█"
    for score in _scores(threshold):
        chance, is_threshold = method.chance(score), score == threshold.value
        bar = full * round(chance * BAR_CELLS)
        mark, style = (f"< {threshold.name}", "bold cyan") if is_threshold else ("", "")
        curve.add_row(f"{score:g}", percent(chance), bar, mark, style=style)
    console.print("", curve, "Candidates are checked exactly, so one that falls short costs only time.", sep="\n")


def _scores(threshold: Threshold) -> list[float]:
    if threshold.is_distance:
        far = max(4 * threshold.value, 12 if threshold.is_whole else 0) or 1
        step = threshold.step(far, 16)
        scores = [n * step for n in range(round(far / step) + 1)]
    else:
        scores = [n / 20 for n in range(2, 21)]
    return sorted({*(round(score, 12) for score in scores), threshold.value})


def print_splits(console: Console, comparison: Comparison, hashes: int, build: Callable[[Comparison], Method]) -> None:
    """Print a table of the ways to cut `hashes` into equal bands."""
    if _has_fixed_bands(comparison):
        raise InputError(f"{comparison.method} derives its bands from --max-distance: leave out --hashes.")
    splits = [Banding(bands, hashes // bands) for bands in range(1, hashes + 1) if hashes % bands == 0]
    splits = [split for split in splits if split.bands >= FEWEST_BANDS and split.rows_per_band >= FEWEST_ROWS] or splits
    threshold = Threshold.of(comparison)
    scores = [*threshold.looser(), threshold.value, *threshold.stricter(2)[:1]]
    listing = table("Bands", "Rows", "Knee", *(f"At {score:g}" for score in scores), "<")
    for split in splits:
        method = build(comparison.model_copy(update=split._asdict()))
        chances = [percent(method.chance(score)) for score in scores]
        listing.add_row(*map(str, split), f"{knee(split):.2f}", *chances, _assessment(method.chance(threshold.value)))
    console.print(f"\n{hashes} hashes, and the chance of becoming a candidate", style="bold")
    console.print(listing)
    if not comparison.declared.measures_jaccard:
        console.print("The knee is given as the chance that one hash agrees.")


def _assessment(chance_at_threshold: float) -> str:
    if chance_at_threshold < 0.9:
        return "strict: misses many pairs"
    return "balanced" if chance_at_threshold < 0.999 else "permissive: more to check"
