"""Which rows are read, which are kept, and how those are written."""

from typing import Literal

from pydantic import Field, model_validator

from neardup.settings.base import Names, Options
from neardup.settings.running import Replacing, Writing

Format = Literal["parquet", "orc", "json", "csv", "tsv", "text"]


class Rows(Options):
    """Which rows take part, and what names them."""

    id_column: str = "id"
    """The column that names each row: integer, string or binary, unique and never null."""
    where: str | None = None
    """A SQL filter on the input."""


class Deciding(Options):
    keep: str | None = None
    """A SQL ordering, such as "updated_at desc": earlier rows are kept. Ties go to the smallest id."""
    one_per_cluster: bool = False
    """Keep one row of each cluster, even where that drops rows unlike it."""


class Guard(Options):
    max_drop_fraction: float | None = Field(None, ge=0, le=1)
    """Stop, publishing nothing, if a larger share of the rows would be dropped."""


class Reading(Options):
    format: Format | None = None
    """The input's format, where its extension does not tell."""
    read_option: Names = ()
    """KEY=VALUE for the reader, such as sep=; or encoding=latin1. Repeat it for more."""


class Publishing(Replacing):
    write_kept: bool = False
    """Also write the surviving rows, with all their columns, to kept/."""
    partition_by: Names = ()
    """Partition kept/ by this column."""

    @model_validator(mode="after")
    def _check_publishing(self) -> "Publishing":
        if self.partition_by and not self.write_kept:
            raise ValueError("--partition-by lays out kept/: add --write-kept.")
        return self


class Job(Writing, Reading):
    """What every command that also reads files takes."""
