from itertools import pairwise

import pytest

from neardup.kernels.core.ragged import from_arrow
from neardup.passages.sentences import sentence_bounds
from tests.text_reference import binary


def sentences_of(*texts):
    raw = from_arrow(binary(texts))
    pieces = (raw.values[start:end].tobytes() for start, end in pairwise(sentence_bounds(raw)))
    return [piece for piece in pieces if piece]


@pytest.mark.parametrize(
    "marked",
    [
        "It rained.| We left!| Why?| Nobody knows…| Fine.",
        "A heading\n|and a line\r\n\r\n|and one more",
        "Mr. Lee met Dr. J. K. Wu of the U.S. Navy in St. Louis.| They talked.",
        "It is in Calif. now, see p. 12, e.g. No. 5 of Jan. 3.",
        "It rose 2.5 pct to $1,900.00.| See example.org today.| It was 1987.| It didn't.| So.",
        'He said "Go."| She went (at once.)| “Why?” she asked.| *Really.*| Yes.',
        "Il dit « Oui. »| Elle part.| Er kam am 3. Oktober an.| Gut.",
        "1. Definitions apply.\n|2.1. Grant of rights.| IV. Terms",
        "all of this is in small letters.| so is this",
        "他来了。|她说：“好！”|然后走了？|「はい。」と言った。|終",
        "वह आया।| هل جاء؟| Да.| Конец",
    ],
)
def test_a_sentence_ends_at_a_stop_that_is_not_in_doubt_or_at_a_line_break(marked):
    found = b"|".join(sentences_of(marked.replace("|", ""))).decode()
    assert found.replace("|\n|", "\n|") == marked


def test_rows_end_sentences_and_invalid_bytes_keep_their_places():
    assert sentences_of(b"\xff ok! No", None, b"end \xe4\xb8") == [b"\xff ok!", b" No", b"end \xe4\xb8"]
