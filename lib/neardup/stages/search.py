"""What the stages of one search share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pyspark.sql import DataFrame

from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.kernels.search.linking import OverBudgetError
from neardup.methods.base import Method
from neardup.rows.counts import RowCounts
from neardup.rows.prepare import Prepared


class Search(NamedTuple):
    """It holds the session, so a UDF must capture only its parts."""

    workspace: Workspace
    method: Method
    budget: int  # --max-comparisons


class Corpus(NamedTuple):
    """Rows that have been signed: an input, a reference, or rows of a store."""

    prepared: Prepared
    method: Method  # the search's own, except for a store's rows, whose values are features already
    blocks: DataFrame  # `SIGNED`
    counts: RowCounts


@contextmanager
def explaining_budget(budget: int) -> Iterator[None]:
    try:
        yield
    except OverBudgetError:
        raise InputError(
            "so many rows are nearly alike without matching that one group of them needs over "
            f"{budget:,} comparisons. Strip the text that they share, split them with --within, raise --threshold, "
            "or raise --max-comparisons."
        ) from None
