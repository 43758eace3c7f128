"""Near-duplicate detection on PySpark, with every match checked exactly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neardup.errors import InputError
from neardup.version import __version__

if TYPE_CHECKING:
    from neardup.api import dedup

__all__ = ["InputError", "__version__", "dedup"]

# Loaded on first use: executors and `neardup --help` need none of them, and `Index` needs no PySpark.
_HOMES = {"dedup": "api"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neardup' has no attribute '{name}'")
    return getattr(import_module(f"neardup.{_HOMES[name]}"), name)
