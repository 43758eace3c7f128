"""Numbers and amounts that are written as text, such as 1e-5, $1,900.00 and 1.900,00 EUR."""

from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|RUB|TRY|KRW"
    r"|SGD|HKD|AED|kr\.?|Rs\.?|zł|Kč|円|元)"
)
_SPACE, _MINUS = r"[ \u00a0\u202f]", r"[-\u2212]"
_GROUPING = r"[ \u00a0\u202f'\u2019]"


class Marks(NamedTuple):
    decimal: str
    thousands: str


READINGS = {"number_point": Marks(".", ","), "number_comma": Marks(",", ".")}


def is_number(text: Column, reading: str) -> Column:
    decimal, thousands = (f"[{mark}]" for mark in READINGS[reading])
    # Thousands may be grouped in twos, as in India.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:{thousands}\d\d)+{thousands}\d{{3}}|(?:(?:{thousands}|{_GROUPING})\d{{3}})+)"
    number = rf"(?:(?:{whole})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][-+]?\d{{1,3}})?"
    sign = rf"(?:{_MINUS}|\+)?"
    amount = rf"{sign}(?:{CURRENCY}{_SPACE}?{sign})?{number}(?:{_SPACE}?(?:{CURRENCY}|%))?"
    return text.rlike(rf"\A(?:{amount}|\({amount}\)|{sign}(?i:inf|infinity))\z")


def plain_number(text: Column, reading: str) -> Column:
    """Respell a number for Spark's cast, as in -1900.00. It is null where the text is no number."""
    marks = READINGS[reading]
    digits = F.regexp_extract(F.regexp_replace(text, CURRENCY, ""), r"[.,]?\d(?:.*\d)?|(?i:inf)", 0)
    digits = F.translate(F.regexp_replace(digits, f"[{marks.thousands}]|{_GROUPING}", ""), marks.decimal, ".")
    # Accountants put a loss in brackets.
    sign = F.when(text.rlike(rf"\A(?:\(|\D*{_MINUS})"), "-").otherwise("")
    return F.when(text.rlike(r"\A-?\d+\z"), text).when(is_number(text, reading), F.concat(sign, digits))
