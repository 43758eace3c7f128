"""A report, from a result to its files."""

import uuid
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from neardup.io.fs import filesystem_for
from neardup.io.progress import Progress
from neardup.io.readers.errors import explaining_read_errors
from neardup.io.workspace import Workspace
from neardup.io.writers.report_files import SHEET, write_report_files
from neardup.report.analyse.gather import gather
from neardup.report.findings import CutFindings, Evaluation, Findings
from neardup.report.load.inputs import Inputs
from neardup.report.load.result import OpenedResult
from neardup.report.render.formatting import shown_path
from neardup.report.render.page import page, rendered
from neardup.report.render.review import review_sheet
from neardup.settings.report import ReportOptions

SHEET_LEFT = f"{SHEET} may hold edits, so it was left as it is. To get a new one, rename it and report again."


@dataclass
class Report:
    """A finished report. A notebook shows the page itself, unless it was written to a file."""

    html: str = field(repr=False)
    found: Findings | CutFindings = field(repr=False)
    paths: list[str] = field(default_factory=list)  # of the files that were written
    notes: list[str] = field(default_factory=list)  # on a file that was not

    @property
    def accuracy(self) -> Evaluation | None:
        return self.found.evaluation if isinstance(self.found, Findings) else None

    def write(self, spark: SparkSession, path: str) -> None:
        """Write the page and the review sheet to the folder `path`, or the page alone if `path` ends in .html."""
        files = filesystem_for(spark, path)
        path, html = files.qualify(path), self.html.encode()
        if path.lower().endswith((".html", ".htm")):
            files.write_bytes(path, html)
            self.paths, self.notes = [shown_path(path)], []
            return
        written = write_report_files(files, path, html, review_sheet(self.found))
        self.paths = [shown_path(f"{path}/{name}") for name in written]
        self.notes = [] if SHEET in written else [SHEET_LEFT]

    def _repr_html_(self) -> str:
        return rendered("notebook_report.html", report=self)


def make_report(
    result: OpenedResult,
    inputs: Inputs,
    options: ReportOptions,
    scratch: str,
    progress: Progress,
    labels: DataFrame | None = None,
) -> Report:
    workspace = Workspace(result.spark, f"{options.scratch or scratch}/report-{uuid.uuid4().hex}", progress)
    try:
        with explaining_read_errors():
            found = gather(workspace, result, inputs, options, labels)
    finally:
        workspace.delete()
    return Report(page(found), found)
