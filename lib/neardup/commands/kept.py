"""Writing kept/."""

from pyspark.sql import Observation
from pyspark.sql import functions as F

from neardup.api.kept import USUAL_ROW_BYTES
from neardup.errors import InputError
from neardup.io.output import Output
from neardup.io.readers import Input
from neardup.io.workspace import Workspace
from neardup.settings.rows import KeptLayout
from neardup.stages.columns import digest_sum
from neardup.stages.kept import DIGEST, DROPPED, Survivors


def kept_tables(source: Input, options: KeptLayout) -> list[str]:
    """Refuses, before any work, a kept/ that could not be written."""
    if missing := [name for name in options.partition_by if name.lower() not in map(str.lower, source.columns)]:
        raise InputError(
            f'--partition-by names no column: "{missing[0]}". The columns are {", ".join(source.columns)}.'
        )
    if len(set(options.partition_by)) == len(source.columns):
        raise InputError("--partition-by names every column, which leaves none to write. Name fewer.")
    return ["kept"] if options.writes_kept else []


def stage_kept(
    output: Output, workspace: Workspace, survivors: Survivors, source: Input, options: KeptLayout
) -> int | None:
    """Returns the number of rows, if kept/ is wanted. Either way, this is the last read of the input."""
    written = None
    if options.writes_kept:
        with workspace.stage("write", workspace.partitions(survivors.input_rows * USUAL_ROW_BYTES)):
            marked, seen = survivors.marked(source.columns), Observation()
            rows = marked.rows.observe(seen, F.count(F.lit(1)).alias("rows"), digest_sum(F.col(DIGEST)).alias("digest"))
            written = output.stage(
                "kept", rows.where(~F.col(DROPPED)).select(*marked.as_kept()), None, options.partition_by
            )
            survivors.require_decided(**seen.get)
    source.require_unchanged()
    return written
