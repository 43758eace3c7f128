"""The one definition of every option, for flags, TOML and Python alike."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from neardup.errors import InputError

Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
Format = Literal["parquet", "orc", "json", "csv", "tsv", "text"]
SomeOptions = TypeVar("SomeOptions", bound="Options")

DISTANCE_METHODS = ("simhash", "hamming", "euclidean")
TEXT_METHODS = ("minhash", "superminhash", "simhash")
RECORDS_PRESET = {"unit": "char", "ngram": 3, "threshold": 0.6}
MAX_HASHES = 8192


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def of(cls: type[SomeOptions], **given: Any) -> SomeOptions:
        """Validate, and word any fault for the user. `None` leaves an option at its default."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as invalid:
            raise InputError(" ".join(map(cls._describe, invalid.errors()))) from None

    def recorded(self) -> dict[str, Any]:
        """The options that shape a result. How Spark was reached is left out, since its address can hold a token."""
        return self.model_dump(mode="json", exclude={*Connecting.model_fields, "overwrite", "scratch", "salt_file"})

    @classmethod
    def _describe(cls, fault: Any) -> str:
        if not fault["loc"]:
            return str(fault["ctx"]["error"])
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            return f'there is no option "{name}". The options are {", ".join(cls.model_fields)}.'
        if fault["type"] == "missing":
            return f"{flag(name)} is required."
        return f"{flag(name)} is {fault['input']!r}: {fault['msg'].replace('Input', 'it', 1)}."


class Likeness(Options):
    """What makes two rows alike."""

    column: Names = Field(("text",), min_length=1)
    """What to compare. A nested path such as doc.text works. Repeat it to compare records."""
    within: Names = ()
    """Compare only rows that agree on this column."""
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] = "minhash"
    """The kind of likeness."""
    threshold: float = Field(0.8, gt=0, le=1)
    """The least similarity, inclusive. For cosine the default is 0.95."""
    max_distance: float | None = Field(None, ge=0)
    """The greatest distance, inclusive. 3 for simhash; required for hamming and euclidean."""
    recall: float = Field(0.99, gt=0, lt=1)
    """The least chance of finding a pair exactly at the threshold. Bands and rows follow from it."""
    bands: int | None = Field(None, ge=1)
    """Set the number of bands yourself, together with --rows-per-band."""
    rows_per_band: int | None = Field(None, ge=1)
    """Set the hashes in each band yourself, together with --bands."""
    seed: int = Field(1, ge=0, lt=2**63)
    """The seed of every hash function."""
    unit: Literal["word", "char", "byte"] = "word"
    """What a shingle is made of."""
    ngram: int = Field(5, ge=1, le=256)
    """Units in a shingle."""
    preset: Literal["records"] | None = None
    """Unit, n-gram and threshold suited to names, addresses and titles. On with several --column."""
    numbers_must_match: bool = False
    """Two texts match only if they hold the same numbers in the same order."""

    @model_validator(mode="before")
    @classmethod
    def _fill_dependent_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        columns = given.get("column")
        defaults: dict[str, Any] = {}
        if given.get("preset") or (isinstance(columns, (list, tuple)) and len(columns) > 1):
            defaults = {"preset": "records", **RECORDS_PRESET}
        if given.get("method") == "cosine":
            defaults["threshold"] = 0.95
        if given.get("method") == "simhash":
            defaults["max_distance"] = 3
        # Settings read back from JSON name every option, so the plain default is no sign of a mistake.
        if given.get("method") in DISTANCE_METHODS and given.get("threshold", 0.8) not in (
            0.8,
            defaults.get("threshold"),
        ):
            raise ValueError(f"{given['method']} measures a distance: give --max-distance, not --threshold.")
        return defaults | given

    @model_validator(mode="after")
    def _check_likeness(self) -> "Likeness":
        if self.method in DISTANCE_METHODS and self.max_distance is None:
            raise ValueError(f"{self.method} needs --max-distance.")
        if self.method not in DISTANCE_METHODS and self.max_distance is not None:
            raise ValueError(f"{self.method} measures a similarity: give --threshold, not --max-distance.")
        if self.method not in TEXT_METHODS and (self.numbers_must_match or self.preset):
            raise ValueError(f"{self.method} takes one --column, and neither --preset nor --numbers-must-match.")
        if (self.bands is None) != (self.rows_per_band is None):
            raise ValueError("give --bands and --rows-per-band together, or neither.")
        if (self.bands or 1) * (self.rows_per_band or 1) > MAX_HASHES:
            raise ValueError(f"--bands times --rows-per-band is over {MAX_HASHES}: use fewer.")
        return self


class Rows(Options):
    """Which rows take part, and what names them."""

    id_column: str = "id"
    """The column that names each row: integer, string or binary, unique and never null."""
    where: str | None = None
    """A SQL filter on the input."""


class Resources(Options):
    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. Commands default to one inside OUTPUT."""
    max_comparisons: int = Field(1_000_000_000, ge=1)
    """Stop if one group of hot buckets needs more comparisons than this."""


class Deciding(Options):
    keep: str | None = None
    """A SQL ordering, such as "updated_at desc": earlier rows are kept. Ties go to the smallest id."""
    one_per_cluster: bool = False
    """Keep one row of each cluster, even where that drops rows unlike it."""


class Guard(Options):
    max_drop_fraction: float | None = Field(None, ge=0, le=1)
    """Stop, publishing nothing, if a larger share of the rows would be dropped."""


class DedupOptions(Resources, Guard, Deciding, Likeness, Rows):
    """The options of `neardup.dedup`."""


class MatchOptions(Resources, Guard, Likeness, Rows):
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
        if self.containment and (self.method not in ("minhash", "superminhash") or self.numbers_must_match):
            raise ValueError("--containment compares sets of shingles: leave out --method and --numbers-must-match.")
        return self


class Batched(Options):
    batch_id: str = Field(min_length=1, max_length=200, coerce_numbers_to_str=True)
    """A name for this batch, such as its date. Repeating it changes nothing and writes the same OUTPUT again."""


class UpdateOptions(DedupOptions, Batched):
    """The options of `neardup.update`. Those that a store fixes default to the store's."""


class DeleteOptions(Resources, Rows, Batched):
    """The options of `neardup.delete`."""


STORED_SETTINGS = (*Likeness.model_fields, *Deciding.model_fields, "id_column")


class SignOptions(Likeness, Rows):
    """The options of `neardup.sign`."""

    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. Commands default to one inside OUTPUT."""

    @model_validator(mode="after")
    def _check_signing(self) -> "SignOptions":
        if self.within:
            raise ValueError("a signature holds no --within value: sign each group apart, with --where.")
        return self


class Reading(Options):
    format: Format | None = None
    """The input's format, where its extension does not tell."""
    read_option: Names = ()
    """KEY=VALUE for the reader, such as sep=; or encoding=latin1. Repeat it for more."""


class Replacing(Options):
    overwrite: bool = False
    """Replace an earlier neardup result in OUTPUT."""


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


class Connecting(Options):
    master: str | None = None
    """The Spark master to join. Without it or --remote, Spark runs on this machine."""
    remote: str | None = None
    """The Spark Connect server to use, such as sc://host:15002."""
    quiet: bool = False
    """Print no progress."""

    @model_validator(mode="after")
    def _check_connecting(self) -> "Connecting":
        if self.master and self.remote:
            raise ValueError("give --master or --remote, not both.")
        return self


class Writing(Connecting, Replacing):
    """What every command that writes an OUTPUT takes."""


class Job(Writing, Reading):
    """What every command that also reads files takes."""


class DedupJob(Job, Publishing, DedupOptions):
    pass


class MatchJob(Job, Publishing, MatchOptions):
    reference_format: Format | None = None
    """The reference's format, where its extension does not tell."""


class UpdateJob(Job, Publishing, UpdateOptions):
    pass


class DeleteJob(Job, DeleteOptions):
    pass


class SignJob(Job, SignOptions):
    salt_file: str | None = None
    """A file that holds the shared secret. Without it, the secret is $NEARDUP_SALT."""
    _secret: bytes = PrivateAttr(b"")

    @model_validator(mode="after")
    def _read_secret(self) -> "SignJob":
        # Taken out of the environment, so that Spark's processes do not inherit it.
        inherited = os.environb.pop(b"NEARDUP_SALT", b"")
        try:
            self._secret = Path(self.salt_file).read_bytes() if self.salt_file else inherited
        except OSError as error:
            # The name is not shown, in case the secret itself was given in its place.
            raise ValueError(f"--salt-file cannot be read: {error.strerror}. Name a file on this machine.") from None
        if not self._secret.strip():
            raise ValueError(
                "there is no secret. Put one in --salt-file or $NEARDUP_SALT: `openssl rand -hex 32` makes one."
            )
        return self

    @property
    def secret(self) -> bytes:
        return self._secret


class PlanJob(DedupJob):
    """Takes every option of `dedup`, so that one --config file serves both."""

    hashes: int | None = Field(None, ge=1, le=MAX_HASHES)
    """Also compare the ways to split this many hashes into bands."""
    sample: int = Field(10_000, ge=100, le=100_000)
    """About how many rows to base estimates on. Fewer are taken where rows are long."""
    hide_text: bool = False
    """Print none of the input's text, as for a scheduler's log."""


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
