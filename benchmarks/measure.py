"""Time a whole process, watch the memory of all that it starts, and print tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

OFFLINE = {"SPARK_LOCAL_IP": "127.0.0.1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
POLL_SECONDS = 0.25
NOTABLE_STOLEN_SHARE = 0.03
MB = 1 << 20


class Measured(NamedTuple):
    seconds: float
    peak_mb: int  # resident memory of all processes together
    peak_worker_mb: int  # of the largest Python worker under a JVM


def measure(command: Sequence[object], **environment: str) -> Measured:
    peak = peak_worker = 0
    with tempfile.TemporaryFile("w+") as log:
        started, stolen = time.perf_counter(), _stolen_seconds()
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, env=os.environ | OFFLINE | environment)
        while True:
            sizes = list(_resident_sizes(process))
            peak = max(peak, sum(size for size, _ in sizes))
            peak_worker = max([peak_worker, *(size for size, is_worker in sizes if is_worker)])
            with suppress(psutil.TimeoutExpired):
                status = process.wait(POLL_SECONDS)
                break
        seconds = time.perf_counter() - started
        if (share := (_stolen_seconds() - stolen) / seconds / (os.cpu_count() or 1)) > NOTABLE_STOLEN_SHARE:
            print(f"The host took {share:.0%} of the processors during a run of {seconds:.1f} s.", file=sys.stderr)
        if status:
            log.seek(0)
            print(log.read()[-3000:])
            raise subprocess.CalledProcessError(status, list(map(str, command)))
    return Measured(round(seconds, 1), peak // MB, peak_worker // MB)


def _stolen_seconds() -> float:
    """Time that a virtual machine's processors waited for their host."""
    return getattr(psutil.cpu_times(), "steal", 0.0)


def _resident_sizes(process: psutil.Process) -> Iterator[tuple[int, bool]]:
    """Of each process in the family, with whether it is a Python worker. Any may end meanwhile."""
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                yield member.memory_info().rss, "daemon" in " ".join(member.cmdline()[:3])


class Table:
    """Markdown, a line as soon as it is known."""

    def __init__(self, *headings: str) -> None:
        print()
        self.add(*headings)
        print("|---" * len(headings) + "|")

    def add(self, *cells: object) -> None:
        shown = [f"{cell:,}" if isinstance(cell, int) else "" if cell is None else str(cell) for cell in cells]
        print("| " + " | ".join(shown) + " |", flush=True)
