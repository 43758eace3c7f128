import random

import pytest
from pyspark.sql import functions as F

import neardup
from neardup.engine import sizing
from neardup.settings.trim import TrimOptions
from tests import passage_reference
from tests.text_reference import words


def spans_by_id(result):
    found = {}
    for line in result.spans.orderBy("start").collect():
        found.setdefault(line["id"], []).append((line["start"], line["end"], line["source_id"]))
    return found


@pytest.mark.end_to_end
def test_trim_agrees_with_a_search_through_every_window(frame):
    draw = random.Random(1)
    texts = [*passage_reference.patchwork(draw, 300), None, "", "..."]
    rows = [(f"r{number}", (text, number), draw.randrange(9), draw.choice("ab")) for number, text in enumerate(texts)]
    given = frame(rows, "id string, doc struct<text: string, n: int>, day int, site string").repartition(3)
    wanted = {}
    for site in "ab":
        in_order = sorted((row for row in rows if row[3] == site and row[2]), key=lambda row: (-row[2], row[0]))
        wanted |= passage_reference.spans({name: doc[0] for name, doc, _, _ in in_order}, 8)
    left, tokens, tokens_cut = [], 0, 0
    for name, (text, number), day, site in (row for row in rows if row[0] in wanted):
        rest = passage_reference.what_is_left(text, wanted[name]) if wanted[name] else text
        before, after = len(passage_reference.tokens(text)), len(passage_reference.tokens(rest))
        tokens, tokens_cut = tokens + before, tokens_cut + before - after
        if after or not before:
            left.append((name, (rest, number), day, site))

    with neardup.trim(
        given, column="doc.text", min_tokens=8, keep="day desc", within="site", where="day > 0"
    ) as result:
        assert spans_by_id(result) == {name: cuts for name, cuts in wanted.items() if cuts}
        assert result.kept.dtypes == given.dtypes
        assert sorted(result.kept.collect()) == sorted(left)
    figures = {"rows": len(wanted), "kept": len(left), "tokens": tokens, "tokens_cut": tokens_cut}
    assert figures.items() <= result.summary.items()
    assert result.summary["rows_trimmed"] == len(set(left) - set(rows)) > 100
    assert result.summary["dropped"] > 0


def test_lines_of_a_binary_column_are_cut_byte_for_byte_without_a_broadcast(frame, monkeypatch):
    monkeypatch.setattr(sizing, "BROADCAST_ROWS", -1)
    line = b"All rights \xff reserved by us"
    rows = [(1, line + b"\r\nok\r\n"), (2, b"\xfe ok\r\n" + line.upper() + b"!\r\nok\r\n" + line), (3, line + b"\n\n")]
    with neardup.trim(frame(rows, "id long, text binary"), lines=True) as result:
        assert dict(result.kept.collect()) == {1: rows[0][1], 2: b"\xfe ok\r\nok\r\n"}
        assert spans_by_id(result) == {2: [(6, 36, 1), (40, 67, 1)], 3: [(0, 28, 1)]}


def test_chats_that_hold_a_reference_row_are_dropped_whole(frame):
    chats = [(1, words(0, 20)), (2, f"Say: {words(100, 113)}?"), (3, words(100, 112)), (4, words(0, 20))]
    given = frame(
        [(name, [("user", text)]) for name, text in chats], "id int, text array<struct<role string, content string>>"
    )
    questions = frame({"long": words(100, 130), "short": "why"}, "id string, question string")
    with pytest.raises(neardup.InputError, match="--drop-over 0"):
        neardup.trim(given, against=questions, reference_column="question")
    with neardup.trim(given, against=questions, reference_column="question", min_tokens=13, drop_over=0) as result:
        assert sorted(result.kept.collect()) == [row for row in given.collect() if row["id"] != 2]
        assert spans_by_id(result) == {2: [(5, 69, "long")]}
        assert "1 of 2 reference rows has under 13 tokens" in result.summary["notes"][0]


def test_sentences_are_cut_whole_and_a_row_with_too_little_left_is_dropped(frame):
    story = "Oil rose 2.5 pct on Monday. Mr. Lee of Acme Corp. said it would last."
    own = "Tin fell for the third day."
    texts = [story, f"{story} Reuter", f"{own} {story}", "Short.", f"{own[:-1]}s, and {story[:22]} and then fell."]
    with neardup.trim(frame(texts), min_tokens=7, sentences=True, min_remaining=6) as result:
        assert dict(result.kept.collect()) == {1: story, 3: f"{own} ", 4: "Short.", 5: texts[4]}
        assert spans_by_id(result) == {2: [(0, len(story), 1)], 3: [(len(own) + 1, len(texts[2]), 1)]}
        figures = {"dropped": 1, "rows_trimmed": 1, "spans": 2, "tokens_cut": 34}
        assert figures.items() <= result.summary.items()
        assert result.summary["tokens"] - result.summary["tokens_kept"] == 35
        assert "is dropped by --min-remaining 6, with 1 token left" in str(result.explain(2))
        assert [result.explain(row).verdict for row in (2, 3, 5)] == ["dropped", "trimmed", "kept"]
        assert "fewer than 6 tokens left" in result.report().html


def test_drop_over_counts_a_repeat_even_where_no_whole_sentence_could_be_cut(frame):
    rows, questions = frame([f"So {words(0, 13)} then.", "Clean."]), frame({7: words(0, 13)})
    with neardup.trim(rows, against=questions, min_tokens=13, sentences=True, drop_over=0) as result:
        assert dict(result.kept.collect()) == {2: "Clean."}
        assert spans_by_id(result) == {1: [(3, 3 + len(words(0, 13)), 7)]}
        assert result.explain(1).verdict == "dropped"


def test_only_lines_lower_the_default_of_min_tokens():
    assert [TrimOptions.of(lines=lines).min_tokens for lines in (None, "false", True)] == [50, 50, 5]


def test_no_rows_give_an_empty_result(frame):
    with neardup.trim(frame([])) as result:
        assert result.summary["tokens"] == result.spans.count() == result.kept.count() == 0


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([(1, "a"), (1, "b")], {}, "repeats 1 value"),
        ([(None, "a")], {}, "is null in 1 row"),
        (["a"], {"select": "lower(text) AS text"}, "cannot be written back"),
        (["a"], {"select": "array(text) AS tags", "column": "tags"}, "trim cuts text"),
        (["a"], {"column": ["text", "id"]}, "one --column"),
        (["a"], {"reference_column": "question"}, "name one with --against"),
        (["a"], {"min_tokens": 0}, "--min-tokens is 0"),
        (["a"], {"min_remaining": -1}, "--min-remaining is -1"),
        (["a"], {"drop_over": 50}, "--drop-over is 50"),
    ],
)
def test_faults_name_their_cause(frame, rows, options, message):
    with pytest.raises(neardup.InputError, match=message):
        neardup.trim(frame(rows), **options)


def test_text_that_changes_between_readings_is_refused(frame):
    changing = F.udf(lambda text: f"{text} {random.SystemRandom().random()}").asNondeterministic()
    with pytest.raises(neardup.InputError, match="read again"):
        neardup.trim(frame([words(0, 60)] * 2).withColumn("text", changing("text")))
