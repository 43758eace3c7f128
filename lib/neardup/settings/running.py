"""Where and how a job runs."""

import re

from pydantic import Field, model_validator

from neardup.settings.base import Names, Options


class Showing(Options):
    quiet: bool = False
    """Print no progress."""


class Resources(Showing):
    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. Commands default to one inside OUTPUT."""
    max_comparisons: int = Field(1_000_000_000, ge=1)
    """Stop if one group of hot buckets needs more comparisons than this."""


class Replacing(Options):
    overwrite: bool = False
    """Replace an earlier neardup result in OUTPUT."""


class Connecting(Showing):
    master: str | None = None
    """The Spark master to join. Without it or --remote, Spark runs on this machine."""
    remote: str | None = None
    """The Spark Connect server to use, such as sc://host:15002."""
    conf: Names = ()
    """KEY=VALUE, a Spark setting for the session that the command starts. Repeat it for more."""

    @model_validator(mode="after")
    def _check_connecting(self) -> "Connecting":
        if self.master and self.remote:
            raise ValueError("give --master or --remote, not both.")
        if not all(re.match(r"[\w.-]+=", setting) for setting in self.conf):
            raise ValueError("give each --conf as KEY=VALUE, such as spark.driver.memory=8g.")
        return self

    @property
    def spark_settings(self) -> dict[str, str]:
        return dict(setting.split("=", 1) for setting in self.conf)


class Writing(Connecting, Replacing):
    """What every command that writes an OUTPUT takes."""
