"""One text for each value of a record's field or of --within, whatever type its column has."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.names import WHOLE_WITH_POINT
from neardup.sql.columns import wall_clock


def as_text(column: Column, kind: T.DataType, number_rule: str) -> Column:
    """Spell a value as text. Under the `number_rule` "value", 7, 7.0 and "7.0" all give "7"."""
    if isinstance(kind, T.TimestampType):  # in UTC, since a store outlives the session and its time zone
        return wall_clock(F.unix_micros(column)).cast("string")
    text = column.cast("string")
    if number_rule != "value":
        return text
    if isinstance(kind, T.StringType):
        # A regular expression would decode every value, and spoil those that are not UTF-8.
        is_whole = (text.endswith(".0") | text.endswith(".00")) & text.rlike(rf"\A{WHOLE_WITH_POINT}\z")
        return F.when(is_whole, F.substring_index(text, ".", 1)).otherwise(text)
    if isinstance(kind, T.DecimalType):
        return _without_trailing_zeros(text)
    if isinstance(kind, (T.FloatType, T.DoubleType)):
        is_plain = F.abs(column) < 2.0**63
        return (
            F.when(is_plain & (column == F.rint(column)), column.cast("long").cast("string"))
            # Java spells 12345678.5 with an exponent.
            .when(is_plain & (F.abs(column) > 1), _without_trailing_zeros(text.cast("decimal(38,19)").cast("string")))
            .when(~F.isnan(column), text)
        )
    return text


def _without_trailing_zeros(decimal: Column) -> Column:
    return F.regexp_replace(decimal, r"\.0*\z|(\.\d*[1-9])0*\z|(?<=\A0)E-\d+", "$1")
