"""From the values of --keep to keys that sort as those values do, whatever their type or spelling.

A term's *reading* says what its text stands for: a key of `text_numbers.READINGS` or `text_dates.READINGS`, or `TEXT`.
Every reading gives keys of one type, so a store's batches may bring 1, 0.5 and "2" in turn.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.names import NAN_SPELLINGS, NULL_SPELLINGS
from neardup.rows.keep import text_dates, text_numbers
from neardup.rows.keep.terms import Term
from neardup.sql.columns import EPOCH, let, refusal

TEXT = "text"
# The reading of a store whose rows have had no value so far.
UNDECIDED = "undecided"
DESCRIPTIONS = {
    TEXT: "text",
    "number_point": "numbers such as 1,234.5",
    "number_comma": "numbers such as 1.234,5",
    "date_iso": "dates such as 2025-03-31 or 31 Mar 2025",
    "date_month_first": "dates such as 3/31/2025",
    "date_day_first": "dates such as 31/3/2025",
    "date_year_first": "dates such as 25/03/31",
}
# `rest` is what a double cannot hold of a long or a decimal.
_KEY = "struct<number: double, rest: double, text: string>"
_EXACT, _MOST_EXACT = "decimal(37,17)", 9e19
_FLOATS = (T.FloatType, T.DoubleType)


def is_text(kind: T.DataType) -> bool:
    """Whether values are plain text. Text under a collation has an order of its own."""
    return kind in (T.StringType(), T.NullType())


def reading_of_type(kind: T.DataType) -> str | None:
    """Name the reading whose keys can stand beside those of this type."""
    if isinstance(kind, (T.NumericType, T.BooleanType)):
        return "number_point"
    return "date_iso" if isinstance(kind, (T.DateType, T.TimestampType, T.TimestampNTZType)) else None


def filled_text(value: Column) -> Column:
    """Strip white space, and give null for the usual spellings of a missing value."""
    text = F.btrim(value.cast("string"), F.lit(" \t\r\n\u00a0"))
    return F.when(~text.isin(*NULL_SPELLINGS, "None", "NaT", "-"), text)


def key_of_text(text: Column, reading: str) -> Column:
    """Build the key of `filled_text` under a reading. It is null where the text does not fit."""
    if reading in text_dates.READINGS:
        return let(text_dates.microseconds_of(text, reading), _number_key)
    return let(text_numbers.plain_number(text, reading), _number_key)


def sort_key(value: Column, kind: T.DataType, term: Term, reading: str | None, row_id: Column) -> Column:
    """Build a term's key, which is null for a missing value. Without a reading, any other value is its own key."""
    if isinstance(kind, _FLOATS):
        value = F.when(~F.isnan(value), value)
    elif isinstance(kind, (T.StringType, T.NullType)):
        value = F.when(value.cast("string").rlike(r"[^\s\u00a0]") & ~value.isin(*NAN_SPELLINGS), value)
    if not reading:
        return value
    if reading == UNDECIDED:
        return F.lit(None).cast(_KEY)
    if reading == TEXT and is_text(kind):
        return F.when(value.isNotNull(), F.struct(F.lit(0), F.lit(0), value).cast(_KEY))

    misfit = refusal(
        f"--keep reads {term.sql} as {DESCRIPTIONS[reading]}, and its value in the row with id ",
        row_id,
        " is not written so. Mend the value, or compute one with --select.",
    )
    if is_text(kind):
        key = let(filled_text(value), lambda text: key_of_text(text, reading))
        return key if term.is_lenient else F.coalesce(key, F.when(filled_text(value).isNotNull(), misfit.cast(_KEY)))
    # Readings of numbers and of dates are told apart by their first word.
    if (reading_of_type(kind) or "").partition("_")[0] != reading.partition("_")[0]:
        return F.when(value.isNotNull(), misfit.cast(_KEY))
    return _number_key(_as_number(value, kind))


def _as_number(value: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.DateType):
        return F.unix_date(value).cast("long") * 86_400_000_000
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(value)
    if isinstance(kind, T.TimestampNTZType):
        return ((value - F.expr(EPOCH)).cast("decimal(24,6)") * 1_000_000).cast("long")
    # A float's 0.1 is that of a double only by way of its text.
    return value.cast("string") if isinstance(kind, T.FloatType) else value


def _number_key(number: Column) -> Column:
    """Build the key of a number, or of text that casts to one."""
    nearest = number.cast("double")
    rest = F.when(F.abs(nearest) < _MOST_EXACT, number.cast(_EXACT) - nearest.cast(_EXACT)).otherwise(0)
    return F.when(number.isNotNull(), F.struct(nearest, rest, F.lit(None)).cast(_KEY))
