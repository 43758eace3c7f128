"""The options of `dedup` and `plan`."""

from pydantic import Field

from neardup.settings.comparison import MAX_HASHES, Comparison
from neardup.settings.rows import Deciding, Guard, Job, Merging, Publishing, ReadingReference, Referring, Rows
from neardup.settings.running import Resources


class DedupOptions(Resources, Guard, Merging, Deciding, Comparison, Rows):
    """The options of `neardup.dedup`."""


class DedupJob(Job, Publishing, DedupOptions):
    pass


class PlanOptions(Referring, DedupOptions):
    """The options of `neardup.plan`. They include all of `dedup`'s, so that one --config file serves both."""

    hashes: int | None = Field(None, ge=1, le=MAX_HASHES)
    """Also compare the ways to split this many hashes into bands."""
    sample: int = Field(10_000, ge=100, le=100_000)
    """About how many rows to base estimates on. Fewer are taken where rows are long."""
    hide_text: bool = False
    """Print none of the input's text, as for a scheduler's log."""
    top: int = Field(1, ge=1, le=10_000)
    """With a reference: as in `match`."""
    containment: bool = False
    """With a reference: as in `match`."""

    @property
    def joins_chats(self) -> bool:
        return super().joins_chats or self.containment


class PlanJob(Job, Publishing, ReadingReference, PlanOptions):
    against: str | None = Field(None, min_length=1)
    """A reference dataset. Plan a `match` against it."""
