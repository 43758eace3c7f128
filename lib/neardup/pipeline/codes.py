"""The search of vectors and bit strings by their codes."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.io.tuning import task_slots
from neardup.io.workspace import Workspace
from neardup.methods.codes import Coder
from neardup.pipeline.corpus import Corpus
from neardup.sql import union_of
from neardup.stages.buckets import shared_buckets, with_sketches
from neardup.stages.codes import groups_in_buckets, groups_in_meetings, near_the_first, with_entries
from neardup.stages.grid import Grid, grid_for
from neardup.stages.records import sketched_row

# Up to this many copies of each row, meetings cost too little for a look at the buckets to pay.
FEW_COPIES = 8
MEMBER_BYTES = 16


def groups_of_codes(
    workspace: Workspace, sides: Sequence[Corpus], coder: Coder, budget: int, partitions: int
) -> DataFrame:
    """A code goes to each of its row's meetings, or to each bucket that the row shares, whichever is less."""
    rows = [side.counts.rows for side in sides]
    grid, row_bytes = grid_of(workspace, rows, coder), sketched_row(coder.code_words).itemsize
    if grid.shuffled_bytes > FEW_COPIES * sum(rows) * row_bytes:
        signed, across_sides = union_of(side.signed for side in sides), len(sides) > 1
        shared = shared_buckets(with_entries(signed, coder), across_sides, partitions)
        buckets, found = workspace.save("buckets", shared, size=F.sum(F.length("block")))
        if (size := (found["size"] or 0) // MEMBER_BYTES * row_bytes) < grid.shuffled_bytes:
            partitions = workspace.partitions(size + sum(rows) * row_bytes)
            members = with_sketches(buckets, signed, coder.code_words, partitions)
            return groups_in_buckets(members, coder, across_sides, budget, partitions)
    return groups_in_meetings([side.signed for side in sides], grid, coder, budget)


def near_a_code(
    workspace: Workspace, blocks: DataFrame, stored_rows: int, wanted: DataFrame, rows: int, coder: Coder
) -> DataFrame:
    """The `id_hash` of every row in `blocks` that may be linked to one of the `rows` in `wanted`. One may repeat."""
    return near_the_first([wanted, blocks], grid_of(workspace, [rows, stored_rows], coder), coder)


def grid_of(workspace: Workspace, rows: Sequence[int], coder: Coder) -> Grid:
    tasks = min(workspace.partitions(sum(rows) * 8 * coder.bands), task_slots(workspace.spark))
    return grid_for([count * sketched_row(coder.code_words).itemsize for count in rows], tasks, coder.bands)
