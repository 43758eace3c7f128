"""Stage progress: bars on a terminal, plain lines in a log, and one line in a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from html import escape
from typing import Any

from neardup.errors import Failure
from neardup.wording import counted

POLL_SECONDS = 0.5
# Gives the finished tasks and all tasks of what is running, where that is known.
TaskCounter = Callable[[], tuple[int, int] | None]


class Progress:
    """Shows nothing."""

    @contextmanager
    def stage(self, title: str, tasks: TaskCounter | None = None) -> Iterator[None]:
        yield


class LogLines(Progress):
    @contextmanager
    def stage(self, title: str, tasks: TaskCounter | None = None) -> Iterator[None]:
        started = time.perf_counter()
        _log(f"{title}: started")
        yield
        _log(f"{title}: done in {time.perf_counter() - started:.1f} s")


def _log(line: str) -> None:
    try:
        print(time.strftime("%Y-%m-%d %H:%M:%S"), line, flush=True)
    except BrokenPipeError:
        raise Failure("stopped, because nothing reads its output any more. Use --quiet for no progress.") from None


class Bars(Progress):
    """Shows a bar for the tasks that are running now. One stage of ours is several Spark stages in turn."""

    @contextmanager
    def stage(self, title: str, tasks: TaskCounter | None = None) -> Iterator[None]:
        from rich import progress

        started = time.perf_counter()
        columns = [progress.SpinnerColumn(), "{task.description:<18}", progress.BarColumn()]
        columns += [progress.MofNCompleteColumn(), "tasks,", progress.TimeRemainingColumn(compact=True), "left"]
        with progress.Progress(*columns, transient=True, refresh_per_second=4) as bar:  # type: ignore[arg-type]
            task = bar.add_task(title, total=None)
            with _following_tasks(tasks, lambda done, total: bar.update(task, completed=done, total=total)):
                yield
        print(f"✓ {title:<18} {time.perf_counter() - started:6.1f} s", flush=True)


class CellProgress(Progress):
    """Shows one line under a notebook's cell, redrawn in place."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._display: Any = None

    @contextmanager
    def stage(self, title: str, tasks: TaskCounter | None = None) -> Iterator[None]:
        started, is_running = time.perf_counter(), True

        def show(done: int, total: int) -> None:
            if is_running:
                self._draw(
                    f"{title}: {done:,} of {counted(total, 'task')}",
                    f'<progress value="{done}" max="{total}"></progress>',
                )

        self._draw(title, "<progress></progress>")
        try:
            with _following_tasks(tasks, show):
                yield
            self._seconds[title] = self._seconds.get(title, 0) + time.perf_counter() - started
        finally:
            is_running = False
            self._draw()

    def _draw(self, running: str = "", bar: str = "") -> None:
        from IPython.display import display

        done = [f"✓ {title} {seconds:.1f} s" for title, seconds in self._seconds.items()]
        text = "   ".join(filter(None, [*done, running]))
        html = f'<div style="opacity:0.7;white-space:pre-wrap">{escape(text)} {bar}</div>'
        shown = {"text/plain": text, "text/html": html}
        if self._display:
            self._display.update(shown, raw=True)
        else:
            self._display = display(shown, raw=True, display_id=True)


@contextmanager
def _following_tasks(tasks: TaskCounter | None, show: Callable[[int, int], None]) -> Iterator[None]:
    """Call `show(done, total)` now and then, for the tasks of the Spark stages that are running."""
    stop = threading.Event()

    def follow() -> None:
        with suppress(Exception):  # the stage itself reports a lost JVM
            while tasks and not stop.wait(POLL_SECONDS):
                if counts := tasks():
                    show(*counts)

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def progress_for(quiet: bool) -> Progress:
    return Progress() if quiet else Bars() if sys.stdout.isatty() else LogLines()


def notebook_progress(quiet: bool) -> Progress:
    """Choose a function's progress display. It has one only in a notebook, since a program's output is its own."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return CellProgress() if hasattr(shell, "kernel") and not quiet else Progress()
