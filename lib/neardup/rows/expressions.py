"""The user's own names and SQL: columns, --select and --where, and the wording of their faults."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.engine.capabilities import without_error_logs
from neardup.errors import InputError
from neardup.names import ADDED, NUMBER_TYPE, OURS, quoted
from neardup.rows.keep.terms import keep_terms
from neardup.settings.base import Options, flag
from neardup.settings.rows import Rows
from neardup.sql.parsing import SqlError, as_argument, selections, unquoted_names, uses_of, with_stars_expanded

_VALUE = f"{OURS}value"
_FILE_NAME = re.compile(r"\binput_file_name\s*\(\s*\)", re.IGNORECASE)
# How Spark reports an expression that fails on a row's value: SQL's data exceptions, and Spark 3.5's bare ones.
_FAILS_ON_A_VALUE = re.compile(
    r"SQLSTATE: (22|P0001)|Spark(NumberFormat|DateTime|Arithmetic|ArrayIndexOutOfBounds|NoSuchElement|Runtime|Upgrade"
    r"|IllegalArgument)Exception|PatternSyntaxException|java\.lang\.RuntimeException.*\n.*GeneratedClass"
)
_FAILING_PART = re.compile(r"== SQL ?\(line \d+, position \d+\) ==\n(?:\.\.\.)?(.*?)(?:\.\.\.)?\n")


def find_column(rows: DataFrame, name: str, option: str) -> tuple[Column, T.DataType]:
    """Find the column of this very name, in any letter case, or else the nested field that the name leads to."""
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


def chosen_rows(rows: DataFrame, naming: Rows, option_prefix: str = "--") -> DataFrame:
    """Apply --select and --where, and add the values of any --keep.

    A --select may use those before it, and hides a column of its own name.
    """
    if getattr(naming, "number_rule", None) == "spelling":  # the scopes and fields of such a store saw numbers too
        rows = rows.withColumns({field.name: as_number(field) for field in _numbers_in(rows)})
    for name, sql in selections(naming.select, option_prefix):
        rows = _with_column(rows, name, f"{option_prefix}select", sql)
    if naming.where is not None:
        rows = _applying(rows, "--where", naming.where, lambda rows, condition: rows.where(condition))
    for term in keep_terms(getattr(naming, "keep", None)):
        rows = _with_column(rows, term.value_column, "--keep", term.sql)
        with _explaining_invalid_sql("--keep", term.sql, rows):
            _ = rows.orderBy(term.value_column).schema
    return rows


def as_number(field: T.StructField) -> Column:
    """Cast a column of text that a reader has found to hold numbers."""
    return F.expr(f"try_cast(nullif(lower(trim({quoted(field.name)})), 'nan') as {field.metadata[NUMBER_TYPE]})")


def _numbers_in(rows: DataFrame) -> list[T.StructField]:
    return [field for field in rows.schema if NUMBER_TYPE in field.metadata]


def _with_column(rows: DataFrame, name: str, option: str, sql: str) -> DataFrame:
    """Add a computed column. One that is only a name is copied as it is, so that 3.10 stays apart from 3.1."""
    if alone := [field for field in _numbers_in(rows) if sql.strip(" `").lower() == field.name.lower()]:
        return rows.withColumn(name, F.col(quoted(alone[0].name))).withMetadata(name, alone[0].metadata)
    rows = _applying(rows, option, sql, lambda rows, value: rows.withColumn(_VALUE, value))
    return rows.withColumn(name, F.col(_VALUE)).drop(_VALUE)


def _applying(rows: DataFrame, option: str, sql: str, use: Callable[[DataFrame, Column], DataFrame]) -> DataFrame:
    """Call `use(rows, expression)`. The columns of text that this SQL needs as numbers are numbers only meanwhile."""
    numbers = [field for field in _numbers_in(rows) if set(uses_of(field.name, sql)) - {"text"}]
    texts = {f"{OURS}text_{place}": field for place, field in enumerate(numbers)}
    with _explaining_invalid_sql(option, sql, rows):
        value = _expression(sql, rows)
        for name, field in texts.items():
            rows = rows.withColumn(name, F.col(quoted(field.name))).withColumn(field.name, as_number(field))
        rows = use(rows, value)
        _ = rows.schema  # Spark Connect analyses only when asked
    for name, field in texts.items():
        rows = rows.withColumn(field.name, F.col(name)).drop(name)
    return rows


def _expression(sql: str, rows: DataFrame) -> Column:
    """Parse the user's SQL, in which `*` is the user's own columns and a file's name is what the reader kept."""
    own = [field.name for field in rows.schema if not (field.name.startswith(OURS) or ADDED in field.metadata)]
    sql = with_stars_expanded(sql, own)
    return F.expr(_FILE_NAME.sub("_metadata.file_path", sql) if "_metadata" in rows.columns else sql)


def require_spark_frame(rows: object) -> None:
    if not hasattr(type(rows), "sparkSession"):
        kind = f"{type(rows).__module__.partition('.')[0]} {type(rows).__name__}".removeprefix("builtins ")
        raise InputError(
            f"this function takes a Spark DataFrame, and was given a {kind}. Convert it with "
            "spark.createDataFrame(...), or use neardup.Index, which needs no Spark."
        )


@contextmanager
def _explaining_invalid_sql(option: str, sql: str, rows: DataFrame) -> Iterator[None]:
    """Word a fault in the user's SQL. No row has been read yet, so Spark's own words are safe to show."""
    unquoted = unquoted_names(sql, rows.columns)
    if sql.strip().lower() in map(str.lower, unquoted):  # Spark would take "Last Modified" for Last AS Modified
        raise _lacking_backticks(option, sql, unquoted[0])
    try:
        yield
    except (AnalysisException, ParseException) as error:
        if unquoted:
            raise _lacking_backticks(option, sql, unquoted[0]) from None
        cause = re.split(" SQLSTATE| Did you mean|; line ", str(error).strip().splitlines()[0])[0].rstrip(".;")
        cause = re.sub(rf"{OURS}\w+", "its value", cause)
        raise SqlError(
            f"{option} {sql!r} is not valid here: {cause}. The columns are {', '.join(_paths(rows.schema))}."
        ) from None


def _lacking_backticks(option: str, sql: str, name: str) -> SqlError:
    mended = re.sub(f"(?<!`){re.escape(name)}", lambda _: quoted(name), sql, flags=re.IGNORECASE)
    return SqlError(
        f'{option} is SQL, in which the column "{name}" needs backticks around its name. '
        f"Write {as_argument(mended)} for {as_argument(sql)}."
    )


@contextmanager
def explaining_failed_sql(options: Options) -> Iterator[None]:
    """Word the failure of the user's SQL on some row. Spark quotes the value, so only the kind is passed on."""
    try:
        with without_error_logs():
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
