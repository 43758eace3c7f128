"""The options that say how rows are compared."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from neardup.settings.base import Names, Options
from neardup.settings.methods import METHODS, Declaration

Punctuation = Literal["none", "numbers", "all"]
PRESET_SHINGLES = {"unit": "char", "ngram": 3}
RECORDS_THRESHOLD, UNWEIGHTED_RECORDS_THRESHOLD, PRODUCTS_THRESHOLD = 0.5, 0.6, 0.35
MAX_HASHES = 8192
# What stores, results and saved indexes meant before they named these options.
FORMAT_1_RULES = {"punctuation": "none", "weights": "none", "record_rule": "joined"}
FORMAT_2_RULES = {"chat_rule": "joined", "number_rule": "spelling", "keep_readings": "sql"}


def completed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Complete settings that were read back with the options that they are too old to name."""
    return FORMAT_1_RULES | FORMAT_2_RULES | dict(stored)


def _path_as_text(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


class Comparison(Options):
    """What makes two rows alike."""

    # Whether the job sees all its rows at once, and so can fit weights to them.
    fits_weights: ClassVar[bool] = True
    takes_products: ClassVar[bool] = False

    column: Names = Field(("text",), min_length=1)
    """What to compare. A nested path such as doc.text works. Repeat it to compare records or texts."""
    within: Names = ()
    """Compare only rows that agree on this column."""
    method: Literal[tuple(METHODS)] = "minhash"  # type: ignore[valid-type]
    """How rows are compared."""
    threshold: float = Field(0.8, gt=0, le=1)
    """The least similarity, inclusive. For cosine the default is 0.95, and a --preset has its own."""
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
    punctuation: Punctuation = "numbers"
    """Which punctuation is a token: that which belongs to a number, all (for source code) or none (as for records)."""
    preset: Literal["records", "texts", "products"] | None = None
    """For names and addresses; for columns of prose; or, in match, for products. Several --column choose one."""
    weights: Annotated[str, BeforeValidator(_path_as_text)] = Field("none", min_length=1)
    """idf (rare shingles count more; the default for records), none, or a result or store to take them from."""
    record_rule: Literal["tied", "joined"] = "tied"
    """With tied, no one field decides and Latin accents do not count. Signatures of format 1 were made with joined."""
    chat_rule: Literal["parts", "text", "joined"] = "parts"
    """Compare a chat part by part, or as one text. Signatures of 0.2.0 were made with joined, an earlier such text."""
    number_rule: Literal["value", "spelling"] = "value"
    """With value, 7 and 7.0 are the same in a field or under --within. Signatures of 0.2.0 were made with spelling."""
    numbers_must_match: bool = False
    """Two texts match only if they hold the same numbers, with their signs and operators, in the same order."""

    @property
    def declared(self) -> Declaration:
        return METHODS[self.method]

    @property
    def compares_records(self) -> bool:
        return self.preset in ("records", "products")

    @property
    def compares_parts(self) -> bool:
        """Whether several columns are each compared by themselves. A chat is too, under no preset."""
        return self.preset == "texts" and len(self.column) > 1

    @property
    def joins_chats(self) -> bool:
        """Whether a chat is compared as one text."""
        return self.chat_rule != "parts" or self.compares_records

    @staticmethod
    def from_stored(settings: Mapping[str, Any]) -> "Comparison":
        """Read the settings of a store, a result or a saved index, of any release. Other options are passed over."""
        known = {name: value for name, value in completed(settings).items() if name in Comparison.model_fields}
        return _Stored.of(**known)

    @model_validator(mode="before")
    @classmethod
    def _fill_dependent_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        columns = given.get("column")
        is_record = isinstance(columns, (list, tuple)) and len(columns) > 1
        has_defaults = given.get("preset") != "texts" and (given.get("preset") or is_record)
        defaults = cls._preset_defaults(given) if has_defaults else {}
        declared = METHODS.get(str(given.get("method")))
        if declared and declared.score == "distance":
            defaults["max_distance"] = declared.default_limit
            # Settings read back from JSON name every option, so the plain default is no sign of a mistake.
            if given.get("threshold", 0.8) not in (
                0.8,
                UNWEIGHTED_RECORDS_THRESHOLD if defaults.get("preset") else 0.8,
            ):
                raise ValueError(f"{given['method']} measures a distance: give --max-distance, not --threshold.")
        elif declared:
            defaults.setdefault("threshold", declared.default_limit)
        # A default that is filled in here counts as given, so fill in only what differs from the field's own.
        defaults = {name: value for name, value in defaults.items() if value != cls.model_fields[name].default}
        return defaults | given

    @classmethod
    def _preset_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        punctuation = "numbers" if given.get("numbers_must_match") else "none"
        shared = {**PRESET_SHINGLES, "punctuation": punctuation}
        if given.get("preset") == "products":
            return shared | {"weights": "idf", "threshold": PRODUCTS_THRESHOLD}
        declared = METHODS.get(str(given.get("method") or "minhash"))
        can_weigh = cls.fits_weights and declared and declared.measures_jaccard
        can_weigh = can_weigh and given.get("record_rule") != "joined"
        weights = given.get("weights", "idf" if can_weigh else "none")
        threshold = UNWEIGHTED_RECORDS_THRESHOLD if weights == "none" else RECORDS_THRESHOLD
        return shared | {"preset": "records", "weights": weights, "threshold": threshold}

    @model_validator(mode="after")
    def _check_weights(self) -> "Comparison":
        if self.preset == "products" and not self.takes_products:
            raise ValueError("--preset products links two catalogues: use it with match, or give --preset records.")
        if self.preset == "products" and self.weights == "none":
            raise ValueError("--preset products measures by weights: leave out --weights none.")
        if self.weights == "idf" and not self.fits_weights:
            raise ValueError("weights cannot be fitted here: give --weights the path of a result or a store, or none.")
        if self.weights != "none" and not (self.declared.measures_jaccard and self.record_rule == "tied"):
            raise ValueError("--weights needs a --method that measures Jaccard similarity, and --record-rule tied.")
        return self

    @model_validator(mode="after")
    def _check_comparison(self) -> "Comparison":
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


class _Stored(Comparison):
    takes_products = True


class UnfittedComparison(Comparison):
    """For where no weights can be fitted: values come one at a time, or another party must sign alike."""

    fits_weights = False
