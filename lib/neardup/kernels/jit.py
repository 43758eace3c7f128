"""The `kernel` decorator: numba compilation, cached on disk wherever a private folder can be written."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba

from neardup.kernels.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def _sources_digest() -> str:
    """numba misses edits to a callee in another file, so the cache folder is named after all kernel sources."""
    sources = sorted((file for file in files("neardup.kernels").iterdir() if file.is_file()), key=lambda f: f.name)
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:16]


_FOLDER = cache_folder()
_CACHE = _FOLDER and _FOLDER / f"kernels-{_sources_digest()}"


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
