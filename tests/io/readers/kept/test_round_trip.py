"""Awkward values of every type, drawn with a seed, come back from every format of kept/, and fill blanks exactly."""

import base64
import csv
import io
import json
import random
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from neardup.errors import InputError

UTC = timezone.utc
FLOATS = [float("nan"), float("inf"), float("-inf"), -0.0, 0.1, 5e-324, 1.7976931348623157e308, 2e23]
OLD_DAYS = [date(1, 1, 2), date(1500, 3, 1), date(1582, 10, 10), date(9999, 12, 30)]
MOMENTS = [datetime(1500, 3, 1), datetime(1850, 1, 1), datetime(2024, 3, 10, 2, 30), datetime(1969, 1, 1, 0, 0, 0, 1)]
HELD_BY_SPARK = {
    "double": (pa.float64(), FLOATS),
    "long": (pa.int64(), [-(2**63), 2**63 - 1, 0]),
    "decimal": (pa.decimal128(38, 18), [Decimal("9" * 20 + "." + "9" * 18), Decimal("-1e-18")]),
    "string": (pa.string(), ["", " a ", '"', "\\", "a\r\nb", "\0", "null", "\ufeff\U0001f600", "#"]),
    "binary": (pa.binary(), [b"", b"\xff\0", bytes(range(200))]),
    "day": (pa.date32(), OLD_DAYS),
    "wall": (pa.timestamp("us"), MOMENTS),
    "instant": (pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    "list": (pa.list_(pa.float64()), [[], [None], FLOATS]),
    "struct": (pa.struct({"a": pa.string(), "b": pa.date32()}), [{"a": None, "b": None}, {"a": "", "b": OLD_DAYS[1]}]),
    "by_day": (pa.map_(pa.date32(), pa.string()), [[], [(OLD_DAYS[1], None), (OLD_DAYS[3], "")]]),
    "by_bytes": (pa.list_(pa.map_(pa.binary(), pa.int64())), [[None], [[(b"\xff", 1), (b"", 2)]]]),
}
OTHERS = {
    "nanos": (pa.timestamp("ns", "Europe/Paris"), [1, -1, 1_700_000_000_123_456_789]),
    "within": (pa.struct({"at": pa.list_(pa.timestamp("ns"))}), [{"at": [1, None, -999]}, {"at": None}]),
    "clock": (pa.time64("us"), [time(0), time(23, 59, 59, 999999)]),
    "unsigned": (pa.uint64(), [2**64 - 1, 0]),
    "wide": (pa.decimal256(60, 2), [Decimal("1" * 58 + ".01")]),
    "kind": (pa.dictionary(pa.int32(), pa.string()), ["x", "y"]),
}


def drawn(columns, count=24):
    """Row 0 is all null, and is filled by row 1, which has each column's last value."""
    chance = random.Random(5)
    arrays = {
        name: pa.array([None, pool[-1], *pool, *chance.choices([None, *pool], k=count - 2 - len(pool))], kind)
        for name, (kind, pool) in columns.items()
    }
    return pa.table({"id": range(count), "text": ["a"] * count, **arrays})


def read_back(value, kind):
    """What a value of JSON, or a cell of CSV, stands for."""
    if value is None or pa.types.is_string(kind) or pa.types.is_dictionary(kind):
        return value
    if pa.types.is_nested(kind):
        value = json.loads(value, parse_float=str) if isinstance(value, str) else value
        if pa.types.is_struct(kind):
            return {field.name: read_back(value[field.name], field.type) for field in kind}
        if pa.types.is_map(kind):
            return [(read_back(key, kind.key_type), read_back(item, kind.item_type)) for key, item in value.items()]
        return [read_back(element, kind.value_type) for element in value]
    if pa.types.is_timestamp(kind):
        assert value.endswith("Z") or (value.count("-") > 2) == bool(kind.tz)
        return pd.Timestamp(value).value if kind.unit == "ns" else datetime.fromisoformat(value.replace("Z", "+00:00"))
    readers = {"do": float, "in": int, "ui": int, "de": Decimal, "bi": base64.b64decode}
    return (readers | {"da": date.fromisoformat, "ti": time.fromisoformat})[str(kind)[:2]](value)


def rows_in(folder, kept_format, schema):
    if kept_format in ("parquet", "same"):
        return pq.read_table(folder)
    rows = []
    for path in folder.glob(f"*.{kept_format}"):
        with path.open(newline="") as file:
            if kept_format == "jsonl":
                rows += [json.loads(line, parse_float=str) for line in file]
            else:  # The csv module reads the quoted empty string as it reads a null.
                text = file.read().replace(',"",', ",<empty>,").replace("\0", "<nul>")
                rows += [
                    {
                        name: cell.replace("<empty>", "").replace("<nul>", "\0") if cell else None
                        for name, cell in row.items()
                    }
                    for row in csv.DictReader(io.StringIO(text.replace(',"",', ",<empty>,"), newline=""))
                ]
    return pa.Table.from_pylist([{f.name: read_back(row[f.name], f.type) for f in schema} for row in rows], schema)


def spelled(table):
    """Unlike the values, their reprs tell -0.0 from 0.0, and NaN equals NaN."""
    return [(name, repr(row[name])) for row in sorted(table.to_pylist(), key=lambda row: row["id"]) for name in row]


@pytest.mark.end_to_end
@pytest.mark.parametrize("kept_format", ["parquet", "same", "jsonl", "csv"])
@pytest.mark.parametrize("columns", [HELD_BY_SPARK, HELD_BY_SPARK | OTHERS], ids=["Spark's types", "others too"])
def test_every_value_comes_back(save, kept, configure, kept_format, columns):
    configure("spark.sql.session.timeZone", "America/New_York")
    given = drawn(columns)
    save("in/a.parquet", given)
    found = rows_in(kept({1: 0}, kept_format=kept_format, fill_blanks=True), kept_format, given.schema)
    assert spelled(found) == spelled(given[1:].set_column(0, "id", [[0, *range(2, len(given))]]))


@pytest.mark.end_to_end
def test_a_keepers_file_gains_or_widens_a_column_to_take_its_fill_and_others_stay(save, kept, tmp_path, viewfs):
    own = {
        "text": ["a"],
        "none": [None],
        "narrow": pa.array([None], pa.float32()),
        "doc": pa.nulls(1, pa.struct({"a": "int8"})),
    }
    fills = {"none": "x", "narrow": 0.1, "doc": {"a": 300, "b": 2}, "absent": 7}
    save("in/keeper.parquet", pa.table({"id": [1], **own}, metadata={"pandas": "{}", "owner": "us"}))
    save("in/donor.parquet", pa.Table.from_pylist([{"id": 2, "text": "a", **fills}]))
    other = pq.read_table(save("in/other.parquet", {"id": [3], **own}))
    for root in tmp_path, viewfs:
        folder = kept({2: 1}, root, kept_format="same", fill_blanks=True)
        found = pq.read_table(folder / "keeper.parquet")
        assert found.to_pylist() == [{"id": 1, "text": "a", **fills}] and found.schema.metadata == {b"owner": b"us"}
        assert pq.read_table(folder / "other.parquet").equals(other)


def test_an_arrow_file_of_several_batches_takes_a_new_category_from_another(save, kept):
    for name, ids, kinds in ("a", [1, 2, 3], ["x", None, "x"]), ("b", [4], ["y"]):
        table = pa.table({"id": ids, "text": ["a"] * len(ids), "kind": pa.array(kinds).dictionary_encode()})
        with pa.ipc.new_file(save(f"in/{name}.arrow", b""), table.schema) as writer:
            writer.write_table(table, max_chunksize=1)
    found = pa.ipc.open_file(kept({4: 2}, kept_format="same", fill_blanks=True) / "a.arrow").read_all()
    assert found["kind"].to_pylist() == ["x", "y", "x"]


def test_a_filled_csv_cell_keeps_its_spelling_where_sql_sees_a_number(save, kept):
    save("in/a.csv", "id,text,price\n1,a,\n2,a,20.50\n")
    folder = kept({2: 1}, kept_format="same", fill_blanks=True, read_option="inferSchema=true")
    assert (folder / "a.csv").read_text() == "id,text,price\n1,a,20.50\n"


@pytest.mark.end_to_end
def test_bytes_that_are_not_utf8_are_refused_as_text_only_in_a_kept_row(save, kept):
    tags = pa.array([[b"\xef\xbf\xbd"], [b"a\xff"]]).view(pa.list_(pa.string()))
    save("in/a.parquet", {"id": [1, 2], "text": ["a", "a"], "tags": tags})
    for kept_format in "jsonl", "csv":
        with pytest.raises(InputError, match=r'column "tags" has bytes that are not UTF-8.*--kept-format parquet'):
            kept({1: 2}, kept_format=kept_format)
    assert list(kept({2: 1}, kept_format="jsonl").glob("*.jsonl"))
    assert pq.read_table(kept({1: 2}))["tags"].cast(pa.list_(pa.binary())).to_pylist() == [[b"a\xff"]]


def test_an_empty_string_cannot_name_a_partition(save, kept):
    save("in/a.parquet", {"id": [1, 2, 3], "text": ["a"] * 3, "lang": ["en", None, ""]})
    with pytest.raises(InputError, match='--partition-by "lang" has empty strings'):
        kept({2: 1}, partition_by="lang")
    assert (kept({2: 1}, partition_by="lang", where="id < 3") / "lang=en").is_dir()
