"""What a `trim` cut: the passages that it cut most often, and a sample of cuts in their rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.methods.text.shingling import Shingler
from neardup.report.analyse.survey import in_parallel
from neardup.report.findings import Cut, CutFindings, Passage, Text
from neardup.report.load.inputs import InputSide, literal_rows
from neardup.report.load.result import OpenedResult, with_text_ids
from neardup.rows.reread import read_again
from neardup.wording import counted

PASSAGES_SHOWN, CUTS_SHOWN = 50, 500
CONTEXT, SHOWN_CHARACTERS = 150, 8000
# Cuts of one passage differ at their ends, by whichever neighbouring words happen to repeat too. So they are grouped
# by one MinHash of their start, over runs of up to this many tokens.
HASHED_CHARACTERS, LONGEST_RUN = 2000, 25
PLACE = ["id", "start", "end", "source_id"]


def survey_cuts(workspace: Workspace, result: OpenedResult, side: InputSide, review_rows: int) -> CutFindings:
    spans = with_text_ids(result.table).select(*PLACE)
    sample = spans.orderBy(F.xxhash64("id", "start")).limit(min(review_rows, CUTS_SHOWN))
    groups, sampled = in_parallel(_commonest(workspace, result, side, spans).collect, sample.collect)
    cuts = _in_context(side, [*(tuple(group["shortest"][1:]) for group in groups), *map(tuple, sampled)])
    passages = [Passage(group["cuts"], group["characters"], cut) for group, cut in zip(groups, cuts)]
    return CutFindings(summary=result.summary, passages=passages, cuts=cuts[len(groups) :])


def _commonest(workspace: Workspace, result: OpenedResult, side: InputSide, spans: DataFrame) -> DataFrame:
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
    rows = read_again(workspace, side.prepared.rows, F.col("id"), Counted(by_row, result.summary["spans"]))
    schema = spans.select(F.lit(None).cast("long").alias("key"), *PLACE).schema
    length = (F.col("end") - F.col("start")).alias("length")
    shortest = F.min(F.struct(length, *PLACE)).alias("shortest")
    by_key = map_batches(rows.select("value", "cuts"), keyed, schema, wide="value").groupBy("key")
    groups = by_key.agg(F.count("*").alias("cuts"), F.sum(length).alias("characters"), shortest)
    return groups.orderBy(F.desc("cuts"), F.desc("characters"), "key").limit(PASSAGES_SHOWN)


def _in_context(side: InputSide, places: Sequence[tuple]) -> list[Cut]:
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
    columns = [F.expr(piece).cast("binary") for piece in pieces]
    excerpts = rows.join(wanted, "id", "inner").select("number", *columns).collect()
    if len(excerpts) != len(places):
        raise side.changed(f"looking up {counted(len(places), 'cut')} gave {len(excerpts):,}")
    cuts = []
    for (name, start, end, source), (_, *found) in zip(places, sorted(excerpts)):
        before, text, after = (bytes(piece or b"").decode(errors="replace") for piece in found)
        before, after = f"…{before}" if start > CONTEXT else before, str(Text(after).cut_to(CONTEXT))
        cuts.append(Cut(name, start, end, source, before, Text(text, end - start > SHOWN_CHARACTERS), after))
    return cuts
