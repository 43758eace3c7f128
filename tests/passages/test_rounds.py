"""Both rounds of `trim` and the places of its cuts, with Python in the place of Spark."""

import random

import numpy as np
import pyarrow as pa
import pytest

from neardup.kernels.core.blocks import gather_by_shard
from neardup.kernels.core.ragged import Ragged, from_arrow
from neardup.kernels.passages.minimizers import CHUNK_SHIFT, FREQUENT_FROM, IN_INPUT, IN_REFERENCE, classify_minimizers
from neardup.kernels.passages.repeats import NO_SOURCE, find_repeats
from neardup.kernels.text.parts import part_of
from neardup.passages import rules as passages_module
from neardup.passages.rounds import classes_from, cuts_from, request_minimizers, request_windows
from neardup.passages.rules import Passages
from tests import passage_reference
from tests.text_reference import binary, words

PARTS = 3


def one_round(rows, make, response, receive_all, shuffler, chunks):
    """Returns the rows with their answers, in their order, and the words that each part was sent."""
    owners = np.array([shuffler.randrange(chunks) for _ in range(len(rows))])
    order = np.array(shuffler.sample(range(len(rows)), len(rows)))
    asked = {chunk: make(rows.take(order[owners == chunk]), chunk) for chunk in set(owners.tolist())}
    by_shard = [gather_by_shard(one.requests, part_of(one.hashes) % PARTS, PARTS) for one in asked.values()]
    parts = [
        np.concatenate([values[starts[part] : starts[part + 1]] for values, starts in by_shard])
        for part in range(PARTS)
    ]
    responses = response(Ragged(np.concatenate(parts), np.cumsum([0, *map(len, parts)])))
    tables = [
        receive_all(one.state, responses[responses[:, 0] >> CHUNK_SHIFT == chunk]) for chunk, one in asked.items()
    ]
    return pa.concat_tables(tables).sort_by("number"), list(map(len, parts))


def trim(texts, passages, reference=None, scopes=None, seed=0, chunks=3, frequent_from=FREQUENT_FROM):
    """Each text's (start, end, source), where the reference's rows are numbered from -len(reference)."""
    before, shuffler = len(reference or []), random.Random(seed)
    values, numbers = binary([*(reference or []), *texts]), np.arange(-before, len(texts))
    rows = {"value": values, "within": np.array(scopes or [0] * len(values)), "number": numbers}
    sides, below = (IN_INPUT, NO_SOURCE) if reference is None else (IN_INPUT | IN_REFERENCE, 0)
    judged, _ = one_round(
        pa.table(rows | {"is_reference": numbers < 0}),
        lambda table, chunk: request_minimizers(passages, table, chunk),
        lambda parts: classify_minimizers(parts, sides, frequent_from),
        classes_from,
        shuffler,
        chunks,
    )
    cut, sent = one_round(
        pa.table(rows | {"rank": numbers, "classes": judged["classes"]}),
        lambda table, chunk: request_windows(passages, table, chunk),
        lambda parts: find_repeats(parts, passages.width, below),
        lambda state, responses: cuts_from(passages, below, state, responses),
        shuffler,
        chunks,
    )
    found = []
    for some, located in passages.locate(values[before:], from_arrow(cut["cuts"][before:], np.int64)):
        for text, first, stop in zip(texts[some], located.offsets, located.offsets[1:]):
            found.append([(*located.point_ranges[at].tolist(), located.sources[at]) for at in range(first, stop)])
            encoded = text.encode() if isinstance(text, str) else text
            for points, offsets in zip(located.point_ranges[first:stop], located.byte_ranges[first:stop]):
                assert [len(encoded[:offset].decode(errors="surrogateescape")) for offset in offsets] == list(points)
    return found, sent


def cut_text(first, second, min_tokens, **options):
    (untouched, cuts), _ = trim([first, second], Passages(min_tokens, **options))
    assert not untouched
    return [second[start:end] for start, end, _ in cuts]


@pytest.mark.parametrize("against", [False, True])
@pytest.mark.parametrize(("lines", "sentences"), [(False, False), (False, True), (True, False), (True, True)])
def test_cuts_and_sources_are_those_of_a_search_through_every_window(monkeypatch, lines, sentences, against):
    monkeypatch.setattr(passages_module, "SLICE_BYTES", 700)
    cut = 0
    for seed in range(100):
        draw = random.Random(seed)
        least = draw.choice([1, 2, 3] if lines else [1, 2, 3, 4, 7, 12, 13, 45])
        texts = passage_reference.patchwork(draw, 14, draw.choice([2, 5, 40]), 10 + 3 * least, joined=not lines)
        draw.shuffle(texts)
        reference, texts = (texts[:4], texts[4:]) if against else (None, [*texts, None])
        rules = {"lines": lines, "sentences": sentences, "drop_over": draw.choice([1, 1, 0.5])}
        found, _ = trim(
            texts,
            Passages(least, **rules),
            reference,
            None,
            seed,
            draw.choice([1, 4]),
            draw.choice([2, 5, FREQUENT_FROM]),
        )
        named = dict(enumerate(reference, -4)) if against else None
        wanted = passage_reference.spans(dict(enumerate(texts)), least, reference=named, **rules)
        assert found == list(wanted.values()), seed
        cut += sum(map(len, found))
    assert cut > 300


@pytest.mark.parametrize("lines", [False, True])
def test_rows_of_unlike_scopes_repeat_nothing_of_each_other(lines):
    text = words(0, 60)
    found, _ = trim([text] * 4, Passages(50, lines), scopes=[0, 1, 1, 0])
    assert found == [[], [], [(0, len(text), 1)], [(0, len(text), 0)]]


def test_a_passage_one_token_short_stays():
    assert cut_text(words(0, 49), f"a {words(0, 49)} b", 50) == []
    assert cut_text(words(0, 50), f"a {words(0, 50)} b", 50) == [words(0, 50)]


def test_a_row_of_one_word_keeps_its_first_window_and_asks_little():
    [cuts], sent = trim(["la " * 200_000], Passages())
    assert cuts == [(150, 599_999, 0)]
    assert sum(sent) < 500


def test_copies_within_a_chunk_ask_once():
    found, sent = trim([words(0, 200)] * 3000, Passages(), chunks=2)
    assert found == [[], *[[(0, len(words(0, 200)), 0)]] * 2999]
    assert sum(sent) < 200


def test_the_edges_of_a_common_footer_are_spread_over_the_parts():
    texts = [
        f"{words(100 * row, 100 * row + 40)} {words(-60, 0)}".replace("-", "x") for row in range(FREQUENT_FROM + 100)
    ]
    found, sent = trim(texts, Passages())
    assert all(
        text[start:end].split() == texts[0].split()[40:] for text, [(start, end, _)] in zip(texts[1:], found[1:])
    )
    assert max(sent) < 1.1 * min(sent)


@pytest.mark.parametrize(
    ("first", "second", "cut"),
    [
        ("strasse fine day", "so: STRAßE ﬁne ＤＡＹ!", ["STRAßE ﬁne ＤＡＹ"]),
        ("un caf\u00e9 th\u00e9", "😀 un cafe\u0301 the\u0301\u200b.", ["un cafe\u0301 the\u0301"]),
        ("one two three", "\ufeffo\u00adne two three\u200d x", ["o\u00adne two three"]),
        ("a b ❤", "x a b ❤\ufe0f y", ["a b ❤\ufe0f"]),
        ("东京大学", "我在东京大学读书", ["东京大学"]),
        ("式会社です", "㍿です", ["です"]),
        ("株式会社です", "新㍿です", ["㍿です"]),
        ("a b 1", "a b ½", ["a b"]),
        ("式会社", "㍿", []),
        ("าดีมาก", "ทำดีมาก", ["ดีมาก"]),
        ("owes -250", "he owes −250, she owes – 250.", ["owes – 250"]),
        (b"a \xff b", b"\x80\x80 a \xff b", [b"a \xff b"]),
    ],
)
def test_a_cut_takes_whole_characters_of_the_text_as_given(first, second, cut):
    assert cut_text(first, second, 3) == cut


@pytest.mark.parametrize("punctuation", ["none", "numbers", "all"])
@pytest.mark.parametrize(
    ("first", "second", "cut"),
    [
        ("W the fee is $1,250.00 a year", "W the fee is $1,900.00 a year", "W the fee is"),
        ("Dose 2.5 W", "Dose 7.5 W", "W"),
        ("W you can go", "W you can't go", "W you"),
        ("W see example.org/a", "W see example.org/b", "W see"),
        ("W soit 1\u202f250", "W soit 1\u202f900", "W soit"),
        ("W\xa0soit\xa0un", "W\xa0soit\xa0deux", "W\xa0soit"),
        ("W 价格是1,250.00元", "W 价格是1,900.00元", "W 价格是"),
        ("W ราคาถูก", "W ราคาแพง", "W ราคา"),
        ("W a+b+c+d+x", "W a+b+c+d+y", "W"),
        ("W a+b+c+d+e+x", "W a+b+c+d+e y", "W a+b+c+d+e"),
        ("W a+b+c+d+e x", "W a+b+c+d+e+y", "W a+b+c+d+e"),
    ],
)
def test_a_cut_gives_up_as_many_as_8_tokens_to_leave_words_and_numbers_whole(first, second, cut, punctuation):
    first, second, cut = (text.replace("W", words(0, 60)) for text in (first, second, cut))
    assert cut_text(first, second, 50, punctuation=punctuation) == [cut]


def test_a_repeat_that_lies_inside_one_number_is_not_cut():
    assert cut_text("pay 1,250.00 now", "owe 7,250.00 soon", 3) == []


def test_a_cut_in_sentences_takes_their_quotes_and_stop_and_names_the_row_that_holds_them():
    texts = ["so one two three.", "“Four five six.” Seven and", "Now one two three. “Four five six.” Seven up."]
    [_, _, [(start, end, source)]], _ = trim(texts, Passages(3, sentences=True))
    assert (texts[2][start:end], source) == ("“Four five six.”", 1)


def test_punctuation_decides_what_is_equal():
    first, second = "if (a != b) go", "x; if (a = b) go"
    assert cut_text(first, second, 5, punctuation="none") == ["if (a = b) go"]
    assert cut_text(first, second, 5, punctuation="all") == []
    assert cut_text("«a» b", "x «a» b", 4, punctuation="all") == ["«a» b"]
