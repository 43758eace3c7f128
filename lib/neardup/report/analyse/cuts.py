"""What a `trim` cut: the passages that it cut most often, and a sample of cuts in their rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.engine.sizing import short_side
from neardup.methods.text.shingling import Shingler
from neardup.report.analyse.survey import at_once
from neardup.report.findings import Cut, CutFindings, Passage, Text
from neardup.report.load.result import Outcome, is_among, spelled
from neardup.report.load.sources import Side, literal_rows
from neardup.wording import counted

PASSAGES_SHOWN, CUTS_SHOWN = 50, 500
CONTEXT, SHOWN_CHARACTERS = 150, 8000
# Cuts of one passage differ at their ends, by whichever neighbouring words happen to repeat too. So they are grouped
# by one MinHash of their start, over runs of up to this many tokens.
HASHED_CHARACTERS, LONGEST_RUN = 2000, 25
PLACE = ["id", "start", "end", "source_id"]


def survey_cuts(result: Outcome, side: Side, review_rows: int) -> CutFindings:
    spans = spans_of(result)
    sample = spans.orderBy(F.xxhash64("id", "start")).limit(min(review_rows, CUTS_SHOWN))
    groups, sampled = at_once(_commonest(result, side, spans).collect, sample.collect)
    cuts = _in_context(side, [*(tuple(group["shortest"][1:]) for group in groups), *map(tuple, sampled)])
    passages = [Passage(group["cuts"], group["characters"], cut) for group, cut in zip(groups, cuts)]
    return CutFindings(summary=result.summary, passages=passages, cuts=cuts[len(groups) :])


def spans_of(result: Outcome, row_id: str | None = None) -> DataFrame:
    """With ids as text."""
    table = result.table if row_id is None else result.table.where(is_among(result.table, F.col("id"), [row_id]))
    return table.withColumns({name: spelled(table, F.col(name)) for name in ("id", "source_id")}).select(*PLACE)


def _commonest(result: Outcome, side: Side, spans: DataFrame) -> DataFrame:
    shingler = Shingler(ngram=min(result.options.min_tokens, LONGEST_RUN), punctuation=result.options.punctuation)

    def keyed(batches: Batches) -> Batches:
        for batch in batches:
            starts = []
            for value, cuts in zip(batch["value"].to_pylist(), batch["cuts"].to_pylist()):
                text = value.decode(errors="surrogateescape")
                ends = ((cut["start"], min(cut["end"], cut["start"] + HASHED_CHARACTERS)) for cut in cuts)
                starts += [text[start:end].encode(errors="surrogateescape") for start, end in ends]
            runs = shingler.features(pa.array(starts, pa.large_binary())).words
            padded = np.append(runs.values[: runs.offsets[-1]], np.iinfo(np.uint64).max).astype(np.uint64)
            keys = np.minimum.reduceat(padded, runs.offsets[:-1]).view(np.int64)
            yield batch_of(key=keys, **dict(zip(PLACE, batch["cuts"].flatten().flatten())))

    by_row = spans.groupBy("id").agg(F.collect_list(F.struct(*PLACE)).alias("cuts"))
    rows = side.prepared.rows.join(short_side(by_row, result.summary["spans"]), "id", "inner").select("value", "cuts")
    schema = spans.select(F.lit(None).cast("long").alias("key"), *PLACE).schema
    length = (F.col("end") - F.col("start")).alias("length")
    groups = (
        map_batches(rows, keyed, schema, wide="value")
        .groupBy("key")
        .agg(
            F.count("*").alias("cuts"),
            F.sum(length).alias("characters"),
            F.min(F.struct(length, *PLACE)).alias("shortest"),
        )
    )
    return groups.orderBy(F.desc("cuts"), F.desc("characters"), "key").limit(PASSAGES_SHOWN)


def _in_context(side: Side, places: Sequence[tuple]) -> list[Cut]:
    if not places:
        return []
    numbered = [{"id": name, "number": n, "start": start, "end": end} for n, (name, start, end, _) in enumerate(places)]
    wanted = literal_rows(side.rows.sparkSession, numbered, "id string, number int, start int, end int")
    rows = side.prepared.rows.select("id", F.col("value").cast("string").alias("text"))
    pieces = (
        f"substring(text, greatest(start - {CONTEXT}, 0) + 1, least(start, {CONTEXT}))",
        f"substring(text, start + 1, least(`end` - start, {SHOWN_CHARACTERS}))",
        f"substring(text, `end` + 1, {CONTEXT + 1})",
    )
    lines = (
        rows.join(wanted, "id", "inner").select("number", *(F.expr(piece).cast("binary") for piece in pieces)).collect()
    )
    if len(lines) != len(places):
        raise side.changed(f"looking up {counted(len(places), 'cut')} gave {len(lines):,}")
    cuts = []
    for (name, start, end, source), (_, *found) in zip(places, sorted(lines)):
        before, text, after = (bytes(piece or b"").decode(errors="replace") for piece in found)
        before, after = f"…{before}" if start > CONTEXT else before, str(Text(after).cut_to(CONTEXT))
        cuts.append(Cut(name, start, end, source, before, Text(text, end - start > SHOWN_CHARACTERS), after))
    return cuts
