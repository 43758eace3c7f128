import json
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from neardup.errors import InputError
from neardup.io.formats.base import Piece, ReadOptions
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.json.types import widened
from tests.files import parsed

pytestmark = pytest.mark.usefixtures("any_buffers")

numbers = st.integers() | st.floats(allow_nan=False) | st.sampled_from([2**53 + 1, -(2**53) - 1, 2**63, 0.5, 1])
scalars = st.none() | st.booleans() | numbers | st.text('a"}]\n\\上') | st.just("2024-01-02")
keys = st.sampled_from("abc")
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=5)
objects = st.lists(st.dictionaries(keys, values), max_size=4)


def records_of(content, *options):
    chunks = parsed(JsonParser(ReadOptions.of(options)), content, "a.json")
    return [record if isinstance(record, str) else record.as_py() for _, records in chunks for record in records]


def rows_of(content, *options):
    """As a job reads them: once to learn the types, and again by those."""
    parser = JsonParser(ReadOptions.of(options))
    parsed(parser, content)
    return [row for rows, _ in parsed(parser, content) for row in rows.to_pylist(maps_as_pydicts="strict")]


def is_faithful(read, given):
    if isinstance(read, dict):
        return given.keys() <= read.keys() and all(is_faithful(read[key], given.get(key)) for key in read)
    if isinstance(read, list):
        return len(read) == len(given) and all(map(is_faithful, read, given))
    is_spelled_out = isinstance(read, str) and not isinstance(given, str)
    return (json.loads(read) if is_spelled_out else read) == given and (read is None) == (given is None)


@given(objects, st.sampled_from([None, 2]), st.sampled_from(["\n", "\r\n\n", ""]))
def test_every_object_is_found_in_any_layout(records, indent, between):
    one_after_another = between.join(json.dumps(record, indent=indent) for record in records)
    for content in one_after_another, json.dumps(records, indent=indent, ensure_ascii=False):
        assert list(map(json.loads, records_of(content))) == records


@given(objects)
def test_every_value_is_read_exactly_and_every_line_as_it_is(records):
    content = "".join(f"{json.dumps(record)}\n" for record in records)
    assert is_faithful(rows_of(content), records)
    assert "".join(records_of(content)) == content


@given(values, values, values)
def test_types_do_not_depend_on_how_rows_fall_into_tasks(first, second, third):
    in_one_task = widened(widened(widened(None, first), second), third)
    in_two_tasks = widened(widened(None, third), widened(widened(None, second), first))
    assert json.dumps(in_one_task, sort_keys=True) == json.dumps(in_two_tasks, sort_keys=True)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["0.5", str(2**53 + 1)], ["0.5", str(2**53 + 1)]),
        (["1", str(2**53 + 1), "0.5"], ["1", str(2**53 + 1), "0.5"]),
        (["0.5", str(-(2**53) - 1)], ["0.5", str(-(2**53) - 1)]),
        ([str(-(2**53) - 1), "0.5"], [str(-(2**53) - 1), "0.5"]),
        ([str(-(2**53)), "0.5"], [-(2.0**53), 0.5]),
        (["1", str(-(2**63))], [1, -(2**63)]),
        (['"x"', "[1234567890123456.78]"], ["x", "[1234567890123456.78]"]),
        (["null", '"x"', "7"], [None, "x", "7"]),
        (["7", '"007"'], ["7", "007"]),
        (["1", str(2**64)], [Decimal(1), Decimal(2**64)]),
        (['"2024-01-02"', '"2024-01-03"'], ["2024-01-02", "2024-01-03"]),
        (['"a"', '"a \\ud83d b\\u0000"'], ["a", "a ? b\0"]),
        (["1", '2, "v": 3'], [1, 3]),
        (['{"A": 1}', '{"a": "x"}'], [{"A": "1"}, {"a": "x"}]),
    ],
)
def test_values_that_arrow_would_change_or_refuse(lines, expected):
    read = [row["v"] for row in rows_of("".join(f'{{"v": {line}}}\n' for line in lines))]
    assert read == expected and list(map(type, read)) == list(map(type, expected))


def learned(*values):
    """A parser that has met the first value often enough to leave the others to Arrow."""
    parser = JsonParser(ReadOptions())
    for value in values:
        parsed(parser, f'{{"v": {value}}}\n')
    return parser


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.16e}", "{:.18e}", "{:.17g}"]))
def test_a_printed_double_stays_a_double(number, spelling):
    assume(spelling != "{:.17g}" or abs(number) < 1e12)
    assert learned("[0.5]", f"[{spelling.format(number)}, 1.50]").rounded_keys() == []


@given(st.from_regex(r"-?[1-9][0-9]{0,20}\.[0-9]{1,3}(e-?[0-9]{1,3})?", fullmatch=True))
def test_arrow_and_python_agree_on_the_numbers_that_a_double_holds(literal):
    assert learned("0.5", literal).rounded_keys() == learned(literal).rounded_keys()
    if "e" not in literal and abs(float(literal)) > 1e12:
        assert bool(learned(literal).rounded_keys()) == (Decimal(repr(float(literal))) != Decimal(literal))


@pytest.mark.parametrize(
    "literal", ["1234567890123456.78", "900719925474099.25", "0.12345678901234567891", "1e-400", "1E400", "3e-324"]
)
def test_a_number_that_a_double_would_alter_is_found_wherever_it_stands(literal):
    for values in (literal, "7"), ("0.5", literal), ("[0.5]", f"[1,{literal}]"), ('{"a": 0.5}', f'{{"a":{literal}}}'):
        assert learned(*values).rounded_keys() == ["v"]


@pytest.mark.parametrize(
    "digits", ["1" * 400, "1" * 20 + ".", "." + "1" * 20, "." * 20, "1.2." * 9, "0." + "0" * 400 + "1"]
)
def test_digits_within_a_string_are_no_number(digits):
    assert learned('{"a": 0.5, "b": "x"}', f'{{"a": 0.5, "b": "{digits} "}}').rounded_keys() == []


def test_only_a_lone_surrogate_and_a_key_whose_values_differ_are_losses():
    assert learned('"a"', r'"\ud83d\ude00 \\ud83d"', '"a", "v": "a"').found.losses == {}
    parser, head = JsonParser(ReadOptions()), b'{"v": "a"}\n' * 3
    content = head + b'{"v": "b"}\n{"v": 1, "v": true}\n{"\\udc00": 1}\n'
    list(parser.read(Piece("a.json", "a.json", len(content), start=len(head)), pa.py_buffer(content)))
    assert parser.found.losses == {"a key with two values": ("a.json", 5), "half of a surrogate pair": ("a.json", 6)}


def test_arrow_parses_lines_whose_types_are_known():
    parser, content = (
        JsonParser(ReadOptions()),
        '{"a": [0.30000000000000004], "c": null, "d": true, "e": 1, "f": "x"}\r\n',
    )
    parsed(parser, content * 2)
    assert [isinstance(records, pa.Array) for rows, records in parsed(parser, content) if len(rows)] == [True]
    assert parser.schema().field("a").type == pa.list_(pa.float64())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": 1}\n{"a": "secret\n{"a": 3}', "line 2 is not valid JSON"),
        ('{"a": 1}\n\n{"a": "secret",', "line 3 is cut short"),
        ('{"a": 1} secret', "line 1 is not a JSON object"),
        ('{"a": 1}\nnull\n', "line 2 is not a JSON object"),
        ('["secret"]', "line 1 is not a JSON object"),
        ('[{"a": "secret"},\n', "never closed"),
        ('{"a":' * 2000, "nested too deeply|cut short"),
    ],
    ids=range(7),
)
def test_a_malformed_file_is_refused_by_name_and_line_without_its_text(content, cause):
    with pytest.raises(InputError, match=f"a.json.*({cause})") as refusal:
        records_of(content)
    assert "secret" not in str(refusal.value)


def test_broken_lines_are_skipped_on_request():
    content = '{"a": 1}\n{"a": \n{"a": 3}\nnonsense\n{"a": 5}'
    assert rows_of(content, "mode=DROPMALFORMED") == [{"a": n} for n in (1, 3, 5)]


def test_a_changed_record_keeps_the_spelling_of_its_other_values():
    parser, record = JsonParser(ReadOptions()), '{"p":1.50, "doc": {"text": "old", "q": "\\u00e9"},"text":1e3}\r\n'
    parsed(parser, record)
    changed = parser.with_values(record, {("doc", "text"): 'né"', ("copies",): 2})
    assert changed == '{"p":1.50, "doc": {"text": "né\\"", "q": "\\u00e9"},"text":1e3, "copies": 2}\r\n'
