"""ORC, through Spark's reader."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from neardup.io.readers.errors import explaining_merge_errors
from neardup.io.readers.positions import FILE, ROW, metadata
from neardup.io.readers.source import Source


def read_orc(source: Source) -> DataFrame:
    with explaining_merge_errors(source.listing.base):
        rows = source.load(source.listing, "orc", mergeSchema="true")
        columns = rows.columns
    file = metadata(rows, "file_path").alias(FILE)
    if not source.needs_id(columns):
        return rows.select("*", file)
    # Spark gives no row index for ORC. The counter's values vary between runs, but not its order within a split.
    place = F.struct(metadata(rows, "file_block_start"), F.monotonically_increasing_id())
    in_file_order = Window.partitionBy(FILE).orderBy(ROW)
    return rows.select("*", file, place.alias(ROW)).withColumn(ROW, F.row_number().over(in_file_order))
