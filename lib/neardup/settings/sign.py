"""The options of `sign`."""

import os
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr, model_validator

from neardup.settings.base import HIDDEN
from neardup.settings.comparison import UnfittedComparison
from neardup.settings.rows import InputGuard, Job, Rows
from neardup.settings.running import Showing


class SignOptions(Showing, InputGuard, UnfittedComparison, Rows):
    """The options of `neardup.sign`."""

    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. Commands default to one inside OUTPUT."""

    @model_validator(mode="after")
    def _check_signing(self) -> "SignOptions":
        if self.within:
            raise ValueError("a signature holds no --within value: sign each group apart, with --where.")
        return self

    def without_secrets(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Hide the SQL too: the result goes to another party, and SQL may name the very people it leaves out."""
        hidden = {"where": self.where and HIDDEN, "select": [HIDDEN] * len(self.select)}
        return super().without_secrets(settings) | hidden


class SignJob(Job, SignOptions):
    salt_file: str | None = None
    """A file that holds the shared secret. Without it, the secret is $NEARDUP_SALT."""
    _secret: bytes = PrivateAttr(b"")

    @model_validator(mode="after")
    def _read_secret(self) -> "SignJob":
        # Taken out of the environment, so that Spark's processes do not inherit it.
        inherited = os.fsencode(os.environ.pop("NEARDUP_SALT", ""))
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
