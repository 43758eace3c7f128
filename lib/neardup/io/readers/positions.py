"""Columns that come from where a row lies: its generated id, and the values in Hive-style folder names."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type

from neardup.io.readers.listing import Listing
from neardup.names import HIVE_NULL, OURS
from neardup.paths import split_uri

FILE = f"{OURS}file"  # its path within INPUT
ROW = f"{OURS}row"  # from 1 in each file
_ROW_DIGITS = 12


def metadata(rows: DataFrame, field: str) -> Column:
    name = "_metadata"
    while name in map(str.lower, rows.columns):  # Spark's hidden column gives way to the file's own.
        name = f"_{name}"
    return F.col(f"{name}.{field}")


def file_name(rows: DataFrame, listing: Listing) -> Column:
    """Compute FILE in a scan by Spark. It counts folders, since Spark may spell the scheme and host otherwise."""
    depth = split_uri(listing.base)[2].rstrip("/").count("/")
    name = F.regexp_replace(metadata(rows, "file_path"), f"^[^/]*(//[^/]*)?(/[^/]+){{{depth}}}/", "")
    return _unquoted(name).alias(FILE)


def generated_id() -> Column:
    return F.concat(F.col(FILE), F.lit("#"), F.lpad(F.col(ROW).cast("string"), _ROW_DIGITS, "0"))


def file_metadata(listing: Listing) -> Column:
    """Build the struct that Spark's own sources call `_metadata`."""
    path, name = F.concat(F.lit(f"{listing.base}/"), F.col(FILE)), F.substring_index(FILE, "/", -1)
    return F.struct(path.alias("file_path"), name.alias("file_name"), (F.col(ROW) - 1).alias("row_index"))


def with_partition_columns(rows: DataFrame, listing: Listing) -> DataFrame:
    for key, (name, kind) in listing.partitions.items():
        if name.lower() not in map(str.lower, rows.columns):
            value = F.regexp_extract(FILE, rf"(?:^|/)\Q{key}\E=([^/]*)/", 1)
            value = F.when(~value.isin(HIVE_NULL, ""), _unquoted(value))
            rows = rows.withColumn(name, value.cast(from_arrow_type(kind)))
    return rows


def _unquoted(text: Column) -> Column:
    """Decode % escapes. `url_decode` alone would turn + into a space, and fail on a % that starts no escape."""
    return F.url_decode(F.regexp_replace(F.regexp_replace(text, "%(?![0-9A-Fa-f]{2})", "%25"), r"\+", "%2B"))
