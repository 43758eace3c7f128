"""How a function's result shows itself. The report's libraries are loaded only when that is asked for."""

import dataclasses
import os
import re
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame

from neardup.engine.settings import cleaning_up_after_readers
from neardup.errors import InputError
from neardup.io.progress import notebook_progress
from neardup.io.workspace import Workspace
from neardup.report.load.inputs import Inputs, inputs_of
from neardup.report.load.opening import options_from
from neardup.report.load.result import TABLES, OpenedResult
from neardup.settings.report import ReportOptions, ShownColumns
from neardup.store.manifest import Store

if TYPE_CHECKING:
    from neardup.methods.text.weights import Weights
    from neardup.report.explain.explanation import Explanation
    from neardup.report.making import Report

_OFFERED = (*TABLES, "pairs", "signatures", "kept")


class Viewable:
    summary: dict[str, Any]
    _workspace: Workspace
    weights: "Weights | None"
    _options: Any
    _inputs: tuple[object, ...]

    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by: str | None = None,
        show: str | Sequence[str] | None = None,
        review_rows: int | None = None,
        labels: DataFrame | str | os.PathLike[str] | None = None,
        label_column: str | None = None,
        scratch: str | None = None,
        quiet: bool | None = None,
    ) -> "Report":
        """Write what `neardup report` does, to the folder `path`. A `path` that ends in .html gets the page alone.

        Without a path nothing is written, and a notebook shows the page.
        """
        from neardup.report.making import make_report

        file = os.fspath(labels) if isinstance(labels, (str, os.PathLike)) else None
        options = ReportOptions.of(
            by=by, show=show, review_rows=review_rows, labels=file, label_column=label_column, scratch=scratch
        )
        result, inputs = self._opened(options)
        progress = notebook_progress(getattr(self._options, "quiet", False) if quiet is None else quiet)
        frame = None if isinstance(labels, (str, os.PathLike)) else labels
        folder = tempfile.gettempdir() if result.is_batch else self._workspace.folder
        with cleaning_up_after_readers(result.spark):
            report = make_report(result, inputs, options, folder, progress, frame)
        if path is not None:
            report.write(result.spark, os.fspath(path))
        return report

    def explain(
        self, row_id: object, other_id: object = None, *, show: str | Sequence[str] | None = None
    ) -> "Explanation":
        """Explain why a row was kept or dropped, or why two rows did or did not match."""
        from neardup.report.explain.rows import explain

        return explain(*self._opened(ShownColumns.of(show=show)), row_id, other_id)

    def _repr_html_(self) -> str:
        """Show the summary alone, so that looking at a result starts no Spark job."""
        from neardup.report.render.page import rendered

        own = {*dir(type(self)), *(field.name for field in dataclasses.fields(self))}  # type: ignore[arg-type]
        offers = [f".{name}" for name in (*_OFFERED, "summary") if name in own]
        if own & set(TABLES):
            offers += [".report()", ".explain(id)"]
        return rendered("notebook_result.html", summary=self._named_summary, offers=offers)

    @property
    def _named_summary(self) -> dict[str, Any]:
        names = (re.fullmatch("(.+)(Options|Result)", type(each).__name__) for each in (self._options, self))
        command = next((name[1].lower() for name in names if name), "")
        stores = [each.folder for each in self._inputs if isinstance(each, Store)]
        store = {"reference" if command == "match" else "store": stores[0]} if stores else {}
        return {"command": command, "batch_id": getattr(self._options, "batch_id", None), **store, **self.summary}

    def _opened(self, options: ShownColumns) -> tuple[OpenedResult, Inputs]:
        if not (kind := next((table for table in TABLES if hasattr(self, table)), None)):
            raise InputError("this result compares no rows. Give it to `dedup` or `match`, and look at their result.")
        # A store holds its own changes.
        if kind != "changes" and not self._workspace.files.exists(self._workspace.folder):
            raise InputError("this result has been closed, and its files are gone. Look at it before you close it.")
        settings = self._options
        if isinstance(store := self._inputs[0], Store):
            settings = options_from(store.state.layout.settings, "export")
        result = OpenedResult(self._named_summary, settings, kind, getattr(self, kind), weights=self.weights)
        return result, inputs_of(result, self._inputs, options.show)
