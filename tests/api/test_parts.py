"""No one part of a row decides a match: `--preset texts`, and chats."""

import json
import random
from itertools import combinations

import networkx
import pytest

import neardup
from tests import reference
from tests.files import lines_of, summary_in
from tests.reference import words

PASSAGE, QUESTION, ANSWER = words(1000, 1400), words(0, 12), words(20, 35)
TASKS = "id long, instruction string, input string, output string"
COLUMNS = ["instruction", "input", "output"]


def least_similarity(a, b):
    parts = [(reference.shingles(ours), reference.shingles(theirs)) for ours, theirs in zip(a, b)]
    return min((reference.jaccard(*sets) for sets in parts if any(sets)), default=0)


def tangled_tasks(count):
    """Each column is drawn by itself from a few chains, so that most pairs agree in some columns only."""
    draw = random.Random(4)

    def text(length):
        start = 1000 * draw.randrange(2) + draw.randrange(length // 8)
        return draw.choice([None, " "]) if draw.random() < 0.1 else words(start, start + length)

    return {id: (text(30), text(200), text(40)) for id in range(count)}


@pytest.mark.end_to_end
@pytest.mark.parametrize("method", ["minhash", "superminhash"])
def test_texts_are_linked_where_their_least_similar_column_reaches_the_threshold(frame, method):
    tasks, graph = tangled_tasks(600), networkx.Graph()
    for a, b in combinations(tasks, 2):
        if (similarity := least_similarity(tasks[a], tasks[b])) >= 0.8:
            graph.add_edge(a, b, similarity=similarity)
    rows = frame([(id, *texts) for id, texts in tasks.items()], TASKS)
    with neardup.dedup(rows, column=COLUMNS, method=method, recall=0.9999999) as result:
        assert result.summary["hot_buckets"] and result.summary["settings"]["preset"] == "texts"
        assert reference.as_verdicts(result.clusters.collect()) == reference.verdicts(graph)


def test_a_match_of_texts_finds_each_rows_best(frame):
    tasks = tangled_tasks(600)
    ours, theirs = (frame([(id, *tasks[id]) for id in range(side, 600, 2)], TASKS) for side in (0, 1))
    best = {a: max((least_similarity(tasks[a], tasks[b]), -b) for b in range(1, 600, 2)) for a in range(0, 600, 2)}
    with neardup.match(ours, theirs, column=COLUMNS, recall=0.9999999) as result:
        found = {row.id: (row.similarity, -row.reference_id) for row in result.matches.collect()}
    assert found == {id: match for id, match in best.items() if match[0] >= 0.8}


def test_pairs_with_every_column_at_the_threshold_are_found_as_often_as_promised():
    index, pairs = neardup.Index(preset="texts", ngram=1), 2000

    def row(number, shift):
        return [words(start + shift, start + shift + 45) for start in range(1000 * number, 1000 * number + 600, 100)]

    index.add_many(range(pairs), [row(number, 0) for number in range(pairs)])
    assert sum(index.query(row(number, 5)) == [(number, 0.8)] for number in range(pairs)) >= 0.99 * pairs


def test_rows_that_share_all_but_one_part_are_no_candidates(frame):
    rows = frame([(id, PASSAGE, QUESTION, words(2000 + 20 * id, 2020 + 20 * id)) for id in range(3000)], TASKS)
    with neardup.dedup(rows, column=COLUMNS) as result:
        assert [result.summary[name] for name in ("candidates", "hot_buckets", "dropped")] == [0, 0, 0]


SENTENCES = "It was a long night, and nobody slept. " * 12
TRACKS = " | ".join(f"Song Number {number}" for number in range(30))


@pytest.mark.parametrize(
    ("row", "options", "preset"),
    [
        ({"prompt": "Add 2 and 2", "label": "4"}, {}, "texts"),
        ({"a": "A title", "b": words(0, 60)}, {}, "texts"),
        ({"author": "Ann Lee", "story": SENTENCES}, {}, "texts"),
        ({"input_name": "Ann Lee", "address_text": "14 Mill Road"}, {}, "records"),
        ({"artist": "The Band", "title": "Live", "tracks": TRACKS}, {}, "records"),
        ({"prompt": "Add 2 and 2", "label": "4"}, {"weights": "idf"}, "records"),
    ],
    ids=range(6),
)
def test_the_preset_follows_from_names_and_values_and_is_told(spark, row, options, preset):
    rows = spark.createDataFrame([(1, *row.values())], ["id", *row])
    plan = neardup.plan(rows, column=list(row), **options)
    assert plan.options.preset == preset
    assert (f"Chose --preset {preset}, because" in repr(plan)) == (not options)


def test_a_store_fixes_its_preset_with_its_first_rows_and_dedup_takes_that_over(spark, tmp_path):
    store, columns = str(tmp_path / "store"), ["a", "b"]
    long = [(id, "A title", PASSAGE) for id in (1, 2)]
    short = [(id, "Ann Lee", f"14 Mill Road, Leeds{'x' * (id % 2)}") for id in range(3, 9)]
    empty, first, second = (spark.createDataFrame(rows, "id long, a string, b string") for rows in ([], long, short))
    for number, rows in enumerate((empty, first, second)):
        neardup.update(rows, store, batch_id=number, **({} if number else {"column": columns})).close()
    assert neardup.status(spark, store)["settings"]["preset"] == "texts"
    whole = first.union(second)
    with neardup.export(spark, store) as stored, neardup.dedup(whole, column=columns, weights=store) as fresh:
        assert sorted(stored.clusters.collect()) == sorted(fresh.clusters.collect())
        assert fresh.summary["clusters"] == 3


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def exchange(question=QUESTION, answer=ANSWER, *before):
    return [*before, turn("user", question), turn("assistant", answer)]


def calling(arguments, id="call_1", name="weather"):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [turn("user", QUESTION), turn("assistant", None, tool_calls=[call])]


def about(url):
    return exchange([{"type": "text", "text": QUESTION}, {"type": "image_url", "image_url": {"url": url}}])


def using(city, id, result=ANSWER):
    use = {"type": "tool_use", "id": id, "name": "weather", "input": {"city": city}}
    return [*exchange(QUESTION, [use]), turn("user", [{"type": "tool_result", "tool_use_id": id, "content": result}])]


UNLIKE = {
    "one passage": [exchange(f"{PASSAGE} {words(n, n + 8)}", words(n + 10, n + 15)) for n in (100, 200)],
    "one long answer": [exchange(words(n, n + 8), PASSAGE) for n in (100, 200)],
    "one developer turn": [exchange(words(n, n + 8), ANSWER, turn("developer", PASSAGE)) for n in (100, 200)],
    "system documents": [exchange(QUESTION, ANSWER, turn("system", words(n, n + 101))) for n in (100, 300)],
    "arguments": [calling('{"city": "Oslo"}'), calling('{"city": "Lima"}')],
    "tools": [calling("{}"), calling("{}", name="time")],
    "pictures": [about("https://example.com/1.png"), about("https://example.com/2.png")],
    "blocks": [using("Oslo", "a"), using("Lima", "a")],
    "tool results": [using("Oslo", "a"), using("Oslo", "a", words(50, 60))],
    "reasoning": [[turn("user", PASSAGE), turn("assistant", "yes", reasoning_content=why)] for why in ("so", "thus")],
    "no answer": [exchange(PASSAGE, "yes"), exchange(PASSAGE, None)],
    "named speakers": [[turn("customer", PASSAGE), turn("agent", answer)] for answer in ("yes", "no")],
    "nothing said": [[turn("system", QUESTION)]] * 2,
}
ALIKE = {
    "short system turns": [exchange(QUESTION, ANSWER, turn("system", words(n, n + 100))) for n in (100, 300)],
    "spellings": [exchange(f"{QUESTION}\nend"), exchange([{"type": "text", "text": f"{QUESTION}\nend"}])],
    "ids of calls": [calling('{"city": "Oslo", "days": 2}'), calling('{"days":2.0,"city":"Oslo"}', id="call_2")],
    "ids of blocks": [using("Oslo", "a"), using("Oslo", "b")],
    "one picture": [about("https://example.com/1.png")] * 2,
    "one word changed": [exchange(PASSAGE), exchange(f"{PASSAGE} please")],
}
CASES = UNLIKE | ALIKE


@pytest.fixture
def chats(tmp_path):
    """Two rows for each case, numbered 2n and 2n + 1."""
    rows = [{"case": case, "messages": chat} for case, both in CASES.items() for chat in both]
    path = tmp_path / "chats.jsonl"
    path.write_text("\n".join(json.dumps({"id": id, **row}) for id, row in enumerate(rows)))
    return path


def cases_of(ids):
    return {list(CASES)[id // 2] for id in ids}


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    "options",
    [[], ["--column", "case"], ["--weights", "idf"], ["--method", "simhash", "--max-distance", "8"]],
    ids=["alone", "with a column", "weighted", "simhash"],
)
def test_chats_match_only_where_every_part_does(command, chats, tmp_path, options):
    status, printed = command("dedup", chats, tmp_path / "out", "--column", "messages", "--within", "case", *options)
    assert status == 0, printed
    by_the_column_alone = {"nothing said"} if "--column" in options else set()
    assert cases_of(line["id"] for line in lines_of(tmp_path / "out/clusters")) == ALIKE.keys() | by_the_column_alone


@pytest.mark.parametrize("case", CASES)
def test_python_compares_chats_as_the_jobs_do(case):
    a, b = CASES[case]
    index = neardup.Index()
    index.add("a", a)
    estimate = neardup.estimate_jaccard(neardup.signature(a), neardup.signature(b))
    assert [bool(index.query(b)), neardup.jaccard(a, b) >= 0.8, estimate >= 0.8] == [case in ALIKE] * 3


def test_sign_gives_a_chat_the_signature_that_python_does(command, chats, tmp_path, monkeypatch):
    monkeypatch.setenv("NEARDUP_SALT", "a salt")
    assert command("sign", chats, tmp_path / "out", "--column", "messages")[0] == 0
    signed = {line["id"]: line["signature"] for line in lines_of(tmp_path / "out/signatures")}
    assert signed == dict(enumerate(neardup.signature(chat, "a salt") for both in CASES.values() for chat in both))


def test_a_store_compares_chats_by_parts_and_explain_names_the_part(command, chats, tmp_path):
    options = "--column", "messages", "--within", "case", "--batch-id", "1"
    assert command("update", chats, tmp_path / "store", tmp_path / "out", *options)[0] == 0
    assert cases_of(line["id"] for line in lines_of(tmp_path / "out/changes")) == ALIKE.keys()
    assert command("dedup", chats, tmp_path / "run", *options[:4])[0] == 0
    assert summary_in(tmp_path / "run")["inferred"][0]["value"] == "parts"
    for result in ("store", "run"):
        told = [" ".join(command("explain", tmp_path / result, *ids)[1].split()) for ids in ((0, 1), (8, 9))]
        assert "what the user says 0.961; what answers it 0.000" in told[0]
        assert "their tool calls, pictures or files differ" in told[1]
    assert command("report", tmp_path / "run")[0] == 0


def test_chats_are_one_text_beside_plain_text_and_in_a_search_for_items(command, chats, tmp_path):
    (tmp_path / "items.jsonl").write_text(json.dumps({"id": 1, "text": f"{QUESTION}\nend\n{ANSWER}"}))
    for name, options in (("alike", ["--threshold", "1"]), ("held", ["--containment", "--threshold", "1"])):
        columns = "--column", "messages", "--reference-column", "text"
        assert command("match", chats, tmp_path / "items.jsonl", tmp_path / name, *columns, *options)[0] == 0
        matched = [line["id"] for line in lines_of(tmp_path / name / "matches")]
        assert len(matched) == 2 and cases_of(matched) == {"spellings"}
