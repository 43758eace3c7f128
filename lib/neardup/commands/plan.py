"""`neardup plan`. Without an input it must work with no PySpark, so what needs that is imported late."""

from typing import TYPE_CHECKING

from neardup.errors import InputError
from neardup.planning.describing import Plan
from neardup.report.render.formatting import plain_console
from neardup.settings.dedup import PlanJob

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def run(spark: "SparkSession | None", options: PlanJob, input_path: str | None) -> None:
    if options.against and not input_path:
        raise InputError("--against names the reference of an INPUT. Give that too.")
    plan = _plan_of(spark, options, input_path) if spark and input_path else Plan(options)
    plan.print_to(plain_console())


def _plan_of(spark: "SparkSession", options: PlanJob, input_path: str) -> Plan:
    from neardup.api.plan import run_plan
    from neardup.commands.publishing import read_against
    from neardup.io.progress import progress_for
    from neardup.io.provenance import located
    from neardup.io.readers import read_input
    from neardup.io.readers.errors import explaining_read_errors

    source = read_input(spark, located(spark, input_path), options, options.id_column, lean=True)
    reference = read_against(spark, options) if options.against else None
    with explaining_read_errors():
        return run_plan(source.rows, reference.rows if reference else None, options, progress_for(options.quiet))
