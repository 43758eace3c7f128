"""The `kernel` decorator: numba compilation, cached on disk wherever a private folder can be written."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])


def _sources_digest() -> str:
    """numba misses edits to a callee in another file, so the cache folder is named after all kernel sources."""
    sources = sorted((file for file in files("neardup.kernels").iterdir() if file.is_file()), key=lambda f: f.name)
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:16]


def _cache_folder() -> Path | None:
    choices = [Path(numba.config.CACHE_DIR, "neardup")] if numba.config.CACHE_DIR else []
    with suppress(OSError, RuntimeError):
        choices.append(platformdirs.user_cache_path("neardup"))
    with suppress(OSError):
        choices.append(Path(tempfile.gettempdir(), f"neardup-{os.getuid()}"))
    for folder in choices:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Cached kernels are code: load none that another user could have written.
            status = folder.lstat()
            if status.st_uid == os.getuid() and not status.st_mode & 0o022 and os.access(folder, os.W_OK):
                return folder / f"kernels-{_sources_digest()}"
    return None


_CACHE = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile `function` on first use."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # A module inside a zip has no file of its own, and numba would cache it outside our folder.
    if _CACHE and os.path.exists(function.__code__.co_filename):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
        try:
            with suppress(RuntimeError):
                compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", no_cfunc_wrapper=True))
