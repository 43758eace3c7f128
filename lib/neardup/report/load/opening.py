"""A result that a command published, and its inputs, opened from what its summary says."""

from typing import Any

from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.provenance import fingerprint_of, located
from neardup.io.readers import Input, read_input, read_reference
from neardup.io.weights import read_weights
from neardup.io.writers.output import SUMMARY, read_summary
from neardup.methods.text.weights import WEIGHTS_FILE
from neardup.paths import literal
from neardup.report.load.inputs import Inputs, inputs_of
from neardup.report.load.result import TABLES, Outcome
from neardup.settings.base import HIDDEN
from neardup.settings.comparison import completed
from neardup.settings.dedup import DedupJob
from neardup.settings.match import MatchJob
from neardup.settings.report import Reopening
from neardup.settings.trim import TrimJob
from neardup.store.manifest import Store, is_store
from neardup.store.tables import live_verdicts

JOBS: dict[str, Any] = {"dedup": DedupJob, "match": MatchJob, "trim": TrimJob}


class MovedError(InputError):
    """An input cannot be read where it was."""


def open_result(spark: SparkSession, path: str) -> Outcome:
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
    return Outcome(summary, options, kind, spark.read.parquet(literal(f"{folder}/{kind}")), folder, weights)


def open_store(spark: SparkSession, path: str) -> tuple[Outcome, Inputs]:
    """A store as it is now, for `explain`: its verdicts have no `cluster_size`."""
    store = Store(spark, path)
    table = live_verdicts(store, store.state).withColumnRenamed("score", store.state.layout.method().score_name)
    result = Outcome({"command": "export"}, options_from(store.state.layout.settings, "export"), "clusters", table)
    return result, inputs_of(result, [store])


def options_from(settings: dict[str, Any], command: str) -> Any:
    job = JOBS.get(command, DedupJob)
    return job.of(**{name: value for name, value in completed(settings).items() if name in job.model_fields})


def open_inputs(result: Outcome, given: Reopening) -> Inputs:
    spark, summary = result.spark, result.summary
    if given.reference and not result.is_match:
        raise InputError(f"--reference is for a match, and this is the OUTPUT of `{result.command}`. Leave it out.")
    if result.command not in JOBS:
        return inputs_of(result, [_store_of(spark, summary)])

    job = result.options.model_copy(update={"read_option": _read_options(result.options.read_option, given)})
    lean = not (given.show or getattr(given, "by", None))
    source = _reopen(
        spark, "input", given.input or summary["input"], _pinned(job, summary.get("snapshot"), given.input), lean
    )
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
    locations = given.input or summary["input"], location
    return inputs_of(result, read, given.show, locations, bool(fingerprint) and fingerprint == summary["fingerprint"])


def _store_of(spark: SparkSession, summary: dict[str, Any]) -> Store | None:
    return Store(spark, summary["store"]) if "store" in summary and is_store(spark, summary["store"]) else None


def _read_options(recorded: tuple[str, ...], given: Reopening) -> tuple[str, ...]:
    """The run's own, with those that were given in their place."""
    pairs = {pair.partition("=")[0].strip().lower(): pair for pair in (*recorded, *given.read_option)}
    if withheld := [pair.partition("=")[0] for pair in pairs.values() if pair.endswith(f"={HIDDEN}")]:
        again = " ".join(f"--read-option {name}=VALUE" for name in withheld)
        raise InputError(f"the run read its input with a value that a summary does not record. Give {again}.")
    return tuple(pairs.values())


def _pinned(job: Any, snapshot: dict[str, Any] | None, moved_to: str | None) -> Any:
    """To the version of a table that the run read. A copy of that table has versions of its own."""
    if moved_to or not snapshot or snapshot["version"] is None:
        return job
    others = [pair for pair in job.read_option if not pair.partition("=")[0].strip().lower().endswith("asof")]
    return job.model_copy(update={"read_option": (*others, f"versionAsOf={snapshot['version']}")})


def _reopen(spark: SparkSession, role: str, location: str, job: Any, lean: bool) -> Input:
    try:
        location = located(spark, location)
        return (
            read_input(spark, location, job, job.id_column, lean)
            if role == "input"
            else read_reference(spark, location, job, lean)
        )
    except InputError as error:
        raise MovedError(
            f"the run's {role} cannot be read: {error} If it has moved, say where with --{role}."
        ) from None
