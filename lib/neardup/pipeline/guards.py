"""The guards, which stop a run before it publishes or stores anything, and name some of the rows behind that."""

from collections.abc import Callable

from pyspark.sql import DataFrame

from neardup.engine.sizing import Counted
from neardup.errors import InputError, from_executors
from neardup.methods.base import Method
from neardup.rows.counts import shown_ids
from neardup.rows.prepare import Prepared
from neardup.settings.rows import Guard, InputGuard
from neardup.stages.signing.features import with_features
from neardup.wording import agreeing, counted

# So many rows with nothing to compare are a broken export or a wrong column, and no accident.
FEWEST_ROWS_ALL_EMPTY = 100
IDS_NAMED = 5


def guard_input(guard: InputGuard, rows: int, empty: int, empty_rows: Callable[[], DataFrame]) -> None:
    """Enforce --min-rows and --max-empty-fraction. `empty_rows` gives the `id` of those with nothing to compare."""
    if rows < (guard.min_rows or 0):
        raise InputError(
            f"the input has {counted(rows, 'row')}, fewer than --min-rows {guard.min_rows:,}, so nothing was written. "
            "Check that it is complete, and any --where; or lower the limit."
        )
    if guard.max_empty_fraction is None and empty == rows >= FEWEST_ROWS_ALL_EMPTY:
        raise InputError(
            f"all {rows:,} rows have nothing to compare, so nothing was written. {_some(empty_rows())} "
            "Check the input and --column. If this is right, give --max-empty-fraction 1."
        )
    if guard.max_empty_fraction is not None and empty and empty / rows > guard.max_empty_fraction:
        raise InputError(
            f"{empty:,} of {counted(rows, 'row')} ({empty / rows:.1%}) {agreeing(empty, 'has', 'have')} nothing to "
            f"compare, more than --max-empty-fraction {guard.max_empty_fraction:g}, so nothing was written. "
            f"{_some(empty_rows())} Check the input and --column, or raise the limit."
        )


def empty_rows_of(prepared: Prepared, method: Method) -> DataFrame:
    """Read the rows again to find the empty ones, which is worth it only to explain a guard."""
    return with_features(prepared.rows.select("id", "value", "within"), method).where("size = 0")


def guard_drops(guard: Guard, lost: Counted, total: int, unit: str = "row") -> None:
    """Enforce --max-drop-fraction. `lost` has the `id` of each row that would be dropped or cut, and counts `unit`s."""
    dropped = lost.rows
    if guard.max_drop_fraction is not None and dropped and dropped / max(total, 1) > guard.max_drop_fraction:
        raise InputError(
            f"{dropped:,} of {counted(total, unit)} ({dropped / max(total, 1):.1%}) would be dropped, more than "
            f"--max-drop-fraction {guard.max_drop_fraction:g}, so nothing was written. {_some(lost.frame)} "
            "Check the column and the other options, or raise the limit."
        )


@from_executors()
def _some(rows: DataFrame) -> str:
    ids = shown_ids(rows, IDS_NAMED)
    return f"See the {agreeing(len(ids), 'row with the id', 'rows with the ids')} {', '.join(ids)}."
