"""A report, from a result to its files."""

import uuid
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from neardup.io.filesystem import filesystem_for
from neardup.io.output import REPORT_FILES
from neardup.io.progress import Progress
from neardup.io.readers import explaining_read_errors
from neardup.io.workspace import Workspace
from neardup.report.findings import CutFindings, Evaluation, Findings
from neardup.report.gather import gather
from neardup.report.inputs import Inputs
from neardup.report.page import page, rendered
from neardup.report.result import Outcome
from neardup.report.review import review_sheet
from neardup.report.wording import place
from neardup.settings.report import ReportOptions


@dataclass
class Report:
    """A notebook shows the page itself, unless it was written to a file."""

    html: str = field(repr=False)
    found: Findings | CutFindings = field(repr=False)
    paths: list[str] = field(default_factory=list)  # of the files that were written

    @property
    def accuracy(self) -> Evaluation | None:
        return self.found.evaluation if isinstance(self.found, Findings) else None

    def write(self, spark: SparkSession, path: str) -> None:
        """A path that ends in .html gets the page alone. Any other is a folder, for the review sheet too."""
        files = filesystem_for(spark, path)
        path, html = files.qualify(path), self.html.encode()
        if path.lower().endswith((".html", ".htm")):
            contents = {path: html}
        else:
            contents = {f"{path}/{name}": data for name, data in zip(REPORT_FILES, (html, review_sheet(self.found)))}
        for name, data in contents.items():
            files.write_bytes(name, data)
        self.paths = list(map(place, contents))

    def _repr_html_(self) -> str:
        return rendered("notebook_report.html", report=self)


def make_report(
    result: Outcome,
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
