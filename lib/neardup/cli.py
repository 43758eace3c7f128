"""The command line. Flags and their help are generated from the models in `settings`."""

import gc
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn, get_args, get_origin

import click
import tomli
from pydantic.fields import FieldInfo

from neardup.engine.session.choose import drivers_file, spark_for
from neardup.engine.session.ending import drop_unwritten_output, stopping_on_signals, without_library_logs
from neardup.errors import Failure, InputError, explaining_full_disk
from neardup.methods import build_method
from neardup.settings.base import Options, flag, hide
from neardup.settings.dedup import DedupJob, PlanJob
from neardup.settings.match import MatchJob
from neardup.settings.report import ExplainJob, ReportJob
from neardup.settings.running import Connecting, Writing
from neardup.settings.sign import SignJob
from neardup.settings.stores import CompactJob, DeleteJob, RollbackJob, StatusJob, SyncJob, UpdateJob
from neardup.settings.trim import TrimJob
from neardup.version import __version__


class Command(NamedTuple):
    """A command, whose work `neardup.commands.NAME.run(spark, options, *arguments)` does."""

    arguments: str
    options: type[Connecting]
    purpose: str
    needs_spark: bool = True
    """If not, `spark` is None where all paths are local."""


COMMANDS = {
    "dedup": Command("INPUT OUTPUT", DedupJob, "Cluster the near-duplicates of one dataset."),
    "match": Command("INPUT REFERENCE OUTPUT", MatchJob, "Find each row's best match in a dataset or store."),
    "update": Command("INPUT STORE OUTPUT", UpdateJob, "Add a batch to a store, and write what changed."),
    "delete": Command("IDS STORE OUTPUT", DeleteJob, "Take rows out of a store, and write what changed."),
    "export": Command("STORE OUTPUT", Writing, "Write a store's current clusters."),
    "compact": Command("STORE", CompactJob, "Merge a store's files, and purge deleted and replaced rows."),
    "sync": Command("SOURCE STORE TARGET", SyncJob, "Make a table equal to its source without duplicates."),
    "status": Command("STORE", StatusJob, "Show a store's settings, size and batches.", needs_spark=False),
    "rollback": Command("STORE OUTPUT", RollbackJob, "Restore a store to its state after a batch."),
    "trim": Command("INPUT OUTPUT", TrimJob, "Cut repeated passages out of the rows."),
    "sign": Command("INPUT OUTPUT", SignJob, "Write ids and keyed signatures, and no text."),
    "plan": Command("[INPUT]", PlanJob, "Show the S-curve, bands and rows; with an input, duplicates and cost."),
    "report": Command("OUTPUT", ReportJob, "Write report.html and review.csv into a result's folder."),
    "explain": Command("OUTPUT ID [OTHER_ID]", ExplainJob, "Say why a row was dropped, or two did not match."),
}
IDS = ("ID", "OTHER_ID")
OPTIONS_THAT_NAME_INPUT = ("input", "reference", "labels", "against")
SECRET_KEYS = re.compile("secret|pass|pwd|token|key|credential|auth|sas|ur[li]", re.IGNORECASE)
BAND_OPTIONS = {"threshold", "recall", "max_distance", "bands", "rows_per_band"}


def _flag_for(name: str, field: FieldInfo) -> click.Option:
    """Make an option's flag. Values stay text and defaults stay unset, so that the model alone converts them."""
    dashed, kind = flag(name), field.annotation
    if kind is bool:
        return click.Option([f"{dashed}/--no-{dashed[2:]}", name], default=None, help=field.description)
    choices = [value for part in (kind, *get_args(kind)) if get_origin(part) is Literal for value in get_args(part)]
    is_number = bool({int, float} & {kind, *get_args(kind)})
    default = field.default[0] if isinstance(field.default, tuple) and field.default else field.default
    return click.Option(
        [dashed, name],
        multiple=get_origin(kind) is tuple,
        metavar="|".join(choices) or ("NUMBER" if is_number else "TEXT"),
        help=field.description,
        show_default=str(default) if default and not field.is_required() else False,
    )


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return {key.replace("-", "_"): value for key, value in tomli.loads(path.read_text("utf-8-sig")).items()}
    except (OSError, ValueError) as error:
        raise InputError(f"--config {path} cannot be read as TOML: {error}.") from None


@contextmanager
def _without_secrets(options: Options) -> Iterator[None]:
    """Hide secrets in errors, since Spark and its connectors quote their settings."""
    unrecorded = options.unrecorded()
    try:
        yield
    except (InputError, Failure) as error:
        error.args = (hide((value for key, value in unrecorded.items() if SECRET_KEYS.search(key)), str(error)),)
        raise
    except Exception:
        told = traceback.format_exc()
        if (hidden := hide(unrecorded.values(), told)) != told:
            raise Failure(hidden) from None
        raise


def _click_command(name: str, command: Command) -> click.Command:
    arguments = [click.Argument([word.strip("[]")], required="[" not in word) for word in command.arguments.split()]

    def run(config: Path | None, **flags: Any) -> None:
        values = {str(argument.name).upper(): flags.pop(str(argument.name)) for argument in arguments}
        paths = {role: value for role, value in values.items() if value is not None and role not in IDS}
        if "" in paths.values():
            raise InputError(f"a path is empty. Give {command.arguments}.")
        given = {option: value for option, value in flags.items() if value not in (None, ())}
        given = (_read_config(Path(drivers_file(str(config)))) if config else {}) | given
        if isinstance(given.get("salt_file"), str):
            given["salt_file"] = drivers_file(given["salt_file"])
        options = command.options.of(**given)
        if isinstance(options, DedupJob) and options.model_fields_set & BAND_OPTIONS:
            build_method(options)  # refuses, before Spark starts, what no bands can meet
        module = f"neardup.commands.{name}"
        paths |= {name: path for name in OPTIONS_THAT_NAME_INPUT if (path := getattr(options, name, None))}
        with (
            _without_secrets(options),
            spark_for(options, paths, lambda: import_module(module), command.needs_spark) as spark,
            import_module("neardup.rows.expressions").explaining_failed_sql(options) if spark else nullcontext(),
            explaining_full_disk(),
            suppress(BrokenPipeError),  # all is done, and the reader has seen enough of the closing words
        ):
            import_module(module).run(spark, options, *values.values())

    config = click.Option(["--config"], type=Path, metavar="FILE", help="A TOML file of options. Flags override it.")
    flags = [_flag_for(*field) for field in command.options.offered().items()]
    parsing = {"ignore_unknown_options": IDS[0] in command.arguments.split()}  # an id may be -7
    return click.Command(name, parsing, run, [*arguments, *flags, config], command.purpose)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return 0 when done, or 2 when the input or the options are at fault."""
    commands = click.Group(
        "neardup",
        [_click_command(*command) for command in COMMANDS.items()],
        help="Find near-duplicates in a data lake, with every match checked exactly.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    try:
        click.version_option(__version__)(commands).main(arguments, "neardup", standalone_mode=False)
    except click.UsageError as error:
        return _tell(error.format_message(), 2)
    except InputError as error:
        return _tell(str(error), 2)
    except Failure as error:
        return _tell(str(error), 1)
    except click.Abort:
        raise KeyboardInterrupt from None
    return 0


def _tell(message: str, status: int) -> int:
    with suppress(OSError):  # stderr may go where a closed or full stdout does
        print(f"neardup: {message}", file=sys.stderr, flush=True)
    return status


def main(command: str | None = None) -> NoReturn:
    gc.set_threshold(100_000)  # importing the libraries makes many objects and no garbage
    try:
        with stopping_on_signals(), without_library_logs():
            status = run([command, *sys.argv[1:]] if command else None)
    except KeyboardInterrupt:
        status = _tell("interrupted. Run it again to go on from the last finished stage.", 1)
    drop_unwritten_output()
    gc.freeze()  # spares the exit a last collection
    sys.exit(status)
