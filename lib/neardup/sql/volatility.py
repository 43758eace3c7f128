"""Whether users' SQL gives a row the same value each time, and from that row alone."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum
from itertools import pairwise

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from neardup.settings.base import Options
from neardup.sql.parsing import calls_in, names_in, selections, tokens_of


class Dependency(Enum):
    """What an expression rests on beside its row's values."""

    CHANCE = "draws random numbers"
    CLOCK = "reads the clock or the session"
    OTHER_ROWS = "looks beyond its own row"


_CHANCE = re.compile("rand|randn|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id|spark_partition_id")
_CLOCK = re.compile(r"now|curdate|getdate|localtimestamp|(current|session)_\w+|user|(try_)?reflect|java_method")
# These need no brackets.
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "current_user", "session_user", "user"}
_CLOCK_TEXTS = re.compile(r"""['"] *(now|today|tomorrow|yesterday) *['"]""")
# No variable has such a name. Asking Spark for one costs an error in its log.
_KEYWORDS = ("and", "as", "asc", "desc", "in", "is", "like", "not", "null", "nulls", "or")


def dependencies_of(sql: str, select: Iterable[str], columns: Collection[str]) -> set[Dependency]:
    """Find what an expression, and each --select that it uses, depends on. A name among `columns` is only a name."""
    found, own = set(), set(map(str.lower, columns))
    for used in with_selects_used(sql, select):
        tokens, calls = tokens_of(used), calls_in(used)
        pairs = set(pairwise(tokens))
        if any(map(_CHANCE.fullmatch, calls)):
            found.add(Dependency.CHANCE)
        is_now = "unix_timestamp ( )" in " ".join(tokens) or any(map(_CLOCK_TEXTS.fullmatch, tokens))
        if is_now or any(map(_CLOCK.fullmatch, calls)) or _CLOCK_WORDS.intersection(tokens) - own:
            found.add(Dependency.CLOCK)
        if pairs & {(")", "over"), ("nulls", "over"), *(("(", word) for word in {"select", "with", "table"} - own)}:
            found.add(Dependency.OTHER_ROWS)
    return found


def with_selects_used(sql: str, select: Iterable[str]) -> list[str]:
    """List an expression, and the SQL of each --select that it rests on."""
    used = [sql]
    for name, computed in reversed(list(selections(select))):
        if any(name.lower() in names_in(each) or "*" in tokens_of(each) for each in used):
            used.append(computed)
    return used


def why_unrepeatable(spark: SparkSession, options: Options, columns: Collection[str] = ()) -> str | None:
    """Say why a job's SQL may judge an unchanged row otherwise in another run, or None where it cannot."""
    select = [*getattr(options, "select", ()), *getattr(options, "reference_select", ())]
    sql = ", ".join(filter(None, [getattr(options, "where", None), getattr(options, "keep", None), *select]))
    if found := dependencies_of(sql, (), columns):
        return next(each.value for each in Dependency if each in found)
    if calls_in(sql) and _calls_own_function(spark, sql):
        return "calls a function of the user's own"
    others = set(names_in(sql)) - {*map(str.lower, columns), *calls_in(sql), *_KEYWORDS} if columns else ()
    return "reads a variable of the session" if any(_is_variable(spark, name) for name in others) else None


def _calls_own_function(spark: SparkSession, sql: str) -> bool:
    with suppress(PySparkException):  # a catalog may list none
        own = {row[0].rpartition(".")[2].lower() for row in spark.sql("SHOW USER FUNCTIONS").collect()}
        return any("." in name or name in own for name in calls_in(sql))
    return True


def _is_variable(spark: SparkSession, name: str) -> bool:
    with suppress(PySparkException):
        return bool(spark.sql(f"SELECT system.session.`{name}`").columns)
    return False
