"""What the commands that publish an OUTPUT have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pyspark.sql import SparkSession

from neardup.api.results import Result
from neardup.errors import InputError, explaining_full_disk
from neardup.io.progress import progress_for
from neardup.io.provenance import fingerprint_of, located
from neardup.io.readers import Input, read_reference
from neardup.io.readers.errors import explaining_read_errors
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.io.writers.report_files import SHEET, has_edited_sheet
from neardup.methods.text.weights import WEIGHTS_FILE
from neardup.rows.expressions import explaining_failed_sql
from neardup.settings.base import described
from neardup.settings.running import Writing
from neardup.store.manifest import is_store
from neardup.version import __version__
from neardup.wording import agreeing, counted

Summary = dict[str, Any]


def run_and_publish(
    output: Output,
    options: Writing,
    header: Summary,
    states: Sequence[str | None],
    work: Callable[[Workspace], Summary],
    source: Input | None = None,
    reference: Input | None = None,
) -> Summary:
    """Claim OUTPUT, let `work` stage its tables, and publish them. `states` identify what it reads, for a rerun."""
    fingerprint = fingerprint_of(output.spark, header["command"], options, states)
    scratch = output.scratch_folder(getattr(options, "scratch", None))
    resumable = fingerprint if options.recorded() == options.shaping() else None
    if output.lacks_only_clean_up(resumable) and output.earlier:
        Workspace(output.spark, scratch).delete()
        output.clean_up()
        return output.earlier
    with output.claimed(options.overwrite or _repeats_batch(output.earlier, header)):
        workspace = Workspace(output.spark, scratch, progress_for(options.quiet), resumable)
        try:
            with explaining_full_disk(), explaining_failed_sql(options), explaining_read_errors():
                counts = work(workspace)
                if reference:
                    reference.require_unchanged()
        except InputError:
            if output.is_ours():
                workspace.delete()
            raise
        counts = counts | (_about_inputs(counts.get("notes", ()), source, reference) if source else {})
        about = {"version": __version__, **header, **options.summary(), "fingerprint": fingerprint}
        summary = output.publish(about | counts | {"seconds": workspace.seconds, "reused": workspace.reused})
        workspace.delete()
    return summary


def _repeats_batch(earlier: Summary | None, header: Summary) -> bool:
    """Whether this is a scheduler's retry of a store's batch, which needs no --overwrite."""
    return bool(
        earlier and "batch_id" in header and all(earlier.get(name) == header[name] for name in ("store", "batch_id"))
    )


def read_against(spark: SparkSession, options: Any) -> Input:
    location = located(spark, options.against)
    if is_store(spark, location):
        raise InputError(f"--against {options.against} is a store, which holds no text. Name the dataset itself.")
    return read_reference(spark, location, options, lean=True)


def stage_tables(output: Output, workspace: Workspace, result: Result, **counts: str) -> Summary:
    """Stage a result's tables and its weights. Each keyword names a table, and the count of its rows in the summary."""
    with workspace.stage("write"):
        for table, count in counts.items():
            output.stage(table, getattr(result, table), result.summary[count])
    if result.weights:
        output.stage_file(WEIGHTS_FILE, result.weights.to_bytes())
    return result.summary


def _about_inputs(notes: Sequence[str], source: Input, reference: Input | None) -> Summary:
    """Give the versions that were read, and add what the readers noticed to a result's notes."""
    snapshots = {"snapshot": source.snapshot} | ({"reference_snapshot": reference.snapshot} if reference else {})
    of_reference = (f"In the reference: {note}" for note in (reference.notes if reference else ()))
    return snapshots | {"notes": [*notes, *source.notes, *of_reference]}


def describe_clusters(summary: Summary) -> str:
    dropped = summary["dropped"]
    return (
        f"{counted(summary['rows'], 'row')}: {dropped:,} dropped as "
        f"{agreeing(dropped, 'a near-duplicate', 'near-duplicates')} in {counted(summary['clusters'], 'cluster')}, "
        f"{summary['kept']:,} kept."
    )


def _describe_search(summary: Summary) -> str:
    limit = "--max-distance" if summary["measure"] == "distance" else "--threshold"
    missed = math.ceil(round(1000 * (1 - summary["expected_recall"]), 6)) / 10  # never rounded down to nothing
    return (
        f"Every match was checked exactly. The search is expected to miss at most {missed:g}% of the pairs that meet "
        f"{limit}. Duplicates that are less alike than that are not looked for."
    )


def tell(summary: Summary, output: Output, *lines: str) -> None:
    if "candidates" in summary and summary.get("expected_recall") and summary["measure"] != "estimate":
        lines += (_describe_search(summary),)
    if empty := summary.get("empty_rows"):
        has, is_kept = agreeing(empty, "has", "have"), agreeing(empty, "is kept", "are kept")
        lines += (f"{counted(empty, 'row')} {has} nothing to compare, and {is_kept}.",)
    if has_edited_sheet(output.files, output.folder):
        lines += (f"{SHEET} may hold edits, so it was left as it is. It is about an earlier result.",)
    print(
        *lines,
        *described(summary.get("inferred", ())),
        *summary.get("notes", ()),
        f"Written to {output.folder.removeprefix('file://')}",
        sep="\n",
    )


def describe_commit(summary: Summary) -> str:
    replay = " This batch was already stored, so nothing changed." if summary["replayed"] else ""
    return (
        f"Commit {summary['commit']}: {counted(summary['dropped'], 'row')} newly dropped, "
        f"{summary['restored']:,} restored, {summary['store_rows']:,} in the store.{replay}"
    )
