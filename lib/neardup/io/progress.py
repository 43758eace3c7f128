"""Stage progress: bars on a terminal, plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from neardup.errors import Failure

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
            with following_tasks(tasks, lambda done, total: bar.update(task, completed=done, total=total)):
                yield
        print(f"✓ {title:<18} {time.perf_counter() - started:6.1f} s", flush=True)


@contextmanager
def following_tasks(tasks: TaskCounter | None, show: Callable[[int, int], None]) -> Iterator[None]:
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
