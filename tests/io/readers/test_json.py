import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neardup.errors import InputError
from neardup.io.readers.decoding import Decoding
from neardup.io.readers.json import JsonParser, widened

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a"}]\n\\上')
keys = st.sampled_from("abc")
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=5)
objects = st.lists(st.dictionaries(keys, values), max_size=4)


def parse(content, drops_malformed=False):
    parser = JsonParser(Decoding(None, "strict"), False, drops_malformed)
    lines = [line + b"\n" for line in content.encode().split(b"\n")]
    return [json.loads(record) for record in parser.records("a.json", lines)]


@given(objects, st.sampled_from([None, 2]), st.sampled_from(["\n", "\r\n\n", ""]))
def test_every_object_is_found_in_any_layout(records, indent, between):
    assert parse(between.join(json.dumps(record, indent=indent) for record in records)) == records
    assert parse(json.dumps(records, indent=indent, ensure_ascii=False)) == records


@given(values, values, values)
def test_types_do_not_depend_on_how_rows_fall_into_tasks(first, second, third):
    in_one_task = widened(widened(widened(None, first), second), third)
    in_two_tasks = widened(widened(None, third), widened(widened(None, second), first))
    assert json.dumps(in_one_task, sort_keys=True) == json.dumps(in_two_tasks, sort_keys=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": 1}\n{"a": "secret\n{"a": 3}', "line 2 is not valid JSON"),
        ('{"a": 1}\n\n{"a": "secret",', "line 3 is cut short"),
        ('{"a": 1} secret', "line 1 is not a JSON object"),
        ('["secret"]', "line 1 is not a JSON object"),
        ('[{"a": "secret"},\n', "never closed"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_malformed_file_is_refused_by_name_and_line_without_its_text(content, cause):
    with pytest.raises(InputError, match=f"a.json.*{cause}") as refusal:
        parse(content)
    assert "secret" not in str(refusal.value)


def test_broken_lines_are_skipped_on_request():
    assert parse('{"a": 1}\n{"a": \n{"a": 3}\nnonsense\n{"a": 5}', drops_malformed=True) == [
        {"a": n} for n in (1, 3, 5)
    ]


@pytest.mark.end_to_end
def test_values_keep_their_exact_value_across_files_and_types(save, read, tmp_path):
    first = {"id": 2**53, "mixed": 2**53 + 1, "huge": 2**64, "n": 1, "doc": {"tags": []}, "http": {"A": "x"}}
    second = {"id": 2**53 + 1, "mixed": 0.5, "huge": 1, "n": 1.5, "doc": {"tags": ["a"]}, "http": {"a": "y"}}
    save("a.jsonl.gz", json.dumps(first))
    save("b.json", json.dumps([second], indent=2).encode("utf-16"))
    assert read(tmp_path) == [first | {"mixed": str(2**53 + 1), "huge": Decimal(2**64)}, second | {"mixed": "0.5"}]


def test_a_lone_surrogate_or_a_nul_does_not_end_the_job(save, read):
    path = save("a.jsonl", '{"id": 7, "text": "a \\ud83d b"}\n{"id": "007", "text": "a\\u0000\\ud83d\\ude00"}')
    assert read(path) == [{"id": "007", "text": "a\0😀"}, {"id": "7", "text": "a ? b"}]


@pytest.mark.end_to_end
def test_a_string_of_over_twenty_million_characters_is_read(save, open_input):
    rows = open_input(save("a.jsonl.gz", json.dumps({"text": "x" * 20_100_000}))).rows
    assert rows.selectExpr("id", "length(text)").collect() == [("a.jsonl.gz#000000000001", 20_100_000)]


def test_keys_that_differ_only_in_case_are_refused(save, read):
    with pytest.raises(InputError, match='"Text" and "text"'):
        read(save("a.jsonl", '{"text": "a"}\n{"Text": "b"}'))


def test_a_file_with_no_records_has_no_rows(save, open_input):
    rows = open_input(save("a.jsonl", "")).rows
    assert (rows.columns, rows.collect()) == (["id", "text"], [])
