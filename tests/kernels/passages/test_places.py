import pytest
from hypothesis import given
from hypothesis import strategies as st

from neardup.kernels.core.ragged import from_arrow
from neardup.kernels.passages import places
from neardup.methods.text.shingling import Shingler
from tests.text_reference import binary, tokens

AWKWARD = [
    *"aZ9 .-$=\nßİǅ½㍿ﷺﬁ…¨—«东ทำ้한\u1112\u1161\u11ab\u0301\u0323\u0338\u0345\u00ad\u200b\ufe0f\u3000ｶﾞ😀",
    "plain words of some length ",
]


@pytest.mark.parametrize("punctuation", ["none", "all"])
@given(
    st.lists(st.lists(st.sampled_from(AWKWARD), max_size=40).map("".join), max_size=20), st.sampled_from([1, 5, 999])
)
def test_each_place_holds_its_tokens_and_the_text_between_holds_none(punctuation, texts, segments_a_turn):
    raw = from_arrow(binary(texts))
    found = Shingler(punctuation=punctuation).tokens_in(raw)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(places, "_SEGMENTS_A_TURN", segments_a_turn)
        starts, ends = places.token_places(raw, found, punctuation == "all")
    whole = raw.values.tobytes()
    for row, text in enumerate(texts):
        groups = []  # of tokens that share characters
        for token, word in zip(range(*found.offsets[row : row + 2]), tokens(text, punctuation), strict=True):
            if not groups or starts[token] >= groups[-1]["end"]:
                groups.append({"start": starts[token], "words": []})
            groups[-1]["end"] = ends[token]
            groups[-1]["words"].append(word)
        at = raw.offsets[row]
        for group in groups:
            held = whole[group["start"] : group["end"]].decode()
            assert tokens(whole[at : group["start"]].decode(), punctuation) == []
            assert tokens(held, punctuation) == group["words"]
            assert held == held.strip(" \n\u3000\u00ad\u200b")
            at = group["end"]
        assert tokens(whole[at : raw.offsets[row + 1]].decode(), punctuation) == []
