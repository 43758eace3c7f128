"""The examples of docs/architecture.md."""

import re
from pathlib import Path

import pyarrow as pa

import neardup
from neardup.methods import build_method
from neardup.settings.dedup import DedupOptions
from tests.reference import words

PROJECT = Path(__file__).parents[1]
PAGE = (PROJECT / "docs/architecture.md").read_text()
TEXTS = {7: words(0, 104), 8: words(500, 604), 9: f"{words(0, 103)} changed"}


def test_the_row_that_it_follows_has_the_figures_shown(frame):
    method = build_method(DedupOptions.of())
    shingles = method.features(pa.array([TEXTS[7], TEXTS[9]])).words
    first, second = method.sign(shingles).keys
    assert f"{shingles.sizes[1]} shingles  shares {(first == second).sum()} of" in PAGE
    assert f"{method.bands} band keys" in PAGE and f"Each {method.rows_per_band} values" in PAGE
    [dropped] = neardup.dedup(frame(TEXTS)).clusters.where("not keep").collect()
    assert (dropped["id"], dropped["duplicate_of"], dropped["similarity"]) == (9, 7, 99 / 101)


def test_the_toy_method_finds_the_duplicate(frame, monkeypatch):
    toy = {"__name__": "not_importable"}  # so that its class travels to the workers by value
    exec(re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1], toy)
    monkeypatch.setattr(
        "neardup.pipeline.fitting.build_method", lambda settings, shape, *_: toy["build"](settings, shape)
    )
    texts = {1: "Rivers flow south", 2: "river flows southward river", 3: "river flows north", 4: "", 5: None}
    [dropped] = neardup.dedup(frame(texts)).clusters.where("not keep").collect()
    assert (dropped["id"], dropped["duplicate_of"], dropped["similarity"]) == (2, 1, 1)


def test_every_file_that_it_names_exists():
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", PAGE)) - {"lib/neardup/methods/stems.py"}
    assert not {
        name for name in named if not any((root / name).exists() for root in (PROJECT, PROJECT / "lib/neardup"))
    }
