"""`neardup.plan`."""

import tempfile
import uuid
from typing import Any

from pyspark.sql import DataFrame

from neardup.inference import inferred
from neardup.io.progress import Progress, notebook_progress
from neardup.io.workspace import Workspace
from neardup.planning.describing import Plan
from neardup.planning.estimate import estimate
from neardup.rows.expressions import explaining_failed_sql, require_spark_frame
from neardup.settings.dedup import PlanOptions


def plan(rows: DataFrame, against: DataFrame | None = None, **options: Any) -> Plan:
    """Estimate what `dedup`, or `match` against a reference, would find and cost. Options are `neardup plan`'s."""
    for frame in (rows,) if against is None else (rows, against):
        require_spark_frame(frame)
    return run_plan(rows, against, PlanOptions.of(**options), notebook_progress(False))


def run_plan(rows: DataFrame, against: DataFrame | None, options: PlanOptions, progress: Progress) -> Plan:
    if against is None:
        options.refuse_reference_options()
    options = inferred(options, rows, against)
    never_made = f"file://{tempfile.gettempdir()}/neardup-{uuid.uuid4().hex}"
    with explaining_failed_sql(options):
        return Plan(options, estimate(Workspace(rows.sparkSession, never_made, progress), rows, against, options))
