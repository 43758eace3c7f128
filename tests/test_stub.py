import importlib
import re
import shutil
import subprocess
import sys

import jedi

import neardup
from neardup.settings.dedup import DedupOptions
from tools.build_stub import STUB, stub


def test_the_stub_has_todays_options():
    assert STUB.read_text() == stub(), "run `python tools/build_stub.py`"


def test_an_editor_and_a_notebook_complete_every_option():
    importlib.import_module("IPython")
    editor = jedi.Script("import neardup\nneardup.dedup(rows, ").complete()
    notebook = jedi.Interpreter("dedup(rows, ", [{"dedup": neardup.dedup}]).complete()
    for offered in (editor, notebook):
        assert {each.name[:-1] for each in offered if each.name.endswith("=")} >= set(DedupOptions.offered())


def test_a_type_checker_refuses_a_wrong_option_or_value(tmp_path):
    (tmp_path / "neardup").mkdir()
    shutil.copy(STUB, tmp_path / "neardup")
    calls = ['column="a", threshold=0.9', "treshold=0.9", 'method="minhsh"']
    lines = ["import neardup", *(f"neardup.dedup(..., {call})" for call in calls), "neardup.Index(0.5, ngarm=2)"]
    (tmp_path / "use.py").write_text("\n".join(lines))
    alone = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--cache-dir", tmp_path / "cache"]
    command = [sys.executable, "-m", "mypy", *alone, "use.py"]
    printed = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True).stdout
    assert re.findall(r"use.py:(\d): error", printed) == ["3", "4", "5"], printed
