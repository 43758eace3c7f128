import random
import re
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neardup
from neardup import cli
from tests.reference import link_graph, tangled_texts, words


def estimates_in(printed):
    lines = re.findall(
        r"^ *([\d.]+|copies) +([\d,]+) +([\d,]+) +\S+%", printed.partition("Rows dropped")[2], re.MULTILINE
    )
    return {threshold: (int(rows.replace(",", "")), int(margin.replace(",", ""))) for threshold, rows, margin in lines}


def written(folder, **columns):
    rows = len(next(iter(columns.values())))
    pq.write_table(pa.table({"id": pa.array(range(rows), pa.int64()), **columns}), folder / "in.parquet")
    return folder / "in.parquet"


def test_a_plan_needs_no_pyspark_and_explains_a_given_choice():
    script = "import sys; sys.modules['pyspark'] = None; from neardup.cli import main; main()"
    arguments = ["plan", "--bands", "16", "--rows-per-band", "8", "--hashes", "128"]
    printed = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    ).stdout
    assert re.search(rf"0\.7 +{1 - (1 - 0.7**8) ** 16:.1%}", printed) and "under --recall 0.99" in printed
    for bands, rows, character in ((8, 16, "strict"), (16, 8, "balanced"), (32, 4, "permissive")):
        assert re.search(rf"{bands} +{rows} +{(1 / bands) ** (1 / rows):.2f} .* {character}", printed)


@pytest.mark.parametrize(
    "options",
    [
        "--threshold 1",
        "--threshold 0.1",
        "--method superminhash --preset records",
        "--method simhash",
        "--method hamming --max-distance 0 --hashes 7",
        "--method cosine --hashes 256",
        "--method euclidean --max-distance 0.03",
    ],
)
def test_every_method_has_a_curve_that_meets_the_recall_at_its_threshold(options, capsys):
    assert cli.run(["plan", *options.split()]) == 0
    (chance,) = re.findall(r"([\d.]+)% .*< (?:threshold|max distance)", capsys.readouterr().out)
    assert float(chance) >= 99


def test_with_every_row_in_the_sample_the_estimate_follows_from_brute_force_neighbours(command, tmp_path):
    texts = tangled_texts(random.Random(2), 120)
    status, printed = command("plan", written(tmp_path, text=texts), "--hide-text")
    assert status == 0 and "w1" not in printed
    for threshold in ("0.6", "0.7", "0.8", "0.85", "0.9", "0.95", "copies"):
        graph = link_graph(dict(enumerate(texts)), 1 if threshold == "copies" else float(threshold))
        assert estimates_in(printed)[threshold] == (pytest.approx(sum(d / (d + 1) for _, d in graph.degree), abs=1), 0)


def test_a_small_sample_weighs_pairs_and_huge_clusters_alike_and_finds_the_hot_bucket(command, tmp_path):
    pairs = [words(100 * n, 100 * n + 40 + extra) for n in range(3000) for extra in (0, 2)]
    near_copies = [f"[red]\x1b[2J {words(-60, 0)} x{n}" for n in range(3000)]
    lone = [f"lone row {n}" for n in range(9000)]
    # The same text in two scopes is no duplicate.
    scoped = [f"in both scopes {n // 2}" for n in range(2000)]
    texts, scopes = pairs + near_copies + lone + scoped, [0] * 18_000 + [0, 1] * 1000
    status, printed = command("plan", written(tmp_path, text=texts, scope=scopes), "--within=scope", "--sample=1000")
    assert status == 0
    rows, margin = estimates_in(printed)["0.8"]
    assert abs(rows - (3000 + 2999)) < 1.5 * margin < 800
    assert estimates_in(printed)["copies"][0] == 0
    assert re.search(r"[23],\d{3} .* \[red\] \[2J w-60", printed) and "\x1b" not in printed


def test_vectors_are_planned_too(command, tmp_path):
    chance = random.Random(3)
    vectors = [[chance.gauss(0, 1) for _ in range(32)] for _ in range(50)]
    vectors += [[number + 0.01 for number in vector] for vector in vectors[:20]] + [None]
    status, printed = command("plan", written(tmp_path, vector=vectors), "--method=cosine", "--column=vector")
    assert status == 0 and estimates_in(printed)["0.95"] == (20, 0)


def test_an_input_with_nothing_to_compare_says_so(command, tmp_path):
    status, printed = command("plan", written(tmp_path, text=[None, "", "..."]))
    assert status == 0 and "3 rows, and none in the sample has anything to compare" in printed


def test_the_function_gives_estimates_and_shows_text_as_text_and_predicts_the_scratch(frame, tmp_path):
    texts = [f"<b>{words(100 * (row // 2), 100 * (row // 2) + 60 + row % 2)}" for row in range(3000)]
    plan = neardup.plan(frame(texts))
    assert [each.rows for each in plan.estimate.dropped if each.threshold == 0.8] == [pytest.approx(1500)]
    assert "Rows dropped" in str(plan) and "&lt;b&gt;w" in plan._repr_html_() and "<b>" not in plan._repr_html_()
    with neardup.dedup(frame(texts), scratch=str(tmp_path)):
        written = sum(file.stat().st_size for file in tmp_path.rglob("*.parquet"))
    assert written / 2 < plan.estimate.cost.scratch_bytes < written * 2


def test_a_match_is_planned_from_the_neighbours_in_the_reference(command, tmp_path):
    texts = tangled_texts(random.Random(4), 120)
    (tmp_path / "reference").mkdir()
    source, reference = written(tmp_path, text=texts[:50]), written(tmp_path / "reference", body=texts[50:])
    status, printed = command("plan", source, "--against", reference, "--reference-column=body")
    for threshold in ("0.7", "0.8", "0.9", "copies"):
        graph = link_graph(dict(enumerate(texts)), 1 if threshold == "copies" else float(threshold))
        matched = sum(any(other >= 50 for other in graph[row]) for row in range(50) if row in graph)
        assert estimates_in(printed.replace("Rows matched", "Rows dropped"))[threshold] == (matched, 0)
    assert status == 0 and "name one with --against" in command("plan", source, "--containment")[1]


def test_the_scratch_of_a_containment_is_predicted(frame, tmp_path):
    pages, items = (frame([words(100 * row, 100 * row + size) for row in range(2000)]) for size in (90, 30))
    plan = neardup.plan(pages, against=items, containment=True)
    with neardup.match(pages, items, containment=True, scratch=str(tmp_path)):
        written = sum(file.stat().st_size for file in tmp_path.rglob("*.parquet"))
    assert written / 2 < plan.estimate.cost.scratch_bytes < written * 2 and "Scratch: about" in str(plan)
