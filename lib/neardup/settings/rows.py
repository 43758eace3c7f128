"""Which rows are read, which are kept, and how those are written."""

from typing import Any, Literal

from pydantic import Field, model_validator

from neardup.errors import InputError
from neardup.settings.base import HIDDEN, Names, Options, flag
from neardup.settings.running import Replacing, Writing

Format = Literal["parquet", "orc", "json", "csv", "tsv", "excel", "text", "lines", "arrow"]
# The read options that the manual lists, and their synonyms. Any other may hold a password or a key.
_HARMLESS_READ_OPTIONS = {
    *("sep", "delimiter", "quote", "escape", "header", "skiprows", "nullvalue", "inferschema", "mode", "multiline"),
    *("ignoreleadingwhitespace", "primitivesasstring", "allowunquotedcontrolchars", "encoding", "charset"),
    *("encodingerrors", "pathglobfilter", "modifiedafter", "modifiedbefore", "ignorecorruptfiles"),
    *("ignoremissingfiles", "versionasof", "timestampasof", "sheet"),
}


class Rows(Options):
    """Which rows take part, and what names them."""

    id_column: str = "id"
    """The column that names each row: integer, string or binary, unique and never null."""
    where: str | None = None
    """A SQL filter on the input."""
    select: Names = ()
    """A computed column, as "EXPR AS NAME", which other options may name. It is not written to kept/. Repeatable."""


class Keeping(Options):
    keep: str | None = None
    """A SQL ordering, such as "updated_at desc": earlier rows are kept. Ties go to the smallest id."""
    keep_readings: tuple[str | None, ...] | Literal["sql"] | None = None
    """How each term's values are read: see rows/keep/sort_keys.py. A store of format 1 or 2 orders them as SQL does."""


class Deciding(Keeping):
    one_per_cluster: bool = False
    """Keep one row of each cluster, even where that drops rows unlike it."""


class Merging(Options):
    """What a keeper takes over from its duplicates."""

    copies_column: str | None = Field(None, min_length=1)
    """Add a column of this name to kept/: the number of input rows that each row stands for."""
    fill_blanks: bool = False
    """In kept/, take a keeper's null or empty values from the first of its duplicates that has one."""


class InputGuard(Options):
    max_empty_fraction: float | None = Field(None, ge=0, le=1)
    """Stop if a larger share of the rows has nothing to compare. Without it, stop only if all of 100 or more have."""
    min_rows: int | None = Field(None, ge=0)
    """Stop, publishing nothing, if there are fewer rows."""


class Guard(InputGuard):
    max_drop_fraction: float | None = Field(None, ge=0, le=1)
    """Stop, publishing nothing, if a larger share of the rows would be dropped."""


class Reading(Options):
    format: Format | None = None
    """The input's format, where its extension does not tell."""
    read_option: Names = ()
    """KEY=VALUE for the reader, such as sep=; or encoding=latin1. Repeat it for more."""
    generate_ids: bool = False
    """Make ids from file and position even where there is an id column, which then is ordinary data."""

    @model_validator(mode="after")
    def _check_reading(self) -> "Reading":
        if not all(pair.partition("=")[0] and "=" in pair for pair in self.read_option):
            raise ValueError("a --read-option is not KEY=VALUE. Give one such as sep=; or encoding=latin1.")
        return self

    def without_secrets(self, settings: dict[str, Any]) -> dict[str, Any]:
        pairs = (pair.split("=", 1) for pair in self.read_option)
        shown = [f"{key}={value if key.strip().lower() in _HARMLESS_READ_OPTIONS else HIDDEN}" for key, value in pairs]
        return super().without_secrets(settings) | {"read_option": shown}


class KeptLayout(Replacing):
    kept_format: Literal["parquet", "jsonl", "csv", "same"] = "parquet"
    """The format of kept/. With same, it has a file for each input file, of that file's name and format."""
    partition_by: Names = ()
    """Partition kept/ by this column."""

    @model_validator(mode="after")
    def _check_layout(self) -> "KeptLayout":
        if self.partition_by and self.kept_format == "same":
            raise ValueError("--kept-format same keeps the input's own folders: leave out --partition-by.")
        return self

    @property
    def writes_kept(self) -> bool:
        return True


class Publishing(KeptLayout):
    write_kept: bool = False
    """Also write the surviving rows, with all their columns, to kept/."""

    @model_validator(mode="after")
    def _check_publishing(self) -> "Publishing":
        for name in (*Merging.model_fields, "kept_format", "partition_by"):
            if not self.write_kept and getattr(self, name, None) not in (None, False, (), "parquet"):
                raise ValueError(f"{flag(name)} shapes kept/: add --write-kept.")
        return self

    @property
    def writes_kept(self) -> bool:
        return self.write_kept


class Referring(Options):
    """How a reference dataset's columns differ from the input's."""

    reference_column: Names = ()
    """What to compare in the reference, if not the input's --column."""
    reference_id_column: str | None = None
    """The reference's id column, if not the input's --id-column."""
    reference_select: Names = ()
    """A computed column of the reference, as "EXPR AS NAME". Repeatable."""

    def refuse_reference_options(self) -> None:
        """Refuse these options in a run without a reference, which would compare the input with itself unasked."""
        for name in type(self).model_fields:
            if (name.startswith("reference_") or name == "containment") and getattr(self, name):
                raise InputError(f"{flag(name)} describes a reference: name one with --against.")


class ReadingReference(Options):
    reference_format: Format | None = None
    """The reference's format, where its extension does not tell."""


class Job(Writing, Reading):
    """What every command that also reads files takes."""
