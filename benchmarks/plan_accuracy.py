"""`plan` against a real run and the exact answer: python -m benchmarks.plan_accuracy [--work FOLDER] [CORPUS ...]."""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measure import Table

TOLERANCE = 0.2


def neardup(*arguments: object) -> tuple[str, float, float]:
    """What it printed, its seconds in all, and those spent in stages."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "neardup", *map(str, arguments)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    in_stages = sum(map(float, re.findall(r"done in ([\d.]+) s", printed)))
    return printed, round(time.perf_counter() - started, 1), round(in_stages, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["full/long", "full/short"])
    parser.add_argument("--work", type=Path, default=Path(".bench"))
    arguments = parser.parse_args()
    bench, worst = Bench(arguments.work), 0.0
    table = Table("corpus", "plan", "margin", "dedup", "error", "exact", "plan s", "dedup s", "in stages")
    for name in arguments.corpora:
        printed, plan_seconds, plan_stages = neardup("plan", bench.corpus(name), "--hide-text")
        (line,) = re.findall(r"([\d,]+) +([\d,]+) +\S+% +< this run", printed)
        estimate, margin = (int(figure.replace(",", "")) for figure in line)
        _, run_seconds, run_stages = neardup("dedup", bench.corpus(name), bench.output, "--overwrite")
        dropped, exact = bench.summary()["dropped"], bench.score(name, bench.output / "clusters")["true_duplicates"]
        error = (estimate - dropped) / max(dropped, 1)
        times = plan_seconds, run_seconds, f"{plan_stages} of {run_stages}"
        table.add(name, estimate, margin, dropped, f"{error:+.1%}", exact, *times)
        worst = max(worst, abs(error))
    if worst > TOLERANCE:
        raise SystemExit(f"an estimate is off by {worst:.0%}")


if __name__ == "__main__":
    main()
