"""JSON reaches kept/ as it was written, or is refused with a way that keeps it."""

import csv
import json

import pyarrow.parquet as pq
import pytest

from neardup.errors import InputError
from tests.files import write_rows

AMOUNT = "1234567890123456.78"


def as_written(folder):
    return sorted(line for path in folder.rglob("*.jsonl") for line in path.read_text().splitlines())


@pytest.mark.end_to_end
def test_a_number_that_no_double_holds_keeps_its_digits_and_other_floats_stay_doubles(save, kept):
    lines = [
        f'{{"id": 1, "text": "a", "sum": {AMOUNT}, "v": [0.1, 0.30000000000000004], "doc": {{"tiny": 1e-400}}}}',
        '{"id": 2, "text": "b", "sum": null, "v": [0.10000000000000001], "doc": null}',
        f'{{"id": 3, "text": "b", "sum": -{AMOUNT}, "v": [], "doc": null}}',
    ]
    save("in/a.jsonl", "\n".join(lines))
    options = {"fill_blanks": True, "where": "sum is null or abs(sum) > 0.5"}
    assert pq.read_table(kept({3: 2}, **options)).to_pylist() == [
        {"id": 1, "text": "a", "sum": AMOUNT, "v": [0.1, 0.1 + 0.2], "doc": {"tiny": "1e-400"}},
        {"id": 2, "text": "b", "sum": f"-{AMOUNT}", "v": [0.1], "doc": None},
    ]
    [cells] = kept({3: 2}, kept_format="csv", **options).glob("*.csv")
    assert [row["sum"] for row in csv.DictReader(cells.read_text().splitlines())] == [AMOUNT, f"-{AMOUNT}"]


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (r'"note": "secret \ud83d"', "half of a surrogate pair"),
        ('"d": {"k": "secret", "k": 2}', "a key with two values"),
    ],
)
def test_what_no_column_holds_is_refused_by_line_and_kept_as_json_lines(save, kept, member, cause):
    lines = ['{"id": 1, "text": "a"}', f'{{"id": 2, "text": "b", {member}}}', '{"id": 3, "text": "a"}']
    save("in/a.jsonl", "\n".join(lines))
    for kept_format in "parquet", "csv":
        with pytest.raises(InputError, match=f"line 2 of .*a.jsonl, which has {cause}.*jsonl or same") as refusal:
            kept({3: 1}, kept_format=kept_format)
        assert "secret" not in str(refusal.value)
    for kept_format in "jsonl", "same":
        assert as_written(kept({3: 1}, kept_format=kept_format)) == lines[:2]


def test_only_a_run_that_writes_kept_rows_is_refused_and_before_it_writes_anything(save, command, tmp_path):
    path = save("a.jsonl", '{"id": 1, "text": "a \\ud83d"}\n')
    status, message = command("update", path, tmp_path / "store", tmp_path / "out", "--batch-id", "1", "--write-kept")
    assert (status, "surrogate" in message, list(tmp_path.iterdir())) == (2, True, [path])
    ours = write_rows(tmp_path / "ours.parquet", ["a"])
    assert command("match", ours, path, tmp_path / "out", "--write-kept")[0] == 0


@pytest.mark.end_to_end
def test_json_lines_from_json_keep_each_spelling_and_absent_key_with_their_folders(save, kept):
    rows = [{"id": 1, "text": "a", "n": 7, "lang": "é/x"}, {"id": 2, "text": "a\nb", "n": 0.5}, {"id": 3, "text": "a"}]
    save("in/zip=007/a.json", json.dumps(rows, indent=2))
    save("in/zip=1/b.jsonl", '{"id": 4, "text": "c", "n": "007", "lang": "é/x", "x": NaN}\r\n')
    folder = kept({3: 1}, kept_format="jsonl", partition_by="LANG", copies_column="copies")
    assert {path.name: as_written(path) for path in folder.iterdir()} == {
        "lang=é%2Fx": [
            '{"id": 1, "text": "a", "n": 7, "zip": "007", "copies": 2}',
            '{"id": 4, "text": "c", "n": "007", "x": NaN, "zip": "1", "copies": 1}',
        ],
        "lang=__HIVE_DEFAULT_PARTITION__": ['{"id": 2, "text": "a\\nb", "n": 0.5, "zip": "007", "copies": 1}'],
    }


@pytest.mark.parametrize("kept_format", ["same", "jsonl"])
def test_a_filled_value_is_spelled_as_its_donor_has_it(save, kept, kept_format):
    others = '{"id": 1, "text": "z", "float": 0.5, "mixed": "x", "doc": {"other": 1}}'
    save("in/a.jsonl", f'{others}\n{{"id": 2, "text": "a", "float": null, "mixed": ""}}\n')
    save("in/b.json", f'[{{"id": 3, "text": "a", "float": 7, "mixed": 7, "doc": {{\n  "sum": {AMOUNT}\n}}}}]')
    assert as_written(kept({3: 2}, kept_format=kept_format, fill_blanks=True)) == [
        others,
        f'{{"id": 2, "text": "a", "float": 7, "mixed": 7, "doc": {{"sum": {AMOUNT}}}}}',
    ]


def test_what_trim_leaves_of_a_text_keeps_its_lone_surrogate(save, command, tmp_path):
    passage = " ".join(f"word{number}" for number in range(60))
    texts = [passage, f"why? half \ud83d of it\n{passage}"]
    path = save("a.jsonl", "".join(f"{json.dumps({'id': id, 'text': text})}\n" for id, text in enumerate(texts)))
    assert command("trim", path, tmp_path / "out", "--kept-format", "same")[0] == 0
    assert json.loads(as_written(tmp_path / "out")[1])["text"].strip() == "why? half \ud83d of it"
