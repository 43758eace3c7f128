"""Write lib/neardup/__init__.pyi, in which every function's options are typed keywords that editors complete and check.

Run it after changing an option: python tools/build_stub.py
"""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

from pydantic.fields import FieldInfo

import neardup

STUB = Path(__file__).parents[1] / "lib/neardup/__init__.pyi"
HEADER = "# Written by tools/build_stub.py, from the models in neardup.settings.\n"


def keyword(name: str, field: FieldInfo) -> str:
    """`None` leaves any option at its default, and one name can stand for a list of them."""
    kind = field.annotation
    spelled = "str | Sequence[str]" if get_origin(kind) is tuple else inspect.formatannotation(kind)
    spelled = re.sub(r"^Optional\[(.*)]$", r"\1", spelled).removesuffix(" | None")
    if name == "batch_id":
        spelled += " | int"
    if field.is_required():
        return f"{name}: {spelled}"
    default = field.default[0] if isinstance(field.default, tuple) and field.default else field.default
    return f"{name}: {spelled} | None = {None if default == () else default!r}"


def model_of(function: Callable[..., Any]) -> Any:
    """The model that it gives its options to, itself or by way of a helper."""
    source = inspect.getsource(function)
    if call := re.search(r"(\w+)\.of\([^()]*\*\*options", source):
        return function.__globals__[call[1]]
    helper = re.search(r"(\w+)\((?:options|\{.*\*\*options\})\)", source)
    return helper and model_of(function.__globals__[helper[1]])


def typed(function: Callable[..., Any]) -> tuple[str, list[str]] | None:
    """The stub of a function that gives its `**options` to a model, and the imports that the stub needs."""
    if not (model := model_of(function)):
        return None
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(definition, ast.FunctionDef) and definition.returns
    definition.args.kwarg = None
    own = {argument.arg for argument in (*definition.args.args, *definition.args.kwonlyargs)}
    options = [keyword(*named) for named in model.offered().items() if named[0] not in own]
    parameters = ", ".join([ast.unparse(definition.args), *([] if definition.args.kwonlyargs else ["*"]), *options])
    returned = ast.unparse(definition.returns)
    docstring = inspect.cleandoc(function.__doc__ or "").replace("\n", "\n    ")
    imports = []
    for name in {*re.findall(r"\b[A-Z]\w+", returned)} - {"Any", "None"}:
        imports.append(f"from {function.__globals__[name].__module__} import {name}")
    return f'def {function.__name__}({parameters}) -> {returned}:\n    """{docstring}"""\n', imports


def stub() -> str:
    imports = [
        "import os",
        "from collections.abc import Sequence",
        "from typing import Any, Literal",
        "from pyspark.sql import DataFrame, SparkSession",
        "from neardup.version import __version__ as __version__",
    ]
    functions = []
    for name in sorted({*neardup.__all__} - {"__version__"}):
        member = getattr(neardup, name)
        if found := inspect.isfunction(member) and typed(member):
            functions.append(found[0])
            imports += found[1]
        elif member is neardup.Index and (found := typed(member.__init__)):
            functions.append(f"class Index(_Index):\n    {found[0].partition(chr(10))[0]} ...\n")
            imports.append(f"from {member.__module__} import Index as _Index")
        else:
            imports.append(f"from {member.__module__} import {name} as {name}")
    text = "\n".join([HEADER, *imports, "", *functions])
    for step in (["check", "--quiet", "--fix-only", "--select", "I,F401"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--stdin-filename", str(STUB)]
        text = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return text


if __name__ == "__main__":
    STUB.write_text(stub())
