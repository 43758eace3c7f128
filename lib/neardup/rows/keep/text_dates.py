"""Dates and times that are written as text, such as 2025-03-04T10:00Z, 3/4/2025 1:05 PM and Tue, 4 Mar 2025.

Spark's own patterns take one spelling at a time, and what they accept depends on the session's settings.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F

from neardup.sql.columns import let

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONES = {"edt": "-4", "est": "-5", "cdt": "-5", "cst": "-6", "mdt": "-6", "mst": "-7", "pdt": "-7", "pst": "-8"}
_ZONES |= {"cet": "+1", "cest": "+2", "": "Z", "z": "Z", "ut": "Z", "utc": "Z", "gmt": "Z"}
# A year of two digits is from 1950 to 2049.
_CENTURY_TURN = 50

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_MONTH_NAME = (
    r"(?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_MONTH, _DAY, _YEAR = r"(?<month>\d\d?)", r"(?<day>\d\d?)", r"(?<year>\d{4})"
_ANY_YEAR, _NTH_DAY, _NO_DAY = r"(?<year>\d{4}|\d\d)", rf"{_DAY}(?:st|nd|rd|th|\.)?", "(?<day>)"
_CLOCK = (
    r"(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]))[ \u202f]?(?:(?<half>[ap])\.?m\.?)?"
    r" ?(?:(?:utc|gmt)(?=[-+]))?(?<zone>[-+]\d\d?(?::?\d\d)?|[a-z]{1,4})?(?: utc| \(.*\))?"
)
_TIME = rf"(?:(?:t|:|,? +(?:at )?){_CLOCK})?"
# With points, each number needs two digits or the year four: 1.10.12 is a version.
_NO_VERSION = r"(?=\d+[-/]|\d\d\.\d\d\.|\d+\. ?\d+\. ?\d{4})"
_APART = r"(?:[-/]|\. ?)"

_UNAMBIGUOUS = (
    rf"{_YEAR}(?:{_APART}|年){_MONTH}(?:{_APART}|月){_DAY}日?{_TIME}",
    rf"{_WEEKDAY}{_NTH_DAY}[-/ ]?(?:of )?{_MONTH_NAME},?[-/ ]?{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH_NAME}[-/ ]+{_NTH_DAY}(?:, ?|[-/ ]){_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY} {_CLOCK} {_YEAR}",
    rf"{_MONTH_NAME},?[- ]{_YEAR}{_NO_DAY}{_TIME}",
    rf"{_MONTH}/{_YEAR}{_NO_DAY}{_TIME}",
    rf"{_YEAR}[-/]{_MONTH}{_NO_DAY}{_TIME}",
)
# What each reading takes beside those.
READINGS = {
    "date_iso": (),
    "date_month_first": (rf"{_NO_VERSION}{_MONTH}{_APART}{_DAY}{_APART}{_ANY_YEAR}{_TIME}",),
    "date_day_first": (rf"{_NO_VERSION}{_DAY}{_APART}{_MONTH}{_APART}{_ANY_YEAR}{_TIME}",),
    "date_year_first": (rf"{_NO_VERSION}(?<year>\d\d){_APART}{_MONTH}{_APART}{_DAY}{_TIME}",),
}
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "half", "zone")

# Quick tests, which spare most columns from being read as dates at all.
MAY_BE_A_DATE = rf"(?i)\A(?:\d{{1,4}}(?:[-/.年]|[a-z]{{0,2}} ?\p{{L}}{{3}})|{_WEEKDAY}(?:{'|'.join(_MONTHS)}))"
MAY_BE_AMBIGUOUS = rf"\A\d\d?{_APART}\d\d?{_APART}\d"
# Such as "3. März 2025" and "3 de enero de 2025".
DATE_IN_WORDS = r"\A\d\d?\.?(?: de)?[- ]\p{L}{3,12}\.?(?: de)?[- ](?:19|20)\d\d(?:,? \d\d?:\d\d.*)?\z"


def microseconds_of(text: Column, reading: str) -> Column:
    """Parse a date to microseconds since 1970, or to null. A time without a zone is taken for UTC."""
    fields = F.lower(text)
    for spelling in (*READINGS[reading], *_UNAMBIGUOUS):
        fields = F.regexp_replace(fields, rf"\A{spelling}\z", "".join(f"\x01${{{name}}}" for name in _FIELDS))
    standard = (
        F.when(text.rlike(r"\A\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)\z"), text)
        .when(text.rlike(r"\A\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?\z"), F.concat(text, F.lit("Z")))
        .when(text.rlike(r"\A\d{4}-\d\d-\d\d\z"), F.concat(text, F.lit("T00:00:00Z")))
        .otherwise(let(F.split(fields, "\x01"), _in_iso_form))
    )
    return F.unix_micros(F.try_to_timestamp(standard).cast("timestamp"))


def _in_iso_form(fields: Column) -> Column:
    year, month, day, hour, minute, second, half, zone = (fields[place + 1] for place in range(len(_FIELDS)))

    def or_else(field: Column, default: str) -> Column:
        return F.when(field != "", field).otherwise(default)

    century = F.when(F.length(year) == 4, "").when(year < str(_CENTURY_TURN), "20").otherwise("19")
    named_month = F.call_function("array_position", F.array(*map(F.lit, _MONTHS)), F.substring(month, 1, 3))
    hours = or_else(hour, "0").cast("int")
    hours = F.when(half == "", hours).when(hours <= 12, hours % 12 + F.when(half == "p", 12).otherwise(0))
    zones = F.create_map(*(F.lit(part) for named in _ZONES.items() for part in named))
    iso = F.concat(
        *(century, year, F.lit("-"), F.when(named_month > 0, named_month.cast("string")).otherwise(month)),
        *(F.lit("-"), or_else(day, "1"), F.lit("T"), hours.cast("string"), F.lit(":"), or_else(minute, "0")),
        *(F.lit(":"), F.translate(or_else(second, "0"), ",", ".")),
        F.when(zone.rlike("^[-+]"), zone).otherwise(F.try_element_at(zones, zone)),
    )
    return F.when(F.size(fields) == len(_FIELDS) + 1, iso)
