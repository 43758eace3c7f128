"""Near-duplicate detection on PySpark, with every match checked exactly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neardup.completion import with_options
from neardup.errors import InputError
from neardup.version import __version__

if TYPE_CHECKING:
    from neardup.api.dedup import dedup
    from neardup.api.explain import explain
    from neardup.api.match import match
    from neardup.api.plan import plan
    from neardup.api.sign import sign
    from neardup.api.store import compact, delete, export, rollback, status, update
    from neardup.api.sync import sync
    from neardup.api.trim import trim
    from neardup.index import Index, estimate_jaccard, jaccard, signature

__all__ = [
    "Index",
    "InputError",
    "__version__",
    "compact",
    "dedup",
    "delete",
    "estimate_jaccard",
    "explain",
    "export",
    "jaccard",
    "match",
    "plan",
    "rollback",
    "sign",
    "signature",
    "status",
    "sync",
    "trim",
    "update",
]

# Loaded on first use: executors and `neardup --help` need none of them, and `Index` needs no PySpark.
_HOMES = {
    **{name: f"api.{name}" for name in ("dedup", "explain", "match", "plan", "sign", "sync", "trim")},
    **dict.fromkeys(["update", "delete", "export", "compact", "status", "rollback"], "api.store"),
    **dict.fromkeys(["Index", "jaccard", "signature", "estimate_jaccard"], "index"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neardup' has no attribute '{name}'")
    return with_options(getattr(import_module(f"neardup.{_HOMES[name]}"), name))
