"""Find the near-duplicates among the docstrings of the installed PySpark, and show a few clusters."""

import ast
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import pandas as pd

CLUSTERS_SHOWN, ROWS_SHOWN = 4, 4


def docstrings() -> Iterator[tuple[str, str]]:
    root = Path(str(files("pyspark")))
    for path in sorted(root.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and len(text := ast.get_docstring(node) or "") > 200:
                yield f"{path.relative_to(root)}:{node.lineno} {node.name}", text


def show(clusters: pd.DataFrame, texts: pd.Series) -> None:
    inexact = clusters[clusters.similarity < 1].cluster_id.value_counts()
    for cluster_id in sorted(inexact.index, key=lambda name: (-inexact[name], name))[:CLUSTERS_SHOWN]:
        members = clusters[clusters.cluster_id == cluster_id].sort_values(["keep", "id"], ascending=[False, True])
        print(f'\n{len(members)} rows like "{textwrap.shorten(texts[cluster_id], 90)}"')
        for member in members.head(ROWS_SHOWN).itertuples():
            print(f"  keep       {member.id}" if member.keep else f"  drop {member.similarity:.2f}  {member.id}")


def main() -> int:
    rows = pd.DataFrame(docstrings(), columns=["id", "text"])
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "docstrings.parquet"), Path(folder, "result")
        rows.to_parquet(source)
        print(f"$ neardup dedup {source} {output}\n(A first run also compiles the kernels.)", flush=True)
        status = subprocess.run([sys.executable, "-m", "neardup", "dedup", source, output]).returncode
        if not status:
            show(pd.read_parquet(output / "clusters"), rows.set_index("id").text)
    return status


if __name__ == "__main__":
    sys.exit(main())
