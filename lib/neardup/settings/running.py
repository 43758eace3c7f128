"""Where and how a job runs."""

from pydantic import Field, model_validator

from neardup.settings.base import Options


class Resources(Options):
    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. Commands default to one inside OUTPUT."""
    max_comparisons: int = Field(1_000_000_000, ge=1)
    """Stop if one group of hot buckets needs more comparisons than this."""


class Replacing(Options):
    overwrite: bool = False
    """Replace an earlier neardup result in OUTPUT."""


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
