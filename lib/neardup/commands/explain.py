from pyspark.sql import SparkSession

from neardup.api.explain import run_explain
from neardup.settings.report import ExplainJob


def run(spark: SparkSession, options: ExplainJob, output_path: str, row_id: str, other_id: str | None) -> None:
    print(run_explain(spark, options, output_path, row_id, other_id))
