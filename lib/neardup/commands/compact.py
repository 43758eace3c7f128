from pyspark.sql import SparkSession

from neardup.api.store import compact
from neardup.settings.running import Connecting


def run(spark: SparkSession, options: Connecting, store_path: str) -> None:
    counts = compact(spark, store_path)
    print(
        f"Commit {counts['commit']}: {counts['rows']:,} rows from {counts['segments_merged']:,} segments "
        f"are now in one. {counts['purged']:,} deleted or replaced rows were purged."
    )
