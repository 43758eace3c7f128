"""Editors read a function's options from `__init__.pyi`. A notebook asks the function itself."""

import __future__

import ast
import inspect
import sys
from importlib.resources import files
from typing import Any


def with_options(member: Any) -> Any:
    """Under IPython, give a public function the signature that the stub has for it."""
    if "IPython" in sys.modules and inspect.isfunction(member) and not hasattr(member, "__signature__"):
        stub = ast.parse(files("neardup").joinpath("__init__.pyi").read_text("utf-8"))
        stub.body = [definition for definition in stub.body if isinstance(definition, ast.FunctionDef)]
        typed: dict[str, Any] = {}
        exec(compile(stub, "__init__.pyi", "exec", __future__.annotations.compiler_flag), typed)
        member.__signature__ = inspect.signature(typed.get(member.__name__, member))  # type: ignore[attr-defined]
    return member
