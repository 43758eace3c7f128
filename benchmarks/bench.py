"""The work folder of the benchmarks: corpora, exact answers and peers, each made when first needed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import exact
from benchmarks.measure import Measured, measure

HERE = Path(__file__).parent
PEER_PYTHON = "python3.12"
PEERS = {
    "daft": ["daft", "scipy"],
    "distributed-curator": ["distributed-curator", "pandas<3", "pyarrow<21", "setuptools"],
    "mllib": ["pyspark", "numpy"],
    "text-dedup": ["text-dedup"],
    "datatrove": ["datatrove[processing,io]", "spacy"],
    "dolma": ["--no-deps", "dolma", "pyarrow"],  # its Rust deduper needs none of the taggers' libraries
    "pydivsufsort": ["pydivsufsort", "pyarrow"],
}


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.output = self.folder / "output"

    def corpus(self, name: str) -> Path:
        """`long` or `short` under full/, eighth/ or respelled/; a shape under stress/; or tenfold."""
        family, _, member = name.partition("/")
        path = self.folder / (f"{name}.parquet" if family == "stress" else name)
        if path.exists():
            return path
        if family == "stress":
            self._script("build_stress.py", path.parent, "--only", member)
        elif family == "respelled":
            exact.respell(self.corpus(f"eighth/{member}"), path)
        elif family == "tenfold":
            _write_tenfold(self.corpus("full/short"), path)
        else:
            self._script("build_linux.py", path.parent, *["--eighth"] * (family == "eighth"))
        return path

    def score(self, name: str, clusters: Path) -> dict[str, Any]:
        truth = self.corpus(name)
        if not name.startswith("stress"):
            truth = self.folder / f"{name.replace('/', '_')}.npz"
            if not truth.exists():
                self._script("exact.py", "solve", self.corpus(name), truth)
        return exact.score(exact.load_truth(truth), clusters)

    def run_command(self, *arguments: object) -> Measured:
        return measure([sys.executable, "-m", "neardup", *arguments])

    def run_job(self, command: str, *arguments: object) -> Measured:
        """By spark-submit, with no option for Spark or the JVM."""
        tools = Path(sys.executable).parent
        job = HERE.parent / "jobs" / f"{command}.py"
        return measure([tools / "spark-submit", job, *arguments], PATH=f"{tools}:{os.environ['PATH']}")

    def neardup(self, *arguments: object, options: tuple[object, ...] = ()) -> Measured:
        """Run a command whose OUTPUT is `self.output`."""
        self.clear_output()
        return self.run_command(*arguments, self.output, *options)

    def submit(self, *arguments: object) -> Measured:
        self.clear_output()
        return self.run_job(*arguments, self.output)

    def summary(self) -> dict[str, Any]:
        return json.loads((self.output / "summary.json").read_text())

    def peer(self, name: str, corpus: Path, *options: str) -> Measured:
        """Writes `self.output`/clusters."""
        tools = self.folder / "peers" / name / "bin"
        if not (marker := tools.parent / "installed").exists():
            subprocess.run([PEER_PYTHON, "-m", "venv", tools.parent], check=True)
            subprocess.run([tools / "pip", "install", "--quiet", *PEERS[name]], check=True)
            marker.touch()
        self.clear_output()
        self.output.mkdir()
        driver = HERE / "peers" / f"run_{name.replace('-', '_')}.py"
        return measure(
            [tools / "python", driver, corpus, self.output / "clusters", *options], PATH=f"{tools}:{os.environ['PATH']}"
        )

    def clear_output(self) -> None:
        shutil.rmtree(self.output, ignore_errors=True)

    def _script(self, name: str, *arguments: object) -> None:
        subprocess.run([sys.executable, HERE / name, *map(str, arguments)], check=True)


def _write_tenfold(source: Path, target: Path) -> None:
    """Each copy shifts its letters and digits by another amount, which gives it its own vocabulary."""
    target.mkdir()
    alphabets = (b"abcdefghijklmnopqrstuvwxyz", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"0123456789")
    for path in sorted(source.glob("*.parquet")):
        table = pq.read_table(path)
        texts = table["text"].combine_chunks()
        validity, offsets, data = texts.buffers()
        for copy in range(10):
            shift = bytes.maketrans(b"".join(alphabets), b"".join(signs[copy:] + signs[:copy] for signs in alphabets))
            buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(shift))]
            shifted = pa.Array.from_buffers(texts.type, len(texts), buffers)
            rows = pa.table({"id": pc.add(table["id"], copy * 10**8), "text": shifted})
            pq.write_table(rows, target / f"{copy}-{path.name}", row_group_size=len(rows) // 4 + 1)
