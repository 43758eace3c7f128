"""Refuses a column of hashes in text that would be misread, since such text is read as hex."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from neardup.errors import InputError
from neardup.names import NUMBER_TYPE
from neardup.rows.bits_and_vectors import hex_digits
from neardup.rows.expressions import find_column
from neardup.sql.parsing import as_argument, as_identifier

# 64 bits take up to 20 decimal digits, and nearly always more than 16.
_HEX_DIGITS, _DECIMAL_DIGITS = 16, 20


def require_hex_hashes(rows: DataFrame, column: str, option_prefix: str) -> None:
    hashes = rows.select(find_column(rows, column, f"{option_prefix}column")[0])
    (field,) = hashes.schema
    if not isinstance(field.dataType, StringType) or NUMBER_TYPE in field.metadata:
        return
    digits = hashes.toDF("hash").select(hex_digits(F.col("hash")).alias("digits")).where(F.length("digits") > 0)
    is_decimal, length = F.col("digits").rlike(r"\A-?\d+\z"), F.length("digits")
    digits = digits.where(is_decimal | ~F.col("digits").rlike("[^0-9a-fA-F]"))  # any other text is refused later
    counted = digits.agg(F.count("*"), F.count_if(is_decimal), F.min(length), F.max(length))
    filled, decimal, shortest, longest = counted.collect()[0]
    name = as_identifier(column) if field.name.lower() == column.lower() else column

    def computing(sql: str) -> str:
        return f"{option_prefix}select {as_argument(f'{sql} AS {as_identifier(column)}')}"

    if filled and decimal == filled and _HEX_DIGITS < longest <= _DECIMAL_DIGITS:
        raise InputError(
            f'column "{column}" is text with decimal digits only, and text is read as hex. If these are 64-bit '
            f"numbers, give {computing(f'cast({name} as decimal(20,0))')}; if hex, {computing(f'unhex({name})')}."
        )
    if filled and (shortest + 1) // 2 != (longest + 1) // 2:
        padded = f"lpad(regexp_replace({name}, '^0[xX]', ''), {longest + longest % 2}, '0')"
        raise InputError(
            f'column "{column}" has from {shortest} to {longest} hex digits, and hashes must be equally long. '
            f"If they have lost their leading zeros, give {computing(padded)}."
        )
