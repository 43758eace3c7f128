"""--keep orders values as what they are, however they are typed or spelled."""

import json
import math
import random
import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

import neardup
from tests.files import summary_in, verdicts_in

T = "the quick brown fox jumps over the lazy dog"


def keeper(frame, values, keep, kind="string"):
    """Of equal rows that have these values in `v`, the value of the one that is kept."""
    rows = frame([(id, T, value) for id, value in enumerate(values)], f"id long, text string, v {kind}")
    with neardup.dedup(rows, keep=keep) as result:
        return values[result.clusters.where("keep").first()["id"]]


def csv_of(path, *values, name="v"):
    path.write_text(f"id,text,{name}\n" + "".join(f'{id},{T},"{value}"\n' for id, value in enumerate(values)))
    return path


def kept_ids(output):
    return [id for id, verdict in verdicts_in(output).items() if verdict[2]]


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    "values",
    [
        ("9/3/2019", "10/2/2025"),
        ("$9.00", "$120.00", "N/A"),
        ("9,50 €", "1.200,00 €"),
    ],
)
def test_dates_and_amounts_in_a_csv_file_are_ordered_by_value(command, tmp_path, values):
    status, printed = command("dedup", csv_of(tmp_path / "a.csv", *values), tmp_path / "out", "--keep", "v desc")
    assert status == 0, printed
    assert kept_ids(tmp_path / "out") == [1]
    (told,) = summary_in(tmp_path / "out")["inferred"]
    assert "v is read as" in told["reason"] and told["reason"] in printed


def test_numbers_in_json_are_ordered_by_value_beside_an_empty_text(command, tmp_path):
    lines = [json.dumps({"id": id, "text": T, "v": value}) for id, value in enumerate([9, 100, ""])]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert command("dedup", tmp_path / "a.jsonl", tmp_path / "out", "--keep", "v desc")[0] == 0
    assert kept_ids(tmp_path / "out") == [1]


@pytest.mark.parametrize(
    ("values", "keepers"),
    [
        (("3/4/2025", "4/3/2025"), [[1], [0]]),
        (("1,500", "2"), [[0], [1]]),
        # The last is the order of text.
        (("9", "100", "1000", "?"), [[2], [2], [3]]),
        (("31/1/2025", "1/31/2024", "2/28/2024"), [[2], [0]]),
    ],
)
def test_values_without_one_reading_are_refused_with_expressions_that_work(command, tmp_path, values, keepers):
    source = csv_of(tmp_path / "a.csv", *values)
    status, printed = command("dedup", source, tmp_path / "out", "--keep", "v desc, id")
    assert status == 2
    found = []
    for number, keep in enumerate(re.findall('--keep "([^"]+)"', printed)):
        assert command("dedup", source, tmp_path / str(number), "--keep", keep)[0] == 0
        found.append(kept_ids(tmp_path / str(number)))
    assert found == keepers


@pytest.mark.parametrize(
    ("values", "message"),
    [(["$9", "€8"], "more than one currency"), (["3. März 2025", "12. Mai 2024"], "looks like dates")],
)
def test_values_that_cannot_be_read_are_not_ordered_as_text(frame, values, message):
    with pytest.raises(neardup.InputError, match=message):
        keeper(frame, values, "v")


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("values", "keep", "kind", "kept"),
    [
        ([None, 1], "v", "long", 1),
        ([math.nan, 0.9], "v desc", "double", 0.9),
        (["", " ", "nan", "web"], "v", "string", "web"),
        ([1, None], "v desc nulls first", "long", None),
        (["v9", "v10", "1.10.12"], "v desc", "string", "v9"),
        ([str(2**63), str(2**63 + 1)], "v desc", "string", str(2**63 + 1)),
    ],
)
def test_missing_values_come_last_and_other_text_is_ordered_as_text(frame, values, keep, kind, kept):
    assert keeper(frame, values, keep, kind) == kept


def test_trim_reads_its_keep_order_alike(frame):
    rows = frame([(1, T, "10/2/2025"), (2, T, "9/3/2019"), (3, T, None)], "id long, text string, v string")
    with neardup.trim(rows, keep="v", min_tokens=5) as result:
        assert [row.id for row in result.kept.collect()] == [2]


DATE_SPELLINGS = {
    "date_iso": [
        *("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d", "%Y/%-m/%-d %-H:%M", "%Y年%-m月%-d日", "%b %Y"),
        *("%a, %d %b %Y %H:%M:%S %z", "%B %-d, %Y at %-I:%M %p", "%-d-%b-%y", "%a %b %d %H:%M:%S %z %Y"),
        *("%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%d %H:%M:%S UTC", "%A, %-dth of %B %Y %-I%p", "%Y-%m-%dT%H:%MZ"),
    ],
    "date_month_first": ["%-m/%-d/%Y", "%m/%d/%y %-I:%M:%S %p", "%m-%d-%Y %H:%M", "%Y-%m-%d"],
    "date_day_first": ["%d.%m.%Y", "%-d. %-m. %Y %H:%M", "%d.%m.%y", "%-d/%-m/%Y"],
    "date_year_first": ["%y/%m/%d %H:%M"],
}


@pytest.mark.end_to_end
@pytest.mark.parametrize("reading", DATE_SPELLINGS)
def test_dates_are_read_as_python_reads_them_in_any_time_zone(spark, configure, reading):
    from neardup.rows.keep.text_dates import microseconds_of

    configure("spark.sql.session.timeZone", "America/New_York")
    draw, expected = random.Random(3), dict.fromkeys(["2025-02-30", "13:00", "1.10.12", "March", "2025-01-01 13 pm"])
    epoch = datetime(1970, 1, 1, tzinfo=timezone.utc)
    for spelling in DATE_SPELLINGS[reading] * 20:
        zone = timezone(timedelta(minutes=30 * draw.randint(-20, 24)))
        text = (epoch + timedelta(seconds=draw.uniform(1e6, 2.4e9))).astimezone(zone).strftime(spelling)
        read = datetime.strptime(text, spelling.replace("%-", "%"))
        expected[text] = (read.replace(tzinfo=read.tzinfo or timezone.utc) - epoch) // timedelta(microseconds=1)
    texts = spark.createDataFrame([(text,) for text in expected], "text string")
    assert dict(texts.select("text", microseconds_of(texts.text, reading)).collect()) == expected


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        (
            "number_point",
            {"-$1,900.50": -1900.5, "$-3": -3, "(12.00)": -12, "1e-30": 1e-30, ".5": 0.5, "007": 7, "12%": 12}
            | {"1,23,456": 123456, "Rs. 5": 5, "US$ 1 000": 1000, "−4": -4, "1'000.5 CHF": 1000.5, "-inf": -math.inf}
            | dict.fromkeys(["1,5", "0,125", "1.2.3", "5 kg", "e", "--1"]),
        ),
        ("number_comma", {"1.900,50 €": 1900.5, "1 900": 1900, "-0,5": -0.5, "12 kr.": 12, "0.125": None, "1.5": None}),
    ],
)
def test_numbers_are_read_in_their_usual_spellings(spark, reading, expected):
    from neardup.rows.keep.sort_keys import key_of_text

    texts = spark.createDataFrame([(text,) for text in expected], "text string")
    assert dict(texts.select("text", key_of_text(texts.text, reading)["number"]).collect()) == expected


@pytest.fixture
def update(frame, tmp_path):
    """Adds a row for each value to a store, and returns the id of the row that is then kept."""
    store, ids = str(tmp_path / "store"), iter(range(1, 100))

    def add(kind, *values):
        batch = [(next(ids), T, value) for value in values]
        rows = frame(batch, f"id long, text string, v {kind}")
        neardup.update(rows, store, batch_id=batch[0][0], keep="v desc").close()
        with neardup.export(rows.sparkSession, store) as result:
            return [row.id for row in result.clusters.where("keep").collect()]

    return add


@pytest.mark.end_to_end
def test_a_store_takes_numbers_of_any_type_in_turn(update):
    assert update("long", 1, None) == [1]
    assert update("double", 0.5, 1.0, math.nan) == [1]
    assert update("string", "1.0", "1.5") == [7]
    assert update("decimal(20,0)", Decimal(2**53), Decimal(2**53 + 1)) == [9]


def test_a_store_takes_its_reading_from_the_first_values_and_refuses_what_does_not_fit(update):
    assert update("string", None, "") == [1]
    assert update("string", "31/1/2025", "1/2/2025") == [4]
    assert update("date", date(2025, 2, 1), date(2025, 2, 2)) == [6]
    with pytest.raises(neardup.InputError, match=r"such as 31/3/2025.*row with id 7"):
        update("string", "12/31/2025")
    with pytest.raises(neardup.InputError, match="row with id 8"):
        update("long", 5)
    assert update("timestamp_ntz", datetime(2025, 2, 2), datetime(2025, 2, 2, 0, 0, 0, 1)) == [10]


def test_a_store_needs_a_single_reading(update):
    with pytest.raises(neardup.InputError, match=r"A store needs one reading.*to_date_day_first\(v\) desc"):
        update("string", "9/3/2019", "10/2/2025")


def test_a_name_with_a_space_gets_a_message_about_backticks(command, tmp_path):
    source = csv_of(tmp_path / "a.csv", "2024-01-01", "2025-01-01", name="Last Modified")
    for option, sql in (("--keep", "Last Modified desc"), ("--where", "Last Modified > '2024'"), ("--keep", "lost")):
        status, printed = command("dedup", source, tmp_path / "out", option, sql)
        assert status == 2 and "order_0" not in printed and "neardup_" not in printed
        assert ("backticks" in printed and "`Last Modified`" in printed) == (sql != "lost")
    assert command("dedup", source, tmp_path / "out", "--keep", "`Last Modified` desc")[0] == 0
    assert kept_ids(tmp_path / "out") == [1]
