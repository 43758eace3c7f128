"""Near-duplicate detection on PySpark, with every match checked exactly. Type checkers read __init__.pyi."""

from importlib import import_module
from typing import Any

from neardup.completion import with_options
from neardup.errors import InputError
from neardup.version import __version__

# Loaded on first use: executors and `neardup --help` need none of them, and `Index` needs no PySpark.
_MODULES = {
    **{name: f"api.{name}" for name in ("dedup", "explain", "match", "plan", "sign", "sync", "trim")},
    **dict.fromkeys(["update", "delete", "export", "compact", "status", "rollback"], "api.store"),
    **dict.fromkeys(["jaccard", "signature", "estimate_jaccard"], "index.functions"),
    "Index": "index.index",
}
__all__ = ["InputError", "__version__"]
__all__ += list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'neardup' has no attribute '{name}'")
    return with_options(getattr(import_module(f"neardup.{_MODULES[name]}"), name))
