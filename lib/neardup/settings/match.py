"""The options of `match`."""

from typing import Any

from pydantic import Field, model_validator

from neardup.settings.comparison import RECORDS_THRESHOLD, Comparison
from neardup.settings.rows import Guard, Job, Publishing, ReadingReference, Referring, Rows
from neardup.settings.running import Resources
from neardup.settings.stores import Inheriting

# Rows compete for their partners, which weeds out most false pairs, so true ones may be sought further down.
ONE_TO_ONE_THRESHOLD = 0.4


class MatchOptions(Inheriting, Resources, Guard, Referring, Comparison, Rows):
    """The options of `neardup.match`."""

    takes_products = True

    top: int = Field(1, ge=1, le=10_000)
    """Up to this many matches a row, best first."""
    one_to_one: bool = False
    """Take pairs best first, and use no row of either side twice. On with --preset products."""
    containment: bool = False
    """Measure the share of the reference row's shingles that the input row holds."""

    @property
    def joins_chats(self) -> bool:
        return super().joins_chats or self.containment

    @classmethod
    def _preset_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("preset") == "products":
            return super()._preset_defaults(given) | {"one_to_one": True}
        if given.get("containment"):
            return super()._preset_defaults({"weights": "none"} | given)
        defaults = super()._preset_defaults(given)
        if given.get("one_to_one") and defaults["threshold"] == RECORDS_THRESHOLD:
            defaults["threshold"] = ONE_TO_ONE_THRESHOLD
        return defaults

    @model_validator(mode="after")
    def _check_match(self) -> "MatchOptions":
        if self.containment and (not self.declared.measures_jaccard or self.numbers_must_match):
            raise ValueError("--containment compares sets of shingles: leave out --method and --numbers-must-match.")
        if self.containment and (self.one_to_one or self.preset == "products"):
            raise ValueError(
                "--containment lets many rows hold one item: leave out --one-to-one and --preset products."
            )
        if self.preset == "texts" and len(self.reference_column) not in (0, len(self.column)):
            raise ValueError("--preset texts compares column with column: give as many --reference-column as --column.")
        if self.containment and self.compares_parts:
            raise ValueError("--containment looks in one text: leave out --preset texts, or join them with --select.")
        if self.one_to_one and self.top > 1:
            raise ValueError("one to one, a row has one match at most: leave out --top, or give --no-one-to-one.")
        return self


class MatchJob(Job, Publishing, ReadingReference, MatchOptions):
    pass
