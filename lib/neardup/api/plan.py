"""`neardup.plan`."""

import tempfile
import uuid
from typing import Any

from pyspark.sql import DataFrame

from neardup.io.notebook import notebook_progress
from neardup.io.progress import Progress
from neardup.io.workspace import Workspace
from neardup.planning.describing import Plan
from neardup.planning.estimate import estimate
from neardup.settings.dedup import PlanOptions
from neardup.stages.expressions import explaining_failed_sql, require_spark_frame


def plan(rows: DataFrame, **options: Any) -> Plan:
    """What `dedup` would drop and cost. Options are those of `neardup plan`, with underscores. Print the result."""
    require_spark_frame(rows)
    return run_plan(rows, PlanOptions.of(**options), notebook_progress(False))


def run_plan(rows: DataFrame, options: PlanOptions, progress: Progress) -> Plan:
    never_made = f"file://{tempfile.gettempdir()}/neardup-{uuid.uuid4().hex}"
    with explaining_failed_sql(options):
        return Plan(options, estimate(Workspace(rows.sparkSession, never_made, progress), rows, options))
