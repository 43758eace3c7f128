import pytest

from neardup.settings.dedup import DedupOptions
from neardup.sql.volatility import Dependency, dependencies_of, why_unrepeatable

CHANCE, CLOCK, OTHER_ROWS = Dependency
COLUMNS = ["uuid", "now", "today", "random_seed", "current_price", "user", "a"]
SELECT = ["rand() AS r", "r + 1 AS s", "lag(a) over (order by a) AS before"]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("uuid, now, today, random_seed, current_price, user, `rand`, 'rand()', unix_timestamp(a) -- now()", set()),
        ("UUID ()", {CHANCE}),
        ("s desc", {CHANCE}),
        ("a > current_date", {CLOCK}),
        ("a > date'today' or a < unix_timestamp( )", {CLOCK}),
        ("a not in (SELECT a from blocked) and now() > a", {OTHER_ROWS, CLOCK}),
        ("before is null", {OTHER_ROWS}),
    ],
)
def test_what_sql_rests_on_is_told_from_its_calls_and_never_from_a_name(sql, expected):
    assert dependencies_of(sql, SELECT, COLUMNS) == expected


def test_a_users_own_function_or_variable_may_give_anything(spark):
    def why(where):
        return why_unrepeatable(spark, DedupOptions.of(where=where), COLUMNS)

    spark.udf.register("is_blocked", bool, "boolean")
    spark.sql("DECLARE VARIABLE cutoff = 1")
    assert why("length(uuid) in (1, 2) and cast(a as decimal(9, 2)) > 0") is None
    assert "function" in why("not is_blocked(a)") and "variable" in why("a > cutoff")
    spark.sql("DROP TEMPORARY FUNCTION is_blocked")
    spark.sql("DROP TEMPORARY VARIABLE cutoff")
