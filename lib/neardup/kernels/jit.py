"""The `kernel` decorator: numba compilation, cached on disk wherever a private folder can be written."""

import fcntl
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from neardup.kernels.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _sources(module: str) -> frozenset[bytes]:
    """The source of a kernel module, and of those that it imports."""
    source = files("neardup.kernels").joinpath(f"{module}.py").read_bytes()
    imported = re.findall(r"^from neardup\.kernels(?:\.| import )(\w+)", source.decode(), re.MULTILINE)
    return frozenset({source}).union(*map(_sources, imported))


@cache
def _cache_for(module: str) -> Path | None:
    """numba misses edits to a callee in another file, so the folder is named after all the sources involved."""
    folder, digest = cache_folder(), hashlib.sha256(b"".join(sorted(_sources(module)))).hexdigest()
    return folder and folder / "kernels" / f"{module}-{digest[:16]}"


class _SharedCache(FunctionCache):
    """numba takes no lock, so two workers could save two specialisations of a kernel under one file name."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError), Path(self.cache_path, "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile `function` on first use."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    # Pickle by name. numba would send the code, and every worker would compile that anew, past the cache.
    compiled.__reduce_ex__ = lambda _protocol: function.__qualname__
    # A module inside a zip has no file of its own, and numba would cache it outside our folder.
    source = Path(function.__code__.co_filename)
    if source.exists() and (folder := _cache_for(source.stem)):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            with suppress(RuntimeError):
                compiled._cache = _SharedCache(function)
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", no_cfunc_wrapper=True))
