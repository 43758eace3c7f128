"""The text columns of CSV, TSV and sheets. They stay text, unless the job needs them as numbers."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.formats.base import Parser
from neardup.io.readers.listing import WHOLE_NUMBER
from neardup.io.readers.parsing import parse
from neardup.io.readers.source import Source
from neardup.names import NULL_SPELLINGS, NUMBER_TYPE, quoted
from neardup.settings.methods import Shape
from neardup.sql.parsing import uses_of
from neardup.wording import counted

# No leading zero, and no more digits before the point than a double holds.
_DECIMAL_NUMBER = r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"


def read_csv(source: Source, parser: Parser) -> DataFrame:
    rows = parse(source, parser)
    names = [field.name for field in parser.schema() if field.type == "string"]
    ids = [name for name in names if name.lower() == source.id_column.lower() and not source.job.generate_ids]
    for name in names:
        if (null := source.options.get("nullvalue", "" if name in ids else None)) is not None:
            rows = rows.withColumn(name, F.when(F.col(quoted(name)) != null, F.col(quoted(name))))
    return _with_numbers(source, rows, names, ids) if source.options.flag("inferSchema", True) else rows


def _with_numbers(source: Source, rows: DataFrame, names: list[str], ids: list[str]) -> DataFrame:
    """Find the columns of numbers among the id and those that SQL names, so that 9 sorts before 10."""
    infers_all = source.options.flag("inferSchema")
    compared = [name for name in names if name.lower() in map(str.lower, source.setting("column"))]
    others = [name for name in names if name not in ids + compared]
    if source.setting("number_rule") == ["spelling"]:
        wanted = needed = [name for name in others if _is_named_in(source.sql, name)]
    else:
        sql = ",".join(source.setting("keep", "where", "select"))
        uses = {name: set(uses_of(name, sql)) for name in compared + others}
        wanted = [name for name in uses if uses[name] - {"text"} and name not in ids]
        needed = [name for name in wanted if "number" in uses[name]]
    hashes = compared if hasattr(source.job, "declared") and Shape.BITS in source.job.declared.shapes else []
    values = {name: _number_in(name) for name in hashes + wanted + (others if infers_all else [])}
    values |= {name: F.col(quoted(name)) for name in ids}
    counted_columns = rows.agg(*map(_count_spellings, values.values())).collect()[0] if values else []
    for (name, value), counts in zip(values.items(), counted_columns):
        kind = "bigint" if counts.whole == counts.filled else "double" if counts.decimal == counts.filled else None
        if name in hashes:  # or else hex digits
            kind = "decimal(20,0)" if counts.integers == counts.filled else None
        if name in ids and kind != "bigint":
            if counts.totals == 1 and 0 < counts.whole == counts.filled - 1:
                raise InputError(f"{source.listing.label} has a totals row among its numbered rows. Delete that row.")
        elif kind and (name in ids or (infers_all and name in others + hashes and not counts.rounded)):
            rows = rows.withColumn(name, value.cast(kind))
        elif kind:
            marked = F.col(quoted(name)).alias(name, metadata={NUMBER_TYPE: kind})
            rows = rows.select(*(marked if other == name else quoted(other) for other in rows.columns))
        elif name in needed and counts.digits < counts.filled < 2 * counts.number_like:
            raise InputError(
                f'column "{name}" of {source.listing.label} looks like numbers, but has '
                f"{counted(counts.filled - counts.decimal, 'value')} not written like 1234.5. Mend the file, or give "
                "--read-option inferSchema=false to compare it as text."
            )
    return rows


def _is_named_in(sql: str, name: str) -> bool:
    """Whether SQL names a column other than beside a quoted value. Stores of format 1 and 2 type columns by this."""
    with_text = r"""`?\s*([=!<>]+|(not\s+)?(in|r?like))\s*\(?\s*['"]"""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w|{with_text})", sql, re.IGNORECASE))


def _number_in(name: str) -> Column:
    value = F.trim(F.col(quoted(name)))
    return F.when(~value.isin(*NULL_SPELLINGS), value)


def _count_spellings(value: Column) -> Column:
    whole = F.when(value.rlike(rf"\A{WHOLE_NUMBER}\z") & (F.length(value) <= 20), value.cast("decimal(38,0)"))
    fits = F.count_if(F.abs(whole) < F.expr(f"{2**63}BD")).alias("whole")
    patterns = {
        "decimal": _DECIMAL_NUMBER,
        "digits": "[0-9]+",
        "number_like": r"[-+]?[0-9][0-9., \u00a0\u202f]*",
        "totals": "(?i)(grand )?(totals?|sum):?",
    }
    counts = [F.count_if(value.rlike(rf"\A{pattern}\z")).alias(name) for name, pattern in patterns.items()]
    decimal = F.when(value.rlike(rf"\A{_DECIMAL_NUMBER}\z") & (F.length(value) > 16), value)
    as_double = F.when(F.abs(decimal.cast("double")) < 1e15, decimal.cast("double"))
    is_rounded = F.when(as_double.isNotNull(), as_double.cast("decimal(38,23)") != decimal.cast("decimal(38,23)"))
    counts.append(F.count_if(is_rounded).alias("rounded"))
    return F.struct(F.count(value).alias("filled"), fits, F.count(whole).alias("integers"), *counts)
