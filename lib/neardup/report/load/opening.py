"""Opens a result that a command published, its inputs as its summary names them, and labels."""

from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.provenance import fingerprint_of, located
from neardup.io.readers import Input, read_input, read_reference
from neardup.io.weights import read_weights
from neardup.io.writers.output import SUMMARY, read_summary
from neardup.methods.text.weights import WEIGHTS_FILE
from neardup.paths import literal
from neardup.report.load.inputs import Inputs, inputs_of
from neardup.report.load.result import TABLES, OpenedResult, id_text
from neardup.rows.expressions import find_column
from neardup.rows.prepare import id_of
from neardup.settings.base import HIDDEN
from neardup.settings.comparison import completed
from neardup.settings.dedup import DedupJob
from neardup.settings.match import MatchJob
from neardup.settings.report import ReopenOptions, ReportOptions
from neardup.settings.trim import TrimJob
from neardup.store.manifest import Store, is_store
from neardup.store.tables import live_verdicts

JOBS: dict[str, Any] = {"dedup": DedupJob, "match": MatchJob, "trim": TrimJob}


class MovedError(InputError):
    """An input cannot be read where it was."""


def open_result(spark: SparkSession, path: str) -> OpenedResult:
    files = filesystem_for(spark, path)
    folder = files.qualify(path)
    summary = read_summary(files, folder) if files.is_folder(folder) else None
    if not summary:
        raise InputError(f"{folder} has no neardup {SUMMARY}. Name the OUTPUT of a run that has finished.")
    if not (kind := next((table for table in TABLES if table in summary["tables"]), None)):
        raise InputError(
            f"{folder} is the OUTPUT of `{summary['command']}`, which compares no rows. "
            "Run `dedup` or `match` on it, and name that OUTPUT."
        )
    if not files.is_folder(f"{folder}/{kind}"):
        raise InputError(f"{folder} has lost its {kind}/. Run the job again.")
    settings = summary["settings"] | summary.get("store_settings", {})
    if "column" not in settings and (store := _store_of(spark, summary)):
        settings |= store.state.layout.settings
    options = options_from(settings, summary["command"]) if "column" in settings else None
    weights = read_weights(spark, folder) if WEIGHTS_FILE in summary["tables"] else None
    return OpenedResult(summary, options, kind, spark.read.parquet(literal(f"{folder}/{kind}")), folder, weights)


def open_store(spark: SparkSession, path: str) -> tuple[OpenedResult, Inputs]:
    """Open a store as it is now, for `explain`. Its verdicts have no `cluster_size`."""
    store = Store(spark, path)
    table = live_verdicts(store, store.state).withColumnRenamed("score", store.state.layout.method().score_name)
    result = OpenedResult({"command": "export"}, options_from(store.state.layout.settings, "export"), "clusters", table)
    return result, inputs_of(result, [store])


def options_from(settings: dict[str, Any], command: str) -> Any:
    job = JOBS.get(command, DedupJob)
    return job.of(**{name: value for name, value in completed(settings).items() if name in job.model_fields})


def open_inputs(result: OpenedResult, given: ReopenOptions) -> Inputs:
    spark, summary = result.spark, result.summary
    if given.reference and not result.is_match:
        raise InputError(f"--reference is for a match, and this is the OUTPUT of `{result.command}`. Leave it out.")
    if result.command not in JOBS:
        return inputs_of(result, [_store_of(spark, summary)])

    job = result.options.model_copy(update={"read_option": _read_options(result.options.read_option, given)})
    lean, input_path = not (given.show or getattr(given, "by", None)), given.input or summary["input"]
    source = _reopen(spark, "input", input_path, _pinned(job, summary.get("snapshot"), given.input), lean)
    read: list[object] = [source.rows]
    states = [source.fingerprint()]
    # The cuts of `trim` are shown from its input alone.
    if location := None if result.is_trim else given.reference or summary.get("reference"):
        if is_store(spark, location):
            read.append(store := Store(spark, location))
            states.append(str(store.state.tables))
        else:
            reading = _pinned(job, summary.get("reference_snapshot"), given.reference)
            reference = _reopen(spark, "reference", location, reading, lean)
            read.append(reference.rows)
            states.append(reference.fingerprint())
    fingerprint = fingerprint_of(spark, result.command, result.options, states)
    are_unchanged = bool(fingerprint) and fingerprint == summary["fingerprint"]
    return inputs_of(result, read, given.show, (input_path, location), are_unchanged)


def open_labels(result: OpenedResult, options: ReportOptions, rows: DataFrame | None) -> DataFrame | None:
    """Read `id` and `label` as text, from `rows` or else from --labels. A blank label is null."""
    if rows is None and not options.labels:
        return None
    if result.is_batch:
        raise InputError(f"`{result.command}` writes only what changed. Give --labels the OUTPUT of `export`.")
    if result.is_trim:
        raise InputError("--labels names true clusters, and `trim` makes none. Leave it out.")
    id_column = result.options.id_column
    if rows is None:
        source = read_input(result.spark, str(options.labels), DedupJob.of(column=options.label_column), id_column)
        rows, columns = source.rows, source.columns
    else:
        columns = tuple(rows.columns)
    own = {name.lower() for name in columns}
    name = id_column if own & {id_column.lower(), id_column.lower().partition(".")[0]} else "id"
    if name == "id" != id_column and "id" not in own:
        raise InputError(f'--labels has no column "{id_column}" or "id". Its columns are {", ".join(columns)}.')
    label = id_text(rows, find_column(rows, options.label_column, "--label-column")[0])
    return rows.select(id_text(rows, id_of(rows, name)).alias("id"), F.when(F.trim(label) != "", label).alias("label"))


def _store_of(spark: SparkSession, summary: dict[str, Any]) -> Store | None:
    return Store(spark, summary["store"]) if "store" in summary and is_store(spark, summary["store"]) else None


def _read_options(recorded: tuple[str, ...], given: ReopenOptions) -> tuple[str, ...]:
    """Merge the run's recorded read options with those given now, and refuse if a withheld value is still missing."""
    pairs = {pair.partition("=")[0].strip().lower(): pair for pair in (*recorded, *given.read_option)}
    if withheld := [pair.partition("=")[0] for pair in pairs.values() if pair.endswith(f"={HIDDEN}")]:
        again = " ".join(f"--read-option {name}=VALUE" for name in withheld)
        raise InputError(f"the run read its input with a value that a summary does not record. Give {again}.")
    return tuple(pairs.values())


def _pinned(job: Any, snapshot: dict[str, Any] | None, moved_to: str | None) -> Any:
    """Pin the job to the version of a table that the run read, unless it has moved: a copy has its own versions."""
    if moved_to or not snapshot or snapshot["version"] is None:
        return job
    others = [pair for pair in job.read_option if not pair.partition("=")[0].strip().lower().endswith("asof")]
    return job.model_copy(update={"read_option": (*others, f"versionAsOf={snapshot['version']}")})


def _reopen(spark: SparkSession, role: str, location: str, job: Any, lean: bool) -> Input:
    try:
        location = located(spark, location)
        if role == "input":
            return read_input(spark, location, job, job.id_column, lean)
        return read_reference(spark, location, job, lean)
    except InputError as error:
        raise MovedError(
            f"the run's {role} cannot be read: {error} If it has moved, say where with --{role}."
        ) from None
