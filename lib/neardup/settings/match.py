"""The options of `match`."""

from pydantic import Field, model_validator

from neardup.settings.base import Names
from neardup.settings.likeness import Likeness
from neardup.settings.rows import Format, Guard, Job, Publishing, Rows
from neardup.settings.running import Resources
from neardup.settings.stores import Inheriting


class MatchOptions(Inheriting, Resources, Guard, Likeness, Rows):
    """The options of `neardup.match`."""

    reference_column: Names = ()
    """What to compare in the reference, if not the input's --column."""
    reference_id_column: str | None = None
    """The reference's id column, if not the input's --id-column."""
    top: int = Field(1, ge=1, le=10_000)
    """Up to this many matches a row, best first."""
    containment: bool = False
    """Measure the share of the reference row's shingles that the input row holds."""

    @model_validator(mode="after")
    def _check_match(self) -> "MatchOptions":
        if self.containment and (not self.declared.measures_jaccard or self.numbers_must_match):
            raise ValueError("--containment compares sets of shingles: leave out --method and --numbers-must-match.")
        return self


class MatchJob(Job, Publishing, MatchOptions):
    reference_format: Format | None = None
    """The reference's format, where its extension does not tell."""
