"""`neardup.explain`."""

import os
from typing import Any

from pyspark.sql import SparkSession

from neardup.engine.settings import cleaning_up_after_readers
from neardup.report.explain import rows as explaining
from neardup.report.explain.explanation import Explanation
from neardup.report.load.inputs import Inputs
from neardup.report.load.opening import MovedError, open_inputs, open_result, open_store
from neardup.settings.report import ReopenOptions
from neardup.store.manifest import is_store


def explain(
    spark: SparkSession, output: str | os.PathLike[str], row_id: object, other_id: object = None, **options: Any
) -> Explanation:
    """Explain why a row of a command's OUTPUT, or of a store, was kept or dropped; or why two did or did not match."""
    settings = ReopenOptions.of(**options)
    with cleaning_up_after_readers(spark):
        return run_explain(spark, settings, os.fspath(output), row_id, other_id)


def run_explain(
    spark: SparkSession, options: ReopenOptions, path: str, row_id: object, other_id: object
) -> Explanation:
    if is_store(spark, path):
        return explaining.explain_stored(*open_store(spark, path), row_id, other_id)
    result = open_result(spark, path)
    try:
        inputs = open_inputs(result, options)
    except MovedError as error:
        if options.input or options.reference:
            raise
        # People ask after they have deleted, and the verdict needs no input.
        inputs = Inputs(notes=[f"No text is shown, since {error}"])
    return explaining.explain(result, inputs, row_id, other_id)
