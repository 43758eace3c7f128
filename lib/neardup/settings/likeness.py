"""What makes two rows alike."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from neardup.methods import METHODS, Declaration
from neardup.settings.base import Names, Options

DISTANCE_METHODS = tuple(name for name, declared in METHODS.items() if declared.score == "distance")
TEXT_METHODS = tuple(name for name, declared in METHODS.items() if declared.compares_text)
RECORDS_PRESET = {"unit": "char", "ngram": 3, "threshold": 0.6}
MAX_HASHES = 8192
# What stores, results and saved indexes meant before they named these options.
FIRST_RULES = {"punctuation": "none", "weights": "none", "record_rule": "joined"}


def completed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Settings that were read back, with the options that they are too old to name."""
    return {name: value for name, value in FIRST_RULES.items() if name in Likeness.model_fields} | dict(stored)


class Likeness(Options):
    """What makes two rows alike."""

    column: Names = Field(("text",), min_length=1)
    """What to compare. A nested path such as doc.text works. Repeat it to compare records."""
    within: Names = ()
    """Compare only rows that agree on this column."""
    method: Literal[tuple(METHODS)] = "minhash"  # type: ignore[valid-type]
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

    @property
    def declared(self) -> Declaration:
        return METHODS[self.method]

    @staticmethod
    def from_stored(settings: Mapping[str, Any]) -> "Likeness":
        """From the settings of a store, a result or a saved index, of any release. Other options are passed over."""
        return Likeness.of(
            **{name: value for name, value in completed(settings).items() if name in Likeness.model_fields}
        )

    @model_validator(mode="before")
    @classmethod
    def _fill_dependent_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        columns = given.get("column")
        defaults: dict[str, Any] = {}
        if given.get("preset") or (isinstance(columns, (list, tuple)) and len(columns) > 1):
            defaults = {"preset": "records", **RECORDS_PRESET}
        declared = METHODS.get(str(given.get("method")))
        if declared and declared.score == "distance":
            defaults["max_distance"] = declared.default_limit
            # Settings read back from JSON name every option, so the plain default is no sign of a mistake.
            if given.get("threshold", 0.8) not in (0.8, defaults.get("threshold")):
                raise ValueError(f"{given['method']} measures a distance: give --max-distance, not --threshold.")
        elif declared:
            defaults.setdefault("threshold", declared.default_limit)
        # A default that is filled in here counts as given, so fill in only what differs from the field's own.
        defaults = {name: value for name, value in defaults.items() if value != cls.model_fields[name].default}
        return defaults | given

    @model_validator(mode="after")
    def _check_likeness(self) -> "Likeness":
        if self.declared.score == "distance" and self.max_distance is None:
            raise ValueError(f"{self.method} needs --max-distance.")
        if self.declared.score == "similarity" and self.max_distance is not None:
            raise ValueError(f"{self.method} measures a similarity: give --threshold, not --max-distance.")
        if not self.declared.compares_text and (self.numbers_must_match or self.preset):
            raise ValueError(f"{self.method} takes one --column, and neither --preset nor --numbers-must-match.")
        if (self.bands is None) != (self.rows_per_band is None):
            raise ValueError("give --bands and --rows-per-band together, or neither.")
        if (self.bands or 1) * (self.rows_per_band or 1) > MAX_HASHES:
            raise ValueError(f"--bands times --rows-per-band is over {MAX_HASHES}: use fewer.")
        return self
