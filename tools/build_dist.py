"""Build what a cluster needs: the wheel, and a packed environment for `spark-submit --archives`.

The environment leaves out PySpark, which executors get from their cluster. It links to this Python, so build it
on the cluster's image, with the Python that the cluster's nodes have.
"""

import argparse
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

PROJECT = Path(__file__).parents[1]
# What PySpark's workers need beside neardup's own requirements.
FOR_SPARK = ["pandas<3", "setuptools"]


def build(target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        packed, tools, wheels = Path(folder, "packed"), Path(folder, "tools"), Path(folder, "wheels")
        venv.create(tools, symlinks=True, with_pip=True)
        venv.create(packed, symlinks=True, with_pip=True)
        run(tools / "bin/pip", "install", "--quiet", "venv-pack", "setuptools")
        run(tools / "bin/pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels, PROJECT)
        (wheel,) = wheels.iterdir()
        run(packed / "bin/pip", "install", "--quiet", wheel, *FOR_SPARK)
        target.mkdir(parents=True, exist_ok=True)
        (target / wheel.name).write_bytes(wheel.read_bytes())
        archive = target / "neardup-env.tar.gz"
        run(
            tools / "bin/venv-pack",
            "--quiet",
            "--force",
            "--compress-level",
            "1",
            "--prefix",
            packed,
            "--output",
            archive,
        )
        print(target / wheel.name, archive, sep="\n")


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    build(parser.parse_args().target)
