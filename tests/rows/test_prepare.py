import math

import pandas as pd
import pytest

import neardup
from neardup.errors import InputError, from_executors
from neardup.rows.expressions import explaining_failed_sql
from neardup.rows.prepare import prepare
from neardup.settings.dedup import DedupOptions
from neardup.settings.methods import Shape

CHAT = """array(named_struct('role', 'System', 'content', 'rules'), named_struct('role', 'user', 'content', 'hi'),
    null, named_struct('role', null, 'content', 'hello'))"""
PARTS = "array(named_struct('from', 'human', 'content', array(named_struct('text', 'a'), named_struct('text', 'b'))))"


def values_of(rows, stored_shape=None, **given):
    options = DedupOptions.of(**given)
    prepared = prepare(rows, options, options, stored_shape=stored_shape)
    with explaining_failed_sql(options), from_executors():
        return [row["value"] for row in prepared.rows.collect()], prepared.shape


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("sql", "options", "value", "shape"),
    [
        (CHAT, {"chat_rule": "text"}, b"hi\nhello", Shape.TEXT),
        (CHAT, {"column": "c.content", "stored_shape": Shape.TEXT}, b"hi\nhello", Shape.TEXT),
        (CHAT, {"column": "c.content", "stored_shape": Shape.TAGS}, b"rules\xffhi\xffhello\xff", Shape.TAGS),
        (CHAT, {"column": "c.role"}, b"System\xffuser\xff", Shape.TAGS),
        (CHAT, {"select": "filter(c, t -> t.role = 'user')[0].content AS c"}, b"hi", Shape.TEXT),
        (PARTS, {"chat_rule": "joined"}, b"a\nb", Shape.TEXT),
        ("named_struct('text', array('a'))", {"column": "c.text"}, b"a\xff", Shape.TAGS),
        ("double('nan')", {}, None, Shape.TEXT),
        ("float('nan')", {"column": ["id", "c"]}, b"0\xff", Shape.FIELDS),
        ("'Nan'", {}, b"Nan", Shape.TEXT),
        ("'0xFF00ab12cd34ef56'", {"method": "hamming"}, bytes.fromhex("ff00ab12cd34ef56"), Shape.BITS),
        (f"{2**64 - 2}BD", {"method": "hamming"}, b"\xff" * 7 + b"\xfe", Shape.BITS),
        ("-2BD", {"method": "hamming"}, b"\xff" * 7 + b"\xfe", Shape.BITS),
    ],
    ids=range(13),
)
def test_a_column_is_compared_as_what_it_holds(spark, sql, options, value, shape):
    distance = {"max_distance": 1} if "method" in options else {}
    rows = spark.range(1).selectExpr("id", f"{sql} c")
    assert values_of(rows, **{"column": "c", **options, **distance}) == ([value], shape)


@pytest.mark.end_to_end
def test_spark_ml_vectors_are_vectors(spark):
    from pyspark.ml.linalg import Vectors

    rows = spark.createDataFrame([(1, Vectors.dense(1, 0, 2)), (2, Vectors.sparse(3, {1: 5})), (3, None)], ["id", "v"])
    assert values_of(rows, column="v", method="cosine")[0] == [[1, 0, 2], [0, 5, 0], None]


@pytest.mark.parametrize("by_arrow", ["true", "false"])
def test_nan_from_pandas_is_missing(spark, configure, by_arrow):
    configure("spark.sql.execution.arrow.pyspark.enabled", by_arrow)
    rows = spark.createDataFrame(pd.DataFrame({"id": [1, 2], "text": ["a", math.nan]}), "id long, text string")
    assert values_of(rows)[0] == [b"a", None]


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "cast(text as int)", "where": "id >= 0"}, r"^--keep 'cast\(text as int\)' fails on a row's value"),
        ({"where": "to_date(text) is null"}, "^--where .* fails on a row's value"),
        ({"select": "raise_error(text) AS text"}, "^--select .* fails on a row's value"),
        ({"select": "lower(text)"}, "has no name"),
        ({"select": "lower(txet) AS t"}, "not valid here.*The columns are id, text"),
        ({"method": "hamming", "max_distance": 1}, "neither hex digits nor 64 bits"),
    ],
    ids=range(6),
)
def test_a_fault_names_the_option_and_no_text(spark, configure, options, message):
    configure("spark.sql.ansi.enabled", "true")
    with pytest.raises(InputError, match=message) as refusal:
        values_of(spark.range(1).selectExpr("id", "concat('secret', id) text"), **options)
    assert "secret" not in str(refusal.value) and refusal.value.__cause__ is None


def test_a_pandas_frame_is_refused_with_the_way_to_convert_it(spark):
    given = pd.DataFrame({"id": [1], "text": ["a"]})
    calls = neardup.dedup, lambda rows: neardup.sign(rows, "salt"), lambda rows: neardup.match(spark.range(1), rows)
    for call in calls:
        with pytest.raises(InputError, match=r"given a pandas DataFrame.*createDataFrame"):
            call(given)
