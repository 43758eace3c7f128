"""Columns that come from where a row lies: its generated id, and the values in Hive-style folder names."""

import re
from collections.abc import Collection
from datetime import date
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.io.filesystem import split_uri
from neardup.io.readers.listing import Listing

FILE = "__neardup_file"  # The file's URI as Spark spells it, percent-encoded.
ROW = "__neardup_row"  # From 1 in each file.
WHOLE_NUMBER = r"(0|-?[1-9][0-9]*)"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ROW_DIGITS = 12


def metadata(rows: DataFrame, field: str) -> Column:
    name = "_metadata"
    while name in map(str.lower, rows.columns):  # Spark's hidden column gives way to the file's own.
        name = f"_{name}"
    return F.col(f"{name}.{field}")


def file_name(listing: Listing) -> Column:
    """FILE relative to the input. It counts folders, because Spark may spell the scheme and host in another way."""
    depth = split_uri(listing.base)[2].rstrip("/").count("/")
    return _unquoted(F.regexp_replace(FILE, f"^[^/]*(//[^/]*)?(/[^/]+){{{depth}}}/", ""))


def with_generated_id(rows: DataFrame, listing: Listing) -> DataFrame:
    number = F.lpad(F.col(ROW).cast("string"), _ROW_DIGITS, "0")
    return rows.select(F.concat(file_name(listing), F.lit("#"), number).alias("id"), "*")


def partitions_of(listing: Listing) -> dict[str, set[str]]:
    """The values that each key has in folders named key=value."""
    partitions: dict[str, set[str]] = {}
    for folder in dict.fromkeys(name for file in listing.files for name in listing.name_of(file).split("/")[:-1]):
        key, _, value = folder.partition("=")
        if key and "=" in folder:
            partitions.setdefault(key, set()).update({value} - {_HIVE_NULL, ""})
    return partitions


def with_partition_columns(rows: DataFrame, listing: Listing) -> DataFrame:
    for key, values in partitions_of(listing).items():
        if unquote(key).lower() not in map(str.lower, rows.columns):
            value = F.regexp_extract(file_name(listing), rf"(?:^|/)\Q{key}\E=([^/]*)/", 1)
            value = F.when(~value.isin(_HIVE_NULL, ""), _unquoted(value))
            rows = rows.withColumn(unquote(key), value.cast(_lossless_type(values)))
    return rows


def _lossless_type(values: Collection[str]) -> str:
    if values and all(re.fullmatch(WHOLE_NUMBER, value) and abs(int(value)) < 2**63 for value in values):
        return "int" if all(abs(int(value)) < 2**31 for value in values) else "bigint"
    try:
        return "date" if values and all(str(date.fromisoformat(value)) == value for value in values) else "string"
    except ValueError:
        return "string"


def _unquoted(text: Column) -> Column:
    """`url_decode` alone would turn + into a space, and fail on a % that starts no escape."""
    return F.url_decode(F.regexp_replace(F.regexp_replace(text, "%(?![0-9A-Fa-f]{2})", "%25"), r"\+", "%2B"))
