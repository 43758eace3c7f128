"""The `kernel` decorator: numba compilation, cached on disk wherever a private folder can be written."""

import hashlib
import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache

from neardup.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _sources(module: str) -> frozenset[bytes]:
    """Read the source of a kernel module, and of all the kernel modules that it imports."""
    package, _, name = module.rpartition(".")
    source = files(package).joinpath(f"{name}.py").read_bytes()
    imported = re.findall(r"^from (neardup\.kernels\.\w+)(?:\.| import )(\w+)", source.decode(), re.MULTILINE)
    return frozenset({source}).union(*(_sources(".".join(parts)) for parts in imported))


@cache
def _cache_for(module: str) -> Path | None:
    """Choose a module's cache folder by all that it depends on: numba misses edits to a callee in another file."""
    sources = b"".join([f"{numba.__version__} {np.__version__}".encode(), *sorted(_sources(module))])
    folder = cache_folder()
    return folder and folder / "kernels" / f"{module}-{hashlib.sha256(sources).hexdigest()[:16]}"


class _Locator(NamedTuple):
    """Tells numba where a kernel is cached. Its own go by the package's path, which is new in each YARN container."""

    folder: Path
    line: int

    @classmethod
    def from_function(cls, function: Callable[..., Any], _source: str) -> "_Locator | None":
        folder = _cache_for(function.__module__)
        return cls(folder, function.__code__.co_firstlineno) if folder else None

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self.folder.name

    def get_disambiguator(self) -> str:
        return str(self.line)


class _SharedCache(FunctionCache):
    """A cache that workers share. It rests on numba's internals, so pyproject.toml bounds the version of numba."""

    class _impl_class(CompileResultCacheImpl):
        _locator_classes = (_Locator,)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save under a lock. Without one, two workers could save two specialisations under one file name."""
        with suppress(ImportError):
            import sqlite3  # whose lock works on every system, and ends with its process

            with suppress(OSError, sqlite3.Error):
                self._impl.locator.ensure_cache_path()
                with closing(sqlite3.connect(Path(self.cache_path, "lock"))) as lock:
                    lock.execute("BEGIN EXCLUSIVE")
                    super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile `function` on first use."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    # Pickle by name. numba would send the code, and every worker would compile that anew, past the cache.
    compiled.__reduce_ex__ = lambda _protocol: function.__qualname__
    with suppress(RuntimeError):  # no folder can be written
        compiled._cache = _SharedCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", no_cfunc_wrapper=True))
