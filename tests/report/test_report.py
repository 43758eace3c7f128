import csv
import json
import random
import re
import shutil
from itertools import groupby
from pathlib import Path

import networkx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import pair_confusion_matrix

from tests.reference import link_graph, words


def review_of(output):
    with open(output / "review.csv", encoding="utf-8-sig", newline="") as sheet:
        return list(csv.DictReader(sheet))


def sweep_in(printed):
    lines = re.findall(r"^ *([\d.]+)((?: +(?:-?\d\.\d{4}|-)){4})", printed, re.MULTILINE)
    return {float(threshold): [None if x == "-" else float(x) for x in metrics.split()] for threshold, metrics in lines}


def written(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def test_a_report_adds_two_files_changes_none_and_prints_no_text(reported):
    assert {path: path.read_bytes() for path in reported.before} == reported.before
    assert {path.name for path in reported.output.iterdir()} == {
        *("clusters", "pairs", "summary.json"),
        *("report.html", "review.csv"),
    }
    assert "w9000" not in reported.printed
    assert "check: started" not in reported.printed


def test_the_review_sheet_has_each_cluster_on_adjacent_lines_the_weakest_first(reported):
    lines = review_of(reported.output)
    assert {line["id"].lstrip("'"): line["keep"] == "true" for line in lines} == {
        member["id"]: member["keep"] for member in reported.clusters
    }
    clusters = [list(members) for _, members in groupby(lines, lambda line: line["cluster_id"])]
    assert len(clusters) == len({member["cluster_id"] for member in reported.clusters})
    weakest = [min(float(line["similarity"] or 1) for line in members) for members in clusters]
    assert weakest == sorted(weakest)
    for line in lines:
        if line["keep"] == "true":
            keeper = line["id"]
        assert line["duplicate_of"] in ("", keeper)
        assert line["text"].lstrip("'") == reported.rows[line["id"].lstrip("'")]


def test_a_formula_stays_text_in_the_review_sheet(reported):
    cells = [cell for line in review_of(reported.output) for cell in line.values()]
    assert {"'=1+1", "'" + reported.rows["formula"]} <= set(cells)
    assert not any(cell.startswith("=") for cell in cells)


def test_accuracy_at_each_threshold_is_scikit_learns_on_brute_force_clusters(reported):
    sweep, links = sweep_in(reported.printed), link_graph(reported.plain)
    assert list(sweep) == [round(0.8 + 0.02 * step, 2) for step in range(11)]
    assert len({tuple(metrics) for metrics in sweep.values()}) > 5
    for threshold, metrics in sweep.items():
        graph = networkx.Graph((a, b) for a, b, score in links.edges(data="similarity") if score >= threshold)
        cluster = {row: min(members) for members in networkx.connected_components(graph) for row in members}
        true, found = list(reported.labels.values()), [cluster.get(row, row) for row in reported.labels]
        (_, wrong), (missed, right) = pair_confusion_matrix(true, found)
        expected = right / (right + wrong), right / (right + missed), 2 * right / (2 * right + wrong + missed)
        assert metrics == pytest.approx([*expected, adjusted_rand_score(true, found)], abs=5.1e-5), threshold
    assert "not in the input: 1 labelled id." in reported.printed


@pytest.fixture
def copied(reported, tmp_path):
    return shutil.copytree(reported.output, tmp_path / "out")


def test_a_moved_input_is_checked_and_a_short_review_keeps_its_keepers(reported, copied, command, tmp_path):
    pq.write_table(reported.table, tmp_path / "moved.parquet")
    status, printed = command("report", copied, "--input", tmp_path / "moved.parquet", "--review-rows", 30)
    assert status == 0 and "edited" not in printed
    lines = review_of(copied)
    assert f"holds {len(lines)} of {len(reported.clusters)} rows" in printed and 28 < len(lines) <= 30
    assert {line["duplicate_of"] for line in lines} <= {"", *(line["id"] for line in lines)}


def test_a_result_of_the_first_release_is_measured_again_by_the_rules_of_its_day(command, tmp_path):
    """Commit c6ebe18 wrote it, taking no sign for a token, and recorded a password among its settings."""
    fixtures = Path(__file__).parent / "fixtures"
    output, moved = shutil.copytree(fixtures / "result", tmp_path / "out"), ("--input", fixtures / "rows.parquet")
    status, printed = command("report", output, *moved)
    assert status == 0 and "the same score for every match" in printed
    assert [line["text"] for line in review_of(output)] == ["owes -250", "owes 250"]
    printed = command("explain", output, 1, 2, *moved)[1]
    assert "Rows 1 and 2 match.\nTheir similarity is 1.0000" in printed
    assert "hunter2" not in (output / "report.html").read_text()


def test_an_input_that_has_changed_is_refused_and_the_old_report_stays(reported, copied, command, tmp_path):
    edited = reported.rows | {"formula-copy": reported.rows["formula"] + " more"}
    written(tmp_path / "edited.parquet", id=list(edited), text=list(edited.values()))
    pq.write_table(reported.table.slice(1), tmp_path / "shorter.parquet")
    for name, cause in {"edited": "1 of ", "shorter": f"not {len(edited)}", "absent": "If it has moved"}.items():
        status, printed = command("report", copied, "--input", tmp_path / f"{name}.parquet")
        assert status == 2 and cause in printed and "--input" in printed
    assert (copied / "report.html").read_bytes() == (reported.output / "report.html").read_bytes()
    assert not (copied / "_neardup").exists()


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("id,label\nnobody,a\n", "has 1 labelled id, and none"),
        ("id,label\nrow1,a\nrow1,b\n", "id row1 in more than one cluster"),
        ("id,group\nrow1,a\n", "--label-column"),
    ],
)
def test_labels_that_cannot_be_used_are_refused(copied, command, tmp_path, labels, cause):
    (tmp_path / "labels.csv").write_text(labels)
    status, printed = command("report", copied, "--labels", tmp_path / "labels.csv")
    assert status == 2 and cause in printed


def test_a_folder_without_a_result_is_refused(command, tmp_path):
    status, printed = command("report", tmp_path)
    assert status == 2 and "summary.json" in printed


@pytest.mark.end_to_end
def test_a_containment_match_shows_both_sides_and_is_scored_against_true_references(command, tmp_path):
    pages = [words(0, 200), words(1000, 1200), words(2000, 2200), words(3000, 3200)]
    items = [words(50, 80), words(1172, 1202), words(2010, 2040)]
    source = written(tmp_path / "pages.parquet", id=[1, 2, 3, 4], text=pages)
    reference = written(tmp_path / "items.parquet", key=[b"\x0a", b"\x0b", b"\x0c"], question=items)
    labels = written(tmp_path / "labels.parquet", id=[1, 2, 3, 4], label=["0a", "0b", None, "0c"])
    naming = "--reference-column", "question", "--reference-id-column", "key"
    assert command("match", source, reference, tmp_path / "out", "--containment", *naming)[0] == 0
    moved = reference.rename(tmp_path / "moved.parquet")
    status, printed = command("report", tmp_path / "out", "--labels", labels, "--reference", moved)
    assert status == 0, printed
    assert [list(line.values()) for line in review_of(tmp_path / "out")][:2] == [
        ["0b", "reference", "0b", "", items[1]],
        ["0b", "input", "2", f"{24 / 26:.6g}", pages[1]],
    ]
    assert sweep_in(printed)[0.8] == [0.6667, 0.6667, 0.6667, None]
    assert sweep_in(printed)[1] == [0.5, 0.3333, 0.4, None]
    assert "the lowest threshold that this run could see" in printed

    def explained(*ids):
        return command("explain", tmp_path / "out", *ids, "--reference", moved)[1]

    assert "Row 2 matches reference row 0b.\nTheir containment is 0.9231" in explained(2)
    assert "Row 4 has no match" in explained(4)
    assert "did not match: they are too unlike.\nTheir containment is 0.0000" in explained(2, "0a")
    assert "Reference row 0a is the match of 1 input row: 1 (1.0000)" in explained("0a")
    assert "the reference has no row with the id 0f" in explained(2, "0f")


def test_a_distance_is_weakest_where_it_is_greatest_and_another_column_can_be_shown(command, tmp_path):
    chance = random.Random(1)
    far, near = chance.getrandbits(63), chance.getrandbits(63)
    source = written(tmp_path / "in.parquet", id=[1, 2, 9, 10], bits=[near, near ^ 1, far, far ^ 7], name=list("abcd"))
    labels = written(tmp_path / "labels.parquet", id=[1, 2, 9, 10], label=[1, 1, 2, 3])
    assert command("dedup", source, tmp_path / "out", "--method=hamming", "--column=bits", "--max-distance=3")[0] == 0
    status, printed = command("report", tmp_path / "out", "--show", "name", "--labels", labels)
    assert status == 0, printed
    lines = [(line["name"], line["distance"]) for line in review_of(tmp_path / "out")]
    assert lines == [("c", ""), ("d", "3"), ("a", ""), ("b", "1")]
    assert {threshold: metrics[0] for threshold, metrics in sweep_in(printed).items()} == {3: 0.5, 2: 1, 1: 1, 0: None}
    printed = command("explain", tmp_path / "out", 2, 9)[1]
    assert f"Their distance is {(near ^ 1 ^ far).bit_count()}, which is over the max distance of 3." in printed


def test_a_stores_results_are_shown_by_id_and_say_why(command, tmp_path):
    source = written(tmp_path / "in.parquet", id=[1, 2, 3], text=[words(0, 50), words(0, 51), words(90, 99)])
    assert command("update", source, tmp_path / "store", tmp_path / "out", "--batch-id", "a")[0] == 0
    status, printed = command("report", tmp_path / "out")
    assert status == 0 and "A store holds no text" in printed
    assert [(line["id"], line["duplicate_of"]) for line in review_of(tmp_path / "out")] == [("1", ""), ("2", "1")]
    status, printed = command("report", tmp_path / "out", "--labels", source)
    assert status == 2 and "export" in printed
    for path in (tmp_path / "out", tmp_path / "store"):
        assert f"Their similarity is {46 / 47:.4f}" in command("explain", path, 2)[1]
        printed = command("explain", path, 3, 1)[1]
        assert "Rows 3 and 1 did not match: they are too unlike." in printed and "Row 3 is kept" in printed
    assert "the store has no row with the id 4" in command("explain", tmp_path / "store", 4)[1]


def test_signatures_give_a_report_with_estimates_and_no_text(command, tmp_path):
    source = written(tmp_path / "in.parquet", id=[1, 2, 3], text=[words(0, 50), words(0, 51), words(90, 99)])
    (tmp_path / "salt").write_text("0123456789abcdef" * 4)
    assert command("sign", source, tmp_path / "signed", "--salt-file", tmp_path / "salt")[0] == 0
    assert "compares no rows" in command("report", tmp_path / "signed")[1]
    assert command("dedup", tmp_path / "signed", tmp_path / "out")[0] == 0
    status, printed = command("report", tmp_path / "out")
    assert status == 0 and "ids alone" in printed
    assert list(review_of(tmp_path / "out")[1]) == ["cluster_id", "id", "keep", "duplicate_of", "estimate"]
    assert "Rows 1 and 2 match.\nTheir estimate is 0.9" in command("explain", tmp_path / "out", 1, 2)[1]


def test_a_chat_with_computed_columns_and_generated_ids_is_shown_as_it_was_compared(command, tmp_path):
    def chat(question):
        return [{"role": "system", "content": "be brief"}, {"role": "user", "content": question}]

    lines = [
        {"id": 1, "messages": chat(words(0, end)), "url": f"{site}/x"}
        for end, site in ((50, "a"), (51, "a"), (50, "b"))
    ]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    options = "--column=messages", "--generate-ids", "--select=split(url, '/')[0] AS site", "--within=site"
    assert command("dedup", tmp_path / "in.jsonl", tmp_path / "out", *options)[0] == 0
    assert command("report", tmp_path / "out")[0] == 0
    kept, dropped = review_of(tmp_path / "out")
    assert (kept["messages"], dropped["messages"]) == (words(0, 50), words(0, 51))
    elsewhere = kept["id"][:-1] + str(int(kept["id"][-1]) + 2)
    assert "they differ in site, and --within" in command("explain", tmp_path / "out", kept["id"], elsewhere)[1]


def test_a_withheld_read_option_is_asked_for_and_reaches_no_file(reported, copied, command):
    summary = json.loads((copied / "summary.json").read_text())
    summary["settings"]["read_option"] = ["fs.password=***"]
    (copied / "summary.json").write_text(json.dumps(summary))
    for arguments in (["report", copied], ["explain", copied, 12]):
        status, printed = command(*arguments)
        assert status == 2 and "--read-option fs.password=VALUE" in printed
        status, printed = command(*arguments, "--read-option", "fs.password=hunter2")
        assert status == 0 and "hunter2" not in printed
    assert b"hunter2" not in (copied / "report.html").read_bytes()


@pytest.mark.end_to_end
def test_the_passages_of_a_trim_are_counted_although_their_cuts_differ_at_the_ends(command, tmp_path):
    footer, quote = words(0, 200), f"né {words(500, 560)}"
    texts = [f"é{number} {'with' if number % 2 else 'and'} {footer}" for number in range(7)] + [f"x {quote} y", quote]
    source = written(tmp_path / "in.parquet", id=list(range(9)), text=texts)
    assert command("trim", source, tmp_path / "out")[0] == 0
    assert command("report", tmp_path / "out", "--input", shutil.copy(source, tmp_path / "copy.parquet"))[0] == 0
    assert re.findall(r"<b>(\d+) cuts?</b>", (tmp_path / "out/report.html").read_text()) == ["6", "1"]
    lines = review_of(tmp_path / "out")
    assert {line["id"]: line["before"] + line["cut"] + line["after"] for line in lines} == {
        str(number): texts[number] for number in (1, 2, 3, 4, 5, 6, 8)
    }
    assert "Row 3 is trimmed: 201 of its 202 tokens" in command("explain", tmp_path / "out", 3)[1]
    printed = command("explain", tmp_path / "out", 8)[1]
    assert "Row 8 is dropped: 61 of its 61" in printed and f'repeat row 7: "{quote}"' in printed
    written(source, id=list(range(9)), text=[f" {text}" for text in texts])
    assert "places of its cuts may be wrong" in command("report", tmp_path / "out")[1]
