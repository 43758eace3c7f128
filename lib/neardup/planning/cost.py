"""What a run would cost, from how much of each thing its stages would handle.

The seconds are those of one core of the machine that docs/benchmarks.md names, fitted to its corpora.
"""

from collections.abc import Sequence
from typing import NamedTuple

from neardup.io.workspace import Workspace
from neardup.methods.base import Method
from neardup.rows.counts import RowCounts
from neardup.stages.blocks.layout import member_record, row_record
from neardup.stages.match.containment import passes_for
from neardup.stages.vectors.slicing import slicing_for

NAMED_ROW_BYTES, VERDICT_BYTES = 56, 45
# A candidate is saved with dictionaries, and shuffled without.
SAVED_CANDIDATE_BYTES, CANDIDATE_BYTES = 20, 80
# Planning and starting a run's jobs, which more cores do not shorten.
STEPS_SECONDS = 1.0


class Workload(NamedTuple):
    rows: float
    value_bytes: float
    features: float
    members: float  # of buckets that hold two different rows
    bucket_pairs: float
    candidates: float
    candidate_features: float
    result_rows: float


class Cost(NamedTuple):
    core_seconds: float  # past start-up
    scratch_bytes: float
    shuffled_bytes: float  # before compression

    def seconds_on(self, cores: int) -> float:
        return STEPS_SECONDS + self.core_seconds / cores


NO_COST = Cost(0, 0, 0)


def containment_cost(pages: RowCounts, items: RowCounts) -> Cost:
    """Estimate a containment match. Each pass reads every page, and its share of the items goes through the driver."""
    passes = passes_for(items)
    seconds = passes * (4e-8 * pages.features + 2e-6 * pages.rows) + 2e-7 * items.features + 2e-5 * items.rows
    scratch = 8 * items.features + NAMED_ROW_BYTES * items.rows + (passes + 1) * VERDICT_BYTES * pages.rows
    return Cost(seconds, scratch, VERDICT_BYTES * (passes * pages.rows + items.rows))


def cost_of(work: Workload, rows: Sequence[int], method: Method, workspace: Workspace) -> Cost:
    seconds = 5e-9 * work.value_bytes + 4e-8 * work.features + 3e-6 * work.rows + 1e-5 * work.result_rows
    seconds += 8e-6 * work.candidates + 1e-7 * work.candidate_features
    if method.coder:
        signed = work.rows * row_record(method.coder.code_words).itemsize
        searched = slicing_for(workspace.spark, rows, method.coder).shuffled_bytes
        seconds += 2.5e-9 * searched + 2.5e-8 * method.bands * work.rows + 1.5e-9 * work.bucket_pairs
    else:
        signed = work.rows * (8 * method.bands + row_record(method.sketch_words).itemsize)
        searched = signed + work.members * (16 + member_record(method.sketch_words).itemsize)
        seconds += 1e-8 * searched
    named, verdicts = NAMED_ROW_BYTES * work.rows, VERDICT_BYTES * work.result_rows
    fetched = CANDIDATE_BYTES * work.candidates + work.candidate_features * work.value_bytes / max(work.features, 1)
    return Cost(
        seconds,
        signed + named + SAVED_CANDIDATE_BYTES * work.candidates + verdicts,
        searched + named + fetched + verdicts,
    )
