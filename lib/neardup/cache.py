"""Where compiled code is kept between runs."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder() -> Path | None:
    """Choose the first private, writable one of $NUMBA_CACHE_DIR, the user's cache folder and the temporary folder."""
    choices = [Path(folder, "neardup")] if (folder := os.environ.get("NUMBA_CACHE_DIR")) else []
    with suppress(OSError, RuntimeError):
        choices.append(platformdirs.user_cache_path("neardup"))
    # Windows has no user ids or modes to test, and keeps the user's cache folder private itself.
    has_owners = hasattr(os, "getuid")
    with suppress(OSError):
        if has_owners:
            choices.append(Path(tempfile.gettempdir(), f"neardup-{os.getuid()}"))
    for choice in choices:
        with suppress(OSError):
            choice.mkdir(mode=0o700, parents=True, exist_ok=True)
            # What is cached is code: load none that another user could have written.
            status = choice.lstat()
            is_private = not has_owners or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
            if is_private and os.access(choice, os.W_OK):
                return choice
    return None
