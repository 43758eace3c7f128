"""The options of `report` and `explain`."""

from pydantic import Field

from neardup.settings.base import Names, Options
from neardup.settings.running import Connecting, Showing


class ShownColumns(Options):
    """The options of `result.explain`."""

    show: Names = ()
    """Show this column in place of the compared ones, such as a title for vectors. Repeat it for more."""


class ReopenOptions(ShownColumns):
    """The options of `neardup.explain`: how to read a published result's input again."""

    input: str | None = None
    """Where the run's input is now, if it has moved."""
    reference: str | None = None
    """Where the reference of a match is now, if it has moved."""
    read_option: Names = ()
    """KEY=VALUE for the input's reader, where the summary withholds the run's value, as for a password."""


class ReportOptions(Showing, ShownColumns):
    """The options of `result.report`."""

    by: str | None = None
    """Chart the drop rate by this column of the input."""
    review_rows: int = Field(20_000, ge=2, le=200_000)
    """The most lines in review.csv."""
    labels: str | None = None
    """A file of ids and their true clusters, against which to measure accuracy."""
    label_column: str = "label"
    """The column of --labels that names the true cluster; for a match, the true reference id."""
    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. The command's default is inside OUTPUT."""


class ReportJob(Connecting, ReopenOptions, ReportOptions):
    pass


class ExplainJob(Connecting, ReopenOptions):
    pass
