from pyspark.sql import SparkSession

from neardup.api.store import compact
from neardup.settings.stores import CompactJob


def run(spark: SparkSession, options: CompactJob, store_path: str) -> None:
    counts = compact(spark, store_path, single_writer=options.single_writer, quiet=options.quiet)
    print(
        f"Commit {counts['commit']}: {counts['rows']:,} rows from {counts['segments_merged']:,} segments "
        f"are now in one. {counts['purged']:,} deleted or replaced rows were purged."
    )
