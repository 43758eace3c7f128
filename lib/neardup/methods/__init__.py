"""The similarity methods. Each has a line in settings/methods.py, and here a file whose `build` returns it."""

from importlib import import_module
from typing import TYPE_CHECKING

from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

if TYPE_CHECKING:  # these load compiled code, which checking options must not wait for
    from neardup.methods.base import Method
    from neardup.methods.text.weights import Weights


def build_method(
    settings: Comparison, shape: Shape | None = None, width: int | None = None, weights: "Weights | None" = None
) -> "Method":
    """Build the method that the settings name, for values of this shape and width. By default, for its usual ones."""
    usual = Shape.PARTS if settings.compares_parts else settings.declared.shapes[0]
    method = import_module(f"neardup.methods.{settings.method}").build(settings, shape or usual)
    return method.with_weights(weights) if weights else method.for_width(width) if width else method
