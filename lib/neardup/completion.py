"""Editors read a function's options from `__init__.pyi`. A notebook asks the function itself."""

import __future__

import sys
from typing import Any


def with_options(member: Any) -> Any:
    """Under IPython, give a public function the signature that the stub has for it."""
    if "IPython" not in sys.modules or hasattr(member, "__signature__"):
        return member
    import ast
    import inspect
    from importlib.resources import files

    if inspect.isfunction(member):
        stub = ast.parse(files("neardup").joinpath("__init__.pyi").read_text("utf-8"))
        stub.body = [definition for definition in stub.body if isinstance(definition, ast.FunctionDef)]
        typed: dict[str, Any] = {}
        exec(compile(stub, "__init__.pyi", "exec", __future__.annotations.compiler_flag), typed)
        member.__signature__ = inspect.signature(typed.get(member.__name__, member))  # type: ignore[attr-defined]
    return member
