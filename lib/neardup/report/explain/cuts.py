"""What `trim` cut from one row, and where that stands earlier."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import Row

from neardup.errors import InputError
from neardup.kernels.core.ragged import from_arrow
from neardup.kernels.passages.places import token_places
from neardup.methods.text.shingling import Shingler
from neardup.report.explain.explanation import Explanation
from neardup.report.load.inputs import Inputs
from neardup.report.load.result import OpenedResult, where_id_in, with_text_ids
from neardup.report.render.formatting import percent
from neardup.wording import agreeing, counted

CUTS_LISTED, END_CHARACTERS = 20, 120


def explain_cuts(result: OpenedResult, inputs: Inputs, name: str, other: str | None) -> Explanation:
    """Describe what was cut from a row. With an `other` id, list only the cuts whose source is that row."""
    spans = with_text_ids(where_id_in(result.table, [name])).select("start", "end", "source_id")
    cuts = sorted(spans.collect(), key=lambda cut: cut["start"])
    side, value = inputs.input_side, None
    if side:
        if not (row := where_id_in(side.as_read.rows, [name]).select("value").first()):
            if side.is_left_out(name):
                return Explanation("left out", sentences=[f"Row {name} is in no output: --where left it out."])
            raise side.lacks(name)
        value = bytes(row[0] or b"")
    elif not cuts:
        raise InputError(f"nothing was cut from a row {name}, if there is one. {' '.join(inputs.notes)}")
    if not cuts:
        return Explanation("kept", sentences=[f"Row {name} is kept whole: nothing was cut from it."])

    text = (value or b"").decode(errors="surrogateescape")
    opening = f"Row {name} has {counted(len(cuts), 'cut')}."
    explanation = Explanation("trimmed", cuts[0]["source_id"], sentences=[opening])
    if value is not None:
        _add_share(explanation, result, name, text, cuts)
    source = "reference row" if "reference_rows" in result.summary else "row"
    if other is not None:
        cuts = [cut for cut in cuts if cut["source_id"] == other]
        explanation.sentences.append(f"{source.capitalize()} {other} is the source of {counted(len(cuts), 'cut')}.")
    for cut in cuts[:CUTS_LISTED]:
        excerpt = f': "{_ends_of(text[cut["start"] : cut["end"]])}"' if text else "."
        where = f"Characters {cut['start']:,} to {cut['end']:,} repeat {source} {cut['source_id']}"
        explanation.sentences.append(where + excerpt)
    if len(cuts) > CUTS_LISTED:
        explanation.sentences.append(f"The result's spans hold {counted(len(cuts) - CUTS_LISTED, 'more cut')}.")
    return explanation


def _add_share(explanation: Explanation, result: OpenedResult, name: str, text: str, cuts: list[Row]) -> None:
    options = result.options
    raw = from_arrow(pa.array([text.encode(errors="surrogateescape")], pa.large_binary()))
    tokens = Shingler(punctuation=options.punctuation).tokens_in(raw)
    starts = token_places(raw, tokens, options.punctuation == "all")[0][: tokens.offsets[-1]]
    edges = [0, *(edge for cut in cuts for edge in (cut["start"], cut["end"]))]
    sizes = [len(text[start:end].encode(errors="surrogateescape")) for start, end in pairwise(edges)]
    cut = int(np.count_nonzero(np.searchsorted(np.cumsum(sizes), starts, "right") % 2))
    explanation.score = share = cut / max(len(starts), 1)
    fate = "is trimmed"
    if share == 1 or (options.drop_over is not None and share > options.drop_over):
        explanation.verdict = "dropped"
        fate = "is dropped" if share == 1 else f"is dropped by --drop-over {options.drop_over:g}"
    elif (left := len(starts) - cut) < (options.min_remaining or 0):
        explanation.verdict = "dropped"
        fate = f"is dropped by --min-remaining {options.min_remaining}, with {counted(left, 'token')} left"
    explanation.sentences[0] = (
        f"Row {name} {fate}: {cut:,} of its {counted(len(starts), 'token')} ({percent(share)}, or {share:.4f}) "
        f"{agreeing(cut, 'is a repeat', 'are repeats')}, in {counted(len(cuts), 'cut')}."
    )


def _ends_of(text: str) -> str:
    if len(text) > 3 * END_CHARACTERS:
        text = f"{text[:END_CHARACTERS]} ... {text[-END_CHARACTERS:]}"
    return " ".join(text.encode(errors="replace").decode().split())
