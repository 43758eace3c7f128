import csv
import random
import re
import shutil
from itertools import groupby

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
    return {float(limit): [None if x == "-" else float(x) for x in figures.split()] for limit, figures in lines}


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
    assert "moved or rewritten" not in reported.printed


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
    assert len({tuple(figures) for figures in sweep.values()}) > 5
    for threshold, figures in sweep.items():
        graph = networkx.Graph((a, b) for a, b, score in links.edges(data="similarity") if score >= threshold)
        cluster = {row: min(members) for members in networkx.connected_components(graph) for row in members}
        true, found = list(reported.labels.values()), [cluster.get(row, row) for row in reported.labels]
        (_, wrong), (missed, right) = pair_confusion_matrix(true, found)
        expected = right / (right + wrong), right / (right + missed), 2 * right / (2 * right + wrong + missed)
        assert figures == pytest.approx([*expected, adjusted_rand_score(true, found)], abs=5.1e-5), threshold
    assert "1 labelled ids are not in the input" in reported.printed


@pytest.fixture
def copied(reported, tmp_path):
    return shutil.copytree(reported.output, tmp_path / "out")


def test_a_moved_input_is_checked_and_a_short_review_keeps_its_keepers(reported, copied, command, tmp_path):
    pq.write_table(reported.table, tmp_path / "moved.parquet")
    status, printed = command("report", copied, "--input", tmp_path / "moved.parquet", "--review-rows", 30)
    assert status == 0 and "the same score for every match" in printed
    lines = review_of(copied)
    assert f"holds {len(lines)} of {len(reported.clusters)} rows" in printed and 28 < len(lines) <= 30
    assert {line["duplicate_of"] for line in lines} <= {"", *(line["id"] for line in lines)}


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
        ("id,label\nnobody,a\n", "none of the 1 labelled ids"),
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
    assert {limit: figures[0] for limit, figures in sweep_in(printed).items()} == {3: 0.5, 2: 1, 1: 1, 0: None}


def test_a_stores_results_are_shown_by_id_and_say_why(command, tmp_path):
    source = written(tmp_path / "in.parquet", id=[1, 2, 3], text=[words(0, 50), words(0, 51), words(90, 99)])
    assert command("update", source, tmp_path / "store", tmp_path / "out", "--batch-id", "a")[0] == 0
    status, printed = command("report", tmp_path / "out")
    assert status == 0 and "A store holds no text" in printed
    assert [(line["id"], line["duplicate_of"]) for line in review_of(tmp_path / "out")] == [("1", ""), ("2", "1")]
    status, printed = command("report", tmp_path / "out", "--labels", source)
    assert status == 2 and "export" in printed


def test_signatures_give_a_report_with_estimates_and_no_text(command, tmp_path):
    source = written(tmp_path / "in.parquet", id=[1, 2, 3], text=[words(0, 50), words(0, 51), words(90, 99)])
    (tmp_path / "salt").write_text("0123456789abcdef" * 4)
    assert command("sign", source, tmp_path / "signed", "--salt-file", tmp_path / "salt")[0] == 0
    assert "compares no rows" in command("report", tmp_path / "signed")[1]
    assert command("dedup", tmp_path / "signed", tmp_path / "out")[0] == 0
    status, printed = command("report", tmp_path / "out")
    assert status == 0 and "ids alone" in printed
    assert list(review_of(tmp_path / "out")[1]) == ["cluster_id", "id", "keep", "duplicate_of", "estimate"]
