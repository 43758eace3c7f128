"""Stage progress in a notebook: one line under the cell, redrawn in place."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from neardup.io.progress import Progress, TaskCounter, following_tasks
from neardup.wording import counted


class CellProgress(Progress):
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
            with following_tasks(tasks, show):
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


def notebook_progress(quiet: bool) -> Progress:
    """Choose a function's progress display. It has one only in a notebook, since a program's output is its own."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return CellProgress() if hasattr(shell, "kernel") and not quiet else Progress()
