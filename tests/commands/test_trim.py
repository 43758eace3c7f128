import json

import pyarrow as pa
import pyarrow.parquet as pq

from tests.text_reference import words

FOOTER = words(1000, 1050)


def test_trim_publishes_kept_spans_and_a_summary(command, tmp_path):
    texts = [f"{words(0, 9)}. {FOOTER}", f"{words(100, 200)} ({FOOTER}) Grüße", f"{FOOTER}!", f"so {FOOTER}", None]
    pq.write_table(pa.table({"id": [1, 2, 3, 4, 5], "text": texts, "tag": list("abcde")}), tmp_path / "in.parquet")
    arguments = "trim", tmp_path / "in.parquet", tmp_path / "out", "--drop-over", 0.9

    status, message = command(*arguments, "--max-drop-fraction", 0.4)
    assert status == 2
    assert "151 of 311 tokens" in message
    assert not (tmp_path / "out").exists()

    status, printed = command(*arguments)
    assert status == 0
    assert "1 trimmed, 2 dropped. 150 of 311 tokens" in printed
    assert pq.read_table(tmp_path / "out/kept").sort_by("id").to_pydict() == {
        "id": [1, 2, 5],
        "text": [texts[0], f"{words(100, 200)} (\n) Grüße", None],
        "tag": ["a", "b", "e"],
    }
    spans = pq.read_table(tmp_path / "out/spans").sort_by("id").to_pylist()
    assert [list(span) for span in spans] == [["id", "start", "end", "source_id"]] * 3
    assert [(texts[span["id"] - 1][span["start"] : span["end"]], span["source_id"]) for span in spans] == [
        (FOOTER, 1)
    ] * 3
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    figures = {"rows": 5, "empty_rows": 1, "kept": 3, "tokens_cut": 150, "tokens_kept": 160, "rows_trimmed": 1}
    assert figures.items() <= summary.items()


def test_counts_of_one_are_in_the_singular(command, tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "text": ["so so", None]}), tmp_path / "in.parquet")
    printed = command("trim", tmp_path / "in.parquet", tmp_path / "out", "--min-tokens", 1)[1]
    assert "1 of 2 tokens (50.0%) is cut, in 1 place.\n1 row has nothing to compare, and is kept." in printed


def test_against_cuts_every_copy_of_a_reference_and_nothing_else(command, tmp_path):
    rows = [{"id": number, "text": f"{words(0, 60)} {FOOTER}"} for number in (1, 2)]
    untouched = '{ "text" : "caf\\u00e9", "id" : 3 }'
    (tmp_path / "in.jsonl").write_text("\n".join([*map(json.dumps, rows), untouched]))
    (tmp_path / "questions.csv").write_text(f"name,question\nq1,{FOOTER}\n")
    reference = (
        "--against",
        tmp_path / "questions.csv",
        "--reference-column",
        "question",
        "--reference-id-column",
        "name",
    )
    assert command("trim", tmp_path / "in.jsonl", tmp_path / "out", *reference, "--kept-format", "same")[0] == 0
    *trimmed, last = (tmp_path / "out/kept/in.jsonl").read_text().splitlines()
    assert list(map(json.loads, trimmed)) == [{"id": number, "text": f"{words(0, 60)} "} for number in (1, 2)]
    assert last == untouched
    assert pq.read_table(tmp_path / "out/spans")["source_id"].to_pylist() == ["q1"] * 2
