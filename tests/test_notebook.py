import re
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.deployment


def test_the_example_notebook_runs_and_shows_progress_and_results(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/dedup.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / "executed.ipynb")

    def shown_by(call):
        (cell,) = (cell for cell in notebook.cells if cell.cell_type == "code" and call in cell.source)
        return [output.data["text/html"] for output in cell.outputs if "data" in output]

    assert "<iframe" in shown_by(".report(")[-1] and "is dropped as a duplicate" in shown_by(".explain(")[-1]
    assert "threshold" in shown_by(".plan(")[-1].lower()
    progress, result = shown_by(".dedup(")
    assert "✓ sign" in progress and "<progress" not in progress
    dropped, rows = map(int, re.search(r"<b>(\d+)</b> of (\d+) rows are dropped", result).groups())
    assert dropped and f"{rows - dropped} of {rows} rows are kept" in notebook.cells[-1].outputs[-1].text
