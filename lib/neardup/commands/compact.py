from pyspark.sql import SparkSession

from neardup.api.store import compact
from neardup.settings.stores import CompactJob
from neardup.wording import agreeing, counted


def run(spark: SparkSession, options: CompactJob, store_path: str) -> None:
    counts = compact(spark, store_path, single_writer=options.single_writer, quiet=options.quiet)
    rows, purged = counts["rows"], counts["purged"]
    print(
        f"Commit {counts['commit']}: {counted(rows, 'row')} from {counted(counts['segments_merged'], 'segment')} "
        f"{agreeing(rows, 'is', 'are')} now in one. "
        f"{counted(purged, 'deleted or replaced row')} {agreeing(purged, 'was', 'were')} purged."
    )
