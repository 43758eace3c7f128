"""The similarity methods. Each has a line in settings/methods.py, and here a file whose `build` returns it."""

from importlib import import_module
from typing import TYPE_CHECKING

from neardup.settings.methods import Shape

if TYPE_CHECKING:
    from neardup.methods.base import Method
    from neardup.settings.comparison import Comparison


def build_method(settings: "Comparison", shape: Shape | None = None) -> "Method":
    """Build the method that the settings name. Without a shape, it is for the values that it usually takes."""
    usual = Shape.PARTS if settings.compares_parts else settings.declared.shapes[0]
    return import_module(f"neardup.methods.{settings.method}").build(settings, shape or usual)
