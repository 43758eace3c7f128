"""The user's own names and SQL: columns, --select and --where, and the wording of their faults."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.errors import InputError
from neardup.names import NUMBER_TYPE, OURS, quoted
from neardup.settings.base import Options, flag
from neardup.settings.rows import Rows

_NAMED = re.compile(r"(.+)\s+as\s+(`(?:[^`]|``)+`|\w+)\s*", re.IGNORECASE | re.DOTALL)
_FILE_NAME = re.compile(r"\binput_file_name\s*\(\s*\)", re.IGNORECASE)
# SQL whose value differs between two reads.
UNREPEATABLE = re.compile(
    r"\b(current_\w+|curdate|now|localtimestamp|unix_timestamp|rand\w*|uuid|uniform|today|monotonically_\w+)\b", re.I
)
# How Spark reports an expression that fails on a row's value: SQL's data exceptions, and Spark 3.5's bare ones.
_FAILS_ON_A_VALUE = re.compile(
    r"SQLSTATE: (22|P0001)|Spark(NumberFormat|DateTime|Arithmetic|ArrayIndexOutOfBounds|NoSuchElement|Runtime|Upgrade"
    r"|IllegalArgument)Exception|PatternSyntaxException|java\.lang\.RuntimeException.*\n.*GeneratedClass"
)
_FAILING_PART = re.compile(r"== SQL ?\(line \d+, position \d+\) ==\n(?:\.\.\.)?(.*?)(?:\.\.\.)?\n")


class SqlError(InputError):
    """Its message repeats the user's SQL."""


def find_column(rows: DataFrame, name: str, option: str) -> tuple[Column, T.DataType]:
    """A column of this very name, in any letter case, or else the nested field that the name leads to."""
    alike = [column for column in rows.columns if column.lower() == name.lower()]
    column = F.col(quoted(name if name in alike else alike[0]) if alike else name)
    try:
        return column, rows.select(column).schema[0].dataType
    except (AnalysisException, ParseException):
        fault = "more than one column is named" if len(alike) > 1 else "there is no column"
        raise InputError(
            f'{fault} "{name}". The columns are {", ".join(_paths(rows.schema))}: name one with {option}.'
        ) from None


def _paths(schema: T.StructType) -> list[str]:
    return [
        path
        for field in schema
        if not field.name.startswith(OURS)
        for path in (
            [f"{field.name}.{inner}" for inner in _paths(field.dataType)]
            if isinstance(field.dataType, T.StructType)
            else [field.name]
        )
    ]


def expression(sql: str, rows: DataFrame) -> Column:
    """Spark knows a row's file only while it scans that file. Our readers keep it in a column."""
    return F.expr(_FILE_NAME.sub("_metadata.file_path", sql) if "_metadata" in rows.columns else sql)


def selections(select: Sequence[str], option_prefix: str = "--") -> Iterator[tuple[str, str]]:
    """The name and the SQL of each --select."""
    for given in select:
        if not (named := _NAMED.fullmatch(given)):
            raise SqlError(f'{option_prefix}select {given!r} has no name. Write it as "EXPR AS NAME".')
        yield named[2][1:-1].replace("``", "`") if named[2].startswith("`") else named[2], named[1]


def computed(rows: DataFrame, naming: Rows, option_prefix: str = "--") -> DataFrame:
    """The rows as options see them. A --select may use those before it, and hides a column of its own name."""
    numbers = {field.name: field.metadata[NUMBER_TYPE] for field in rows.schema if NUMBER_TYPE in field.metadata}
    for name, kind in numbers.items():
        rows = rows.withColumn(name, F.expr(f"try_cast(nullif(lower(trim({quoted(name)})), 'nan') as {kind})"))
    for name, sql in selections(naming.select, option_prefix):
        with judging_sql(f"{option_prefix}select", sql, rows):
            rows = rows.withColumn(name, expression(sql, rows))
            _ = rows.schema  # Spark Connect analyses only when asked
    return rows


def _filtered(rows: DataFrame, where: str | None) -> DataFrame:
    if where is None:
        return rows
    with judging_sql("--where", where, rows):
        chosen = rows.where(expression(where, rows))
        _ = chosen.schema
    return chosen


def chosen_rows(rows: DataFrame, naming: Rows, option_prefix: str = "--") -> DataFrame:
    """The rows that take part in a run, with their computed columns."""
    return _filtered(computed(rows, naming, option_prefix), naming.where)


def require_spark_frame(rows: object) -> None:
    if not hasattr(type(rows), "sparkSession"):
        kind = f"{type(rows).__module__.partition('.')[0]} {type(rows).__name__}".removeprefix("builtins ")
        raise InputError(
            f"this function takes a Spark DataFrame, and was given a {kind}. Convert it with "
            "spark.createDataFrame(...), or use neardup.Index, which needs no Spark."
        )


@contextmanager
def judging_sql(option: str, sql: str, rows: DataFrame) -> Iterator[None]:
    """No row has been read yet, so Spark's own words are safe to show."""
    try:
        yield
    except (AnalysisException, ParseException) as error:
        cause = str(error).strip().splitlines()[0].split(" SQLSTATE")[0].rstrip(".;")
        raise SqlError(
            f"{option} {sql!r} is not valid here: {cause}. The columns are {', '.join(_paths(rows.schema))}."
        ) from None


@contextmanager
def _without_error_logs() -> Iterator[None]:
    """PySpark 4 also prints each such error, with the SQL and the value, before it raises it."""
    with ExitStack() as restoring:
        with suppress(ImportError):
            from pyspark.logger import PySparkLogger

            for logger in map(PySparkLogger.getLogger, ("SQLQueryContextLogger", "DataFrameQueryContextLogger")):
                restoring.callback(setattr, logger, "disabled", logger.disabled)
                logger.disabled = True
        yield


@contextmanager
def explaining_failed_sql(options: Options) -> Iterator[None]:
    """Spark quotes the value on which an expression fails, so only the kind of failure is passed on."""
    try:
        with _without_error_logs():
            yield
    except InputError:
        raise
    except Exception as error:
        given = [
            (flag(name), sql)
            for name in ("select", "reference_select", "where", "keep")
            for value in [getattr(options, name, None) or ()]
            for sql in ([value] if isinstance(value, str) else value)
        ]
        text = str(error)
        if not (given and _FAILS_ON_A_VALUE.search(text)):
            raise
        part = _FAILING_PART.search(text)
        suspects = [(option, sql) for option, sql in given if part and part[1] in sql] or given
        kind = re.search(r"\[([A-Z][A-Z_.]+)\]", text)
        raise SqlError(
            f"{' or '.join(f'{option} {sql!r}' for option, sql in suspects)} fails on a row's value"
            f"{f' ({kind[1]})' if kind else ''}. Make it hold for every row, as try_cast and try_divide do."
        ) from None
