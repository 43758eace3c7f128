import random
import unicodedata
import uuid

import networkx
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

import neardup
from neardup.engine import sizing
from neardup.rows import prepare as columns
from neardup.stages import candidates
from neardup.stages import cluster as components
from tests import reference
from tests.reference import as_verdicts, words

# Misses this rare cannot occur, so results must equal brute force.
CERTAIN = {"recall": 0.9999999}


def clusters_of(result):
    graph = networkx.Graph((line["id"], line["cluster_id"]) for line in result.clusters.collect())
    return sorted(sorted(members) for members in networkx.connected_components(graph))


SENTENCE = "Héllo wörld this is the one sentence"
HAN = "".join(map(chr, range(0x4E00, 0x4E00 + 300)))
# Each case is run apart from the others, by `within`. A case is its texts and its clusters, by position.
CASES = {
    "short texts": (["red kite", "blue whale", "red kite", "invoice paid"], [[0, 2]]),
    "no tokens": ([None, "", "   ", "?!", None, ""], []),
    "symbols": (["👍", "👎", "$100", "€100", "x < y", "x > y"], []),
    "digits": (["12;40;977;3;58;61", "85;2;310;44;9;70", "1.5 mg", "15 mg"], []),
    "marks": (["दिल", "दाल", "दल", "ปู", "ปี"], []),
    "forms": (
        [
            SENTENCE,
            SENTENCE.upper(),
            SENTENCE.replace(" ", "\t\u00a0"),
            unicodedata.normalize("NFD", SENTENCE),
            SENTENCE.replace("this", "ｔｈｉｓ"),
        ],
        [[0, 1, 2, 3, 4]],
    ),
    "no spaces": ([HAN, HAN[:150] + "龍" + HAN[151:]], [[0, 1]]),
    "at the threshold": ([words(0, 94), words(10, 104)], [[0, 1]]),
    "under the threshold": ([words(0, 104), words(12, 116)], []),
    "shared header": ([f"{words(0, 104)} {words(1000 * row, 1000 * row + 100)}" for row in range(1, 201)], []),
    "chain": ([words(0, 104), words(8, 112), words(16, 120)], [[0, 1, 2]]),
    "NUL": (["a\0b c", "a\0b c", "d\0"], [[0, 1]]),
}


@pytest.fixture(scope="module")
def cases(spark):
    rows = [
        (f"{name}/{place:03}", name, text) for name, (texts, _) in CASES.items() for place, text in enumerate(texts)
    ]
    result = neardup.dedup(spark.createDataFrame(rows, "id string, name string, text string"), within="name")
    return result, clusters_of(result), as_verdicts(result.clusters.collect())


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", CASES)
def test_texts_that_trip_other_tools_cluster_rightly(cases, name):
    found = [members for members in cases[1] if any(row.startswith(f"{name}/") for row in members)]
    assert found == [[f"{name}/{place:03}" for place in members] for members in CASES[name][1]]


def test_similarities_and_verdicts_of_the_cases_are_exact(cases):
    result, _, verdicts = cases
    assert [verdicts[f"forms/00{place}"][4] for place in range(5)] == [None, 1, 1, 1, 1]
    assert verdicts["no spaces/001"][4] == 291 / 301
    assert verdicts["at the threshold/001"][4] == 0.8
    assert [verdicts[f"chain/00{place}"][2] for place in range(3)] == [True, False, True]
    assert result.summary["empty_rows"] == 6
    assert result.kept.count() == result.summary["kept"] == result.summary["rows"] - result.summary["dropped"]


def test_a_hub_does_not_hide_a_pair(frame):
    # One hash a band puts all three in a bucket.
    result = neardup.dedup(frame([words(0, 104), words(30, 134), words(31, 135)]), bands=8, rows_per_band=1)
    assert clusters_of(result) == [[2, 3]]


@pytest.fixture(scope="module")
def tangle():
    chance = random.Random(5)
    texts = dict(zip(chance.sample(range(10**6), 700), reference.tangled_texts(chance, 700)))
    return texts, reference.link_graph(texts)


@pytest.mark.end_to_end
def test_clusters_verdicts_and_pairs_equal_brute_force(frame, tangle):
    texts, graph = tangle
    result = neardup.dedup(frame(texts).repartition(5), keep="length(text) desc, id % 7", **CERTAIN)
    assert result.summary["hot_buckets"] > 0
    expected = reference.verdicts(graph, lambda row: (-len(texts[row]), row % 7, row))
    assert as_verdicts(result.clusters.collect()) == expected

    pairs = result.pairs.collect()
    assert all(a < b and graph[a][b]["similarity"] == similarity for a, b, similarity in pairs)
    assert len({(a, b) for a, b, _ in pairs}) == len(pairs)
    spanned = networkx.connected_components(networkx.Graph((a, b) for a, b, _ in pairs))
    assert sorted(map(sorted, spanned)) == clusters_of(result)


def test_every_path_for_large_input_gives_the_same_answer(frame, tangle, monkeypatch):
    texts, graph = tangle
    monkeypatch.setattr(candidates, "SLICE_WORDS", 1500)
    monkeypatch.setattr("neardup.stages.buckets.LARGEST_TESTED_BUCKET", 40)
    monkeypatch.setattr("neardup.rows.bloom.MOST_FILTER_WORDS", 256)
    monkeypatch.setattr(components, "MOST_EDGES_A_TASK", 100)
    monkeypatch.setattr("neardup.engine.sizing.BROADCAST_ROWS", 0)
    monkeypatch.setattr("neardup.engine.sizing.ONE_TASK_BYTES", 0)
    monkeypatch.setattr("neardup.io.workspace.FEW_BYTES", 0)
    monkeypatch.setattr("neardup.engine.sizing.PARTITION_BYTES", 200_000)
    assert as_verdicts(neardup.dedup(frame(texts), **CERTAIN).clusters.collect()) == reference.verdicts(graph)


def test_long_ids_do_not_go_through_the_driver(frame, monkeypatch):
    monkeypatch.setattr(sizing, "MOST_ROWS_UNMEASURED", 0)
    monkeypatch.setattr(sizing, "BROADCAST_TEXT_BYTES", 1000)
    ids = [f"{'long/' * 200}{row}" for row in range(3)]
    rows = frame(dict(zip(ids, [words(0, 104), words(1, 105), words(200, 300)])), "id string, text string")
    assert sizing.join_hint(rows.select(F.substring("id", 1, 300).alias("id")), 3) == "broadcast"
    assert sizing.join_hint(rows.select("id"), 3) == "merge"
    assert sorted(line["id"] for line in neardup.dedup(rows).kept.collect()) == [ids[0], ids[2]]


def test_the_same_pairs_are_missed_whatever_the_layout_or_the_hot_limit(frame, tangle, monkeypatch):
    texts, graph = tangle
    lossy = {"bands": 2, "rows_per_band": 12}
    first = neardup.dedup(frame(texts).coalesce(1), **lossy).clusters
    monkeypatch.setattr(candidates, "LARGEST_JOINED_BUCKET", 2)
    assert_df_equality(first, neardup.dedup(frame(texts).repartition(7), **lossy).clusters, ignore_row_order=True)
    assert as_verdicts(first.collect()) != reference.verdicts(graph)


def test_one_per_cluster_keeps_the_first_and_states_true_similarities(frame):
    texts = {1: words(0, 104), 2: words(8, 112), 3: words(16, 120), 4: words(16, 120), 700: "a", 800: "a", 900: "a"}
    result = neardup.dedup(frame(texts), one_per_cluster=True)
    assert as_verdicts(result.clusters.collect()) == {
        1: (1, 4, True, None, None),
        2: (1, 4, False, 1, 92 / 108),
        3: (1, 4, False, 1, 84 / 116),
        4: (1, 4, False, 1, 84 / 116),
        700: (700, 3, True, None, None),
        800: (700, 3, False, 700, 1),
        900: (700, 3, False, 700, 1),
    }
    assert min(line["similarity"] for line in result.pairs.collect()) >= 0.8


def test_one_of_three_copies_is_kept_under_the_other_options(frame):
    rows = [(row, "the same 3 words", "en", None if row == 900 else row) for row in (700, 800, 900)]
    rows += [(1, "the same 3 words", "en", -1)]
    options = {"keep": "at desc nulls first", "within": "lang", "where": "id > 1", "numbers_must_match": True}
    result = neardup.dedup(
        frame(rows, "id long, text string, lang string, at int"), threshold=1, unit="char", **options
    )
    assert [line["id"] for line in result.kept.collect()] == [900]


def test_numbers_must_match_parts_texts_that_differ_in_an_amount(frame):
    story = " ".join(f"word{chr(97 + number % 26)}{chr(97 + number // 26)}" for number in range(100))
    texts = [f"{story} paid 100 dollars", f"{story} paid 900 dollars", f"{story} paid 100 euros"]
    assert clusters_of(neardup.dedup(frame(texts), numbers_must_match=True)) == [[1, 3]]


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("bigint", [2**53, 2**53 + 1]),
        ("string", ["007", "7", str(uuid.UUID(int=2**127))]),
        ("binary", [b"\x00\xff", b"\xff"]),
    ],
)
def test_ids_keep_their_values_and_type(frame, kind, ids):
    result = neardup.dedup(frame([(row, "same") for row in ids], f"key {kind}, text string"), id_column="key")
    assert sorted((line["id"], line["cluster_id"]) for line in result.clusters.collect()) == [
        (row, ids[0]) for row in ids
    ]
    assert {dict(result.clusters.dtypes)[name] for name in ("id", "cluster_id", "duplicate_of")} == {kind}


@pytest.mark.end_to_end
def test_invalid_utf8_and_long_rows_do_not_end_the_job(frame):
    book = words(0, 40_000).encode()
    raw = frame(
        [b"caf\xff\xfe au lait", b"caf\xff\xfe au lait", book, None, b"preface " + book], "id long, text binary"
    )
    assert clusters_of(neardup.dedup(raw.withColumn("text", F.col("text").cast("string")))) == [[1, 2], [3, 5]]


def test_tags_and_nested_columns_are_compared(frame):
    rows = [(1, (["a b", "c"],)), (2, (["c", None, "a b", "c"],)), (3, (["a", "b c"],)), (4, ([],)), (5, (None,))]
    result = neardup.dedup(frame(rows, "ID int, doc struct<tags: array<string>>"), column="doc.tags")
    assert (clusters_of(result), result.summary["empty_rows"]) == ([[1, 2]], 2)


def test_records_match_on_their_fields_and_not_on_nulls(frame):
    rows = [
        (1, "Margaret Hamilton", "12 Draper Street, Cambridge", 1936),
        (2, "Margret Hamilton", "12 Draper Street Cambridge", 1936),
        (3, None, None, 1936),
        (4, None, None, 1936),
    ]
    people = frame(rows, "id int, name string, address string, born int")
    assert clusters_of(neardup.dedup(people, column=["name", "address", "born"])) == [[1, 2]]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ({1: "a"}, {"column": "body"}, 'no column "body". The columns are id, text'),
        ({1: "a"}, {"column": "id"}, '"id" is bigint, but minhash compares text'),
        ({1: "a"}, {"keep": "missing desc"}, "--keep 'missing' is not valid"),
        ({1: "a"}, {"where": "id >"}, "--where 'id >' is not valid"),
        ([(17, "a"), (17, "b"), (204, None), (204, None), (3, "c")], {}, r"repeats 2 values \(17, 204\)"),
        ([(None, "a"), (1, "b")], {}, '"id" is null in 1 row'),
        (["a", "a", "b"], {"max_drop_fraction": 0.3}, r"1 of 3 rows \(33.3%\) would be dropped"),
    ],
)
def test_faults_name_their_cause_and_leave_no_scratch(frame, tmp_path, rows, options, message):
    with pytest.raises(neardup.InputError, match=message):
        neardup.dedup(frame(rows), scratch=str(tmp_path), **options)
    assert not list(tmp_path.iterdir())


def test_a_row_over_the_size_limit_is_refused_by_id(frame, monkeypatch):
    monkeypatch.setattr(columns, "MAX_ROW_BYTES", 1 << 20)
    with pytest.raises(neardup.InputError, match="row with id 2 holds more than the limit of 1 MB"):
        neardup.dedup(frame(["short", "x" * (1 << 20) + "x"]))


def test_quadratic_input_stops_at_the_budget_with_advice(frame):
    chance = random.Random(0)
    texts = [" ".join(f"t{tag}" for tag in chance.sample(range(60), 51)) for _ in range(400)]
    with pytest.raises(neardup.InputError, match=r"over 1,000 comparisons.*--within"):
        neardup.dedup(frame(texts), ngram=1, max_comparisons=1000)


def test_input_that_changes_between_reads_is_refused(frame):
    unstable = F.udf(lambda: uuid.uuid4().hex).asNondeterministic()
    with pytest.raises(neardup.InputError, match="other rows when it was read again"):
        neardup.dedup(frame([words(0, 200)] * 2).withColumn("text", F.concat_ws(" ", "text", unstable())))


@pytest.mark.end_to_end
def test_runs_leave_no_trace_in_the_session_or_in_each_other(spark, frame, tmp_path):
    cached = frame(["one", "one"]).cache()
    spark.sparkContext.setJobDescription("mine")
    settings = spark.sql("set").collect()
    with (
        neardup.dedup(cached, scratch=str(tmp_path)) as first,
        neardup.dedup(frame(["b", "c", "c"]), scratch=str(tmp_path)) as second,
    ):
        assert (clusters_of(first), clusters_of(second)) == ([[1, 2]], [[2, 3]])
    assert spark.sql("set").collect() == settings
    assert spark.sparkContext.getLocalProperty("spark.job.description") == "mine"
    assert cached.storageLevel.useMemory and not list(tmp_path.iterdir())
    cached.unpersist()


@pytest.mark.parametrize("most_broadcast_rows", [100, -1])
def test_ids_that_a_collation_takes_for_equal_stay_apart(frame, monkeypatch, most_broadcast_rows):
    monkeypatch.setattr(sizing, "BROADCAST_ROWS", most_broadcast_rows)
    rows = frame({"aB": "same", "Ab": "same"}, "id string, text string").withColumn("id", F.collate("id", "UTF8_LCASE"))
    assert [line["id"] for line in neardup.dedup(rows).kept.collect()] == ["Ab"]
