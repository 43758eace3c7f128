"""The options of `report` and `explain`."""

from pydantic import Field

from neardup.settings.base import Names
from neardup.settings.running import Connecting


class ReportJob(Connecting):
    by: str | None = None
    """Chart the drop rate by this column of the input."""
    show: Names = ()
    """Show this column in place of the compared ones, such as a title for vectors. Repeat it for more."""
    review_rows: int = Field(20_000, ge=2, le=200_000)
    """The most lines in review.csv."""
    labels: str | None = None
    """A file of ids and their true clusters, against which to measure accuracy."""
    label_column: str = "label"
    """The column of --labels that names the true cluster; for a match, the true reference id."""
    input: str | None = None
    """Where the run's input is now, if it has moved."""
    reference: str | None = None
    """Where the reference of a match is now, if it has moved."""
    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. The default is inside OUTPUT."""


class ExplainJob(Connecting):
    pass
